"""A result: the record of one try, as it is written to a group's topic. The descriptions here are the manual's."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Purpose
from crawlpipe.model.settings import about


class HopFields(TypedDict):
    url: str
    status: int
    priority: float


class LinkFields(TypedDict):
    url: str
    kind: Literal["page", "asset"]
    text: NotRequired[str | None]
    rel: NotRequired[str | None]


class EarlierFields(TypedDict):
    id: str
    group: Group
    reason: str
    digest: str | None


class SourceFields(TypedDict):
    partition: int
    offset: int


class MetadataFields(TypedDict):
    description: str | None
    language: str | None
    author: str | None
    published: str | None
    modified: str | None
    opengraph: dict[str, str]
    json_ld: list[Any]


class MissedFields(TypedDict):
    url: str
    why: str


class RenderedFields(TypedDict):
    resources: int
    missed: list[MissedFields]
    seconds: float


class ContentFields(TypedDict):
    """What was read from the body."""

    content_type: Annotated[str | None, about("The media type, in lower case and without parameters.")]
    charset: Annotated[str | None, about("The encoding that `body` was decoded from.")]
    truncated: Annotated[bool, about("The body was cut, at `fetch.max_bytes` or to fit the message.")]
    digest: Annotated[
        str | None, about("`sha256:` and the hash of the decompressed body. Null for a 304, and if no body was read.")
    ]
    title: Annotated[str | None, about("The page's title.")]
    canonical: Annotated[str | None, about("The URL that the page names as canonical.")]
    noindex: Annotated[bool | None, about("A meta tag or `X-Robots-Tag` asks that it not be indexed.")]
    main_text: Annotated[str | None, about("The main content, in the form that `output.main_text` names.")]
    text_digest: Annotated[str | None, about("`sha256:` and the hash of `main_text`.")]
    metadata: Annotated[
        MetadataFields | None,
        about("`description`, `language`, `author`, `published`, `modified`, `opengraph` and `json_ld`."),
    ]
    data: Annotated[dict[str, Any] | None, about("What processors extracted.")]
    records: Annotated[list[dict[str, Any]] | None, about("What processors emitted.")]
    links: Annotated[list[LinkFields] | None, about("Each distinct http(s) link, in scope or not.")]
    body: Annotated[str | None, about("The body, if it is text.")]
    body_base64: Annotated[str | None, about("The body, if it is not.")]


class TryFields(TypedDict):
    """What happened, and to which order."""

    id: Annotated[str, about("Names the order: the same on every try, and new when its URL is fetched again.")]
    crawl: Annotated[str, about("The crawl's name.")]
    url: Annotated[
        str,
        about("In WHATWG form, with no userinfo, and no fragment but an app's route. An unusable seed stays as given."),
    ]
    method: Annotated[str, about("`GET` or `POST`.")]
    request_digest: Annotated[
        str | None, about("A hash of a POST's body, also on its redirects' targets. With `url`, it names the request.")
    ]
    purpose: Annotated[Purpose, about("Only pages reach `successful`, the totals and the `pages` view.")]
    group: Annotated[Group, about("One of the six groups.")]
    reason: Annotated[str, about("What happened. An open set.")]
    detail: Annotated[str | None, about("A sentence for people.")]
    processor: Annotated[str, about("The processor that chose the reason.")]
    rule: Annotated[str, about("What chose the group: `table`, `processor`, or a setting such as `groups.http_403`.")]
    status: Annotated[int | None, about("The HTTP status that the server sent.")]
    attempt: Annotated[int, about("Requests made so far for this order.")]
    exhausted: Annotated[bool, about("A retry became a failure.")]
    retry_at: Annotated[str | None, about("When it is tried again.")]
    prerequisite: Annotated[str | None, about("The URL after which it is tried again.")]
    seed: Annotated[str, about("The URL of the seed that it descends from.")]
    seed_id: Annotated[str | int | None, about("That seed's id.")]
    answers_seed: Annotated[
        bool, about("True on one result for each seed: where it ended. A raised limit or a context can replace it.")
    ]
    meta: Annotated[Any, about("That seed's `meta`.")]
    context: Annotated[Any, about("The `context` that its link was added with.")]
    via: Annotated[str | None, about("The page that linked to it.")]
    depth: Annotated[int, about("Links from the seed. A redirect adds none.")]
    priority: Annotated[float, about("The order's priority.")]
    location: Annotated[str | None, about("Where this response redirects to.")]
    chain: Annotated[list[HopFields], about("The hops before this URL, first to last.")]
    last: Annotated[str | None, about("The URL of the previous hop.")]
    referer: Annotated[str | None, about("The first URL of the series.")]
    referent: Annotated[str | None, about("The last URL of the series, on the result that ends it.")]
    earlier: Annotated[EarlierFields | None, about("The earlier visit, on `already_seen` and on a refetch.")]
    fetched_at: Annotated[str | None, about("When the request began: RFC 3339, in UTC.")]
    elapsed_seconds: Annotated[float | None, about("How long the request took.")]
    address: Annotated[str | None, about("The server's IP address.")]
    headers: Annotated[list[tuple[str, str]] | None, about("`[name, value]` pairs as sent, cookie values redacted.")]
    rendered: Annotated[
        RenderedFields | None,
        about("If a browser has run the page: how many `resources` it loaded, what it `missed`, and its `seconds`."),
    ]
    source: Annotated[SourceFields, about("The response's partition and offset in `fetched`.")]


class ResultFields(TryFields, ContentFields):
    """The record of one try. A field that does not apply is null."""
