"""One HTTP request and its response."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

# Name and value pairs in the order and letter case sent. Latin-1 maps each byte to a character, so none is lost.
Headers = Sequence[tuple[str, str]]

HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")  # RFC 9110, section 5.1.
REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})
METHOD_KEEPING_STATUSES = frozenset({307, 308})  # After any other redirect, browsers turn a POST into a GET.
# The words that `fetch.types` takes besides media types.
TYPE_WORDS = {
    "html": ("text/html", "application/xhtml+xml"),
    "pdf": ("application/pdf",),
    "text": ("text/plain", "text/markdown"),
}


class Exchange(Struct, frozen=True, omit_defaults=True, gc=False):
    """A request and its response, without the body. Times are seconds since the epoch."""

    url: str
    began: float
    ended: float
    request_headers: Headers = ()  # As sent, without credentials.
    address: str | None = None
    version: str = "1.1"
    status: int | None = None
    phrase: str = ""
    headers: Headers = ()
    truncated: bool = False  # The body was cut at a size limit.
    unread: bool = False  # `fetch.body` or `fetch.types` left the body unread.
    fault: str | None = None  # The reason, when no whole response came.
    detail: str | None = None

    def values(self, name: str) -> list[str]:
        """Returns every value of the response header with this lower-case name."""
        return [value for key, value in self.headers if key.lower() == name]


class HttpRequest(NamedTuple):
    url: str
    headers: Headers  # Values are the bytes to send, decoded as Latin-1.
    timeout: float
    max_bytes: int
    body: Literal["all", "html", "none"] = "all"
    content: bytes | None = None  # What to POST. Without it, the request is a GET.
    types: Sequence[str] = ()  # As in `fetch.types`. If there are any, a 2xx of another type is left unread.
    anonymous: bool = False  # It goes without its origin's credentials.
