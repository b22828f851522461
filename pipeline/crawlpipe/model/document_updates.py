"""The format of `document-updates`: what the documents agent is told. All of a crawl's go to one partition."""

from typing import Literal

import msgspec
from msgspec import Struct, field

from crawlpipe.model.messages import VERSION_2_HEADER, Message
from crawlpipe.model.orders import Lineage
from crawlpipe.model.result_fields import MetadataFields
from crawlpipe.model.settings import ScopeSettings

UPDATES_TOPIC = "document-updates"

PageState = Literal["read", "gone", "unchanged"]
PassId = tuple[int, int]  # An incarnation and a pass's number. They sort by time.


class PageText(Struct, frozen=True, omit_defaults=True):
    main_text: str
    text_digest: str
    title: str | None = None
    canonical: str | None = None
    metadata: MetadataFields | None = None
    content_type: str | None = None
    fetched_at: str | None = None


class PageUpdate(Struct, frozen=True, omit_defaults=True, tag="page"):
    """What a visit has shown of a page. One that shows nothing for certain, such as a 503, makes no update."""

    crawl: str
    url: str  # Without what the seen-set ignores.
    requested_url: str
    host: str
    pass_id: PassId
    at: float  # Of the response, in its partition's time.
    state: PageState
    lineage: Lineage  # With the depth, it lets a later incarnation of the crawl visit the page again.
    depth: int = 0
    text: PageText | None = None  # If it was read.
    looks_like_login: bool = False


class EndOfPass(Struct, frozen=True, omit_defaults=True, tag="end"):
    """Says that the crawl has no open order, so all of its updates stand before this."""

    crawl: str
    id: str
    pass_id: PassId
    revision: int
    allow_removals: bool = False
    cancelled: bool = False
    scope: ScopeSettings = field(default_factory=ScopeSettings)  # It decides which URL a page is known by.


class RemoveDocuments(Struct, frozen=True, tag="remove"):
    crawl: str
    incarnation: int  # The first whose updates count.


DocumentUpdate = PageUpdate | EndOfPass | RemoveDocuments

_encode = msgspec.json.Encoder().encode
decode_update = msgspec.json.Decoder(DocumentUpdate).decode


def update_message(update: DocumentUpdate) -> Message:
    headers = [VERSION_2_HEADER, ("crawl", update.crawl.encode())]
    return Message(UPDATES_TOPIC, update.crawl, _encode(update), update.crawl, headers)
