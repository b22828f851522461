"""The format of the topic `documents`. The descriptions here are the manual's."""

from typing import Annotated, Any, Literal, TypedDict

from crawlpipe.model.result_fields import MetadataFields
from crawlpipe.model.settings import about

Change = Literal["added", "changed", "removed"]

CHANGE_HEADER = "change"
# On a record that changes only `aliases`: the offset, in its partition, of the last that changed the title or the text.
SAME_AS_HEADER = "same-as"


class DocumentFields(TypedDict):
    """One page's text, under the URL that stands for all pages of its host with that text."""

    crawl: Annotated[str, about("The crawl's name.")]
    url: Annotated[str, about("The canonical URL if it is among those with this text, or else the shortest.")]
    change: Annotated[Change, about("`added` or `changed`. A removal is a tombstone.")]
    title: Annotated[str | None, about("The page's title.")]
    main_text: Annotated[str, about("Its main content.")]
    text_digest: Annotated[str, about("`sha256:` and the hash of `main_text`.")]
    metadata: Annotated[MetadataFields | None, about("As in a result.")]
    content_type: Annotated[str | None, about("The media type.")]
    aliases: Annotated[list[str], about("The other URLs with this text, shortest first.")]
    meta: Annotated[Any, about("The `meta` of the seed that it descends from.")]
    fetched_at: Annotated[str | None, about("When this title and text were first fetched.")]


def document_key(crawl: str, url: str) -> str:
    return f"{crawl} {url}"
