"""What a page's scripts may ask for, and what they get."""

from base64 import b64decode
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from crawlpipe.agents.classify.on_response import decoding
from crawlpipe.model.exchanges import Headers
from crawlpipe.model.messages import PartitionOffset
from crawlpipe.model.orders import Order, derive_id
from crawlpipe.model.posts import Post
from crawlpipe.model.rendering import ResourceKind
from crawlpipe.model.responses import Response
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.traps import MAX_URL_LENGTH
from crawlpipe.model.urls import host_of, normalize, origin_of
from crawlpipe.model.user_json import MAX_JSON_BYTES
from crawlpipe.processors.contexts import ResponseContext

MAX_HEADER_CHARACTERS = 8192

# By Chromium's resource type. A worker's script is `Other`.
_KINDS: Mapping[str, ResourceKind] = {
    "Script": "code",
    "Stylesheet": "code",
    "Other": "code",
    "XHR": "data",
    "Fetch": "data",
}
_REFUSED_AS = {"Document": "frame", "Ping": "beacon", "CSPViolationReport": "beacon"}
# Request headers that are the browser's, or the HTTP client's to set.
_NOT_SENT = (
    "accept-encoding",
    "accept-language",
    "cache-control",
    "content-",
    "cookie",
    "if-",
    "pragma",
    "referer",
    "sec-",
    "user-agent",
)
# Response headers that describe the transfer, or would make a download of a page.
_NOT_SHOWN = ("content-disposition", "content-encoding", "content-length", "transfer-encoding")


class Wanted(NamedTuple):
    """A request that may go to the queue."""

    url: str
    kind: ResourceKind
    headers: tuple[tuple[str, str], ...] = ()
    post: Post | None = None

    @property
    def request(self) -> str:
        """A digest that leaves out the headers, since those often hold a new id each time."""
        return derive_id(self.url, self.post and self.post.digest)


class Got(NamedTuple):
    """A response, ready for the browser."""

    source: PartitionOffset
    status: int
    headers: Headers
    body: bytes  # Decompressed.


class Miss(NamedTuple):
    why: str
    failed: bool = False  # As in `MissedResource`.


Load = Callable[[Wanted], Awaitable[Got | Miss]]


def wanted_by(request: Mapping[str, Any], type: str, page: Order, settings: CrawlSettings) -> Wanted | Miss:
    """Returns what a request that Chromium has paused asks for, or why it is refused."""
    if type not in _KINDS:
        return Miss(_REFUSED_AS.get(type) or type.lower())
    if (url := normalize(request["url"])) is None or len(url) > MAX_URL_LENGTH:
        return Miss("invalid_url")
    given = {name.lower(): value for name, value in request["headers"].items()}
    if "prefetch" in given.get("sec-purpose", ""):
        return Miss("prefetch")
    if given.get("accept") == "text/event-stream":
        return Miss("event_stream")
    if type == "Other" and given.get("accept", "").startswith("image/"):  # The page's icon.
        return Miss("image")
    if given.get("origin") == origin_of(url):  # A module sends it and a classic script does not, for the same response.
        del given["origin"]
    headers = tuple(sorted((name.title(), value) for name, value in given.items() if not name.startswith(_NOT_SENT)))
    if sum(len(name) + len(value) for name, value in headers) > MAX_HEADER_CHARACTERS:
        return Miss("too_large")
    if request["method"] == "GET":
        return Wanted(url, _KINDS[type], headers)
    if request["method"] != "POST" or not settings.render.post or host_of(url) != page.host:
        return Miss("post" if request["method"] == "POST" else "method")
    post = _post_of(request, given.get("content-type", "text/plain"))
    return Wanted(url, "data", headers, post) if post else Miss("post_body")


def _post_of(request: Mapping[str, Any], content_type: str) -> Post | None:
    """Returns the POST, unless its body is a file, no UTF-8, or too large for an order."""
    parts = request.get("postDataEntries", [{}] if request.get("hasPostData") else [])
    try:
        body = b"".join(b64decode(part["bytes"]) for part in parts)
        return Post(content_type, body.decode()) if len(body) + len(content_type) <= MAX_JSON_BYTES else None
    except (KeyError, UnicodeDecodeError):
        return None


def got_from(response: Response, body: bytes, source: PartitionOffset, settings: CrawlSettings) -> Got | Miss:
    """Decodes a stored response. A page is labelled with the charset that the rest of the crawl would read it in."""
    assert response.exchange
    context = ResponseContext(response, response.exchange, settings, body)
    if (broken := decoding(context)) or context.truncated:
        return Miss(broken.reason if broken else "truncated", failed=True)
    headers = [(name, value) for name, value in response.exchange.headers if name.lower() not in _NOT_SHOWN]
    if response.order.is_page:
        headers = [header for header in headers if header[0].lower() != "content-type"]
        headers.append(("Content-Type", f"{context.content_type}; charset={context.charset}"))
    return Got(source, context.status, headers, context.body)
