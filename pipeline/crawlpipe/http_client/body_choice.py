"""Decides whether to read a body, by `fetch.body` and `fetch.types`."""

import re

from aiohttp.http import RawResponseMessage

from crawlpipe.model.exchanges import HttpRequest
from crawlpipe.parsing.body.charsets import media_type
from crawlpipe.parsing.body.sniffing import MAX_SNIFFED_BYTES
from crawlpipe.parsing.body.wanted_types import is_generic, is_wanted, wanted_media_type

_MAY_HOLD_LINKS = re.compile(
    r"(?:text/(?:html|css|xml)|application/(?:xml|[\w.-]+\+xml|unknown)|unknown/unknown|\*/\*|[^/;]*)\s*(?:[;,]|$)",
    re.IGNORECASE,
)


class BodyChoice:
    """`wanted` is what the head says. If that names no type, the start of the body may still say no."""

    def __init__(self, request: HttpRequest, message: RawResponseMessage) -> None:
        self._labels = message.headers.getall("Content-Type", [""])
        self._types = request.types if 200 <= message.code < 300 else ()
        self._start: bytes | None = None  # Of the body, while that is to decide.
        self.wanted = request.body == "all" or (
            request.body == "html" and any(map(_MAY_HOLD_LINKS.match, self._labels))
        )
        if not self._types or request.body == "none":
            return
        if is_generic(essence := media_type(self._labels, b"")[0]):
            self.wanted, self._start = True, None if _is_encoded(message) else b""
        else:
            self.wanted &= is_wanted(essence, self._types)

    def ends_with(self, data: bytes) -> bool:
        """Takes the body's next piece, and returns whether that shows the rest to be unwanted."""
        if self._start is None:
            return False
        self._start += data[: MAX_SNIFFED_BYTES - len(self._start)]
        if len(self._start) < MAX_SNIFFED_BYTES:
            return False
        start, self._start = self._start, None
        return not is_wanted(wanted_media_type(self._labels, start, self._types)[0], self._types)


def _is_encoded(message: RawResponseMessage) -> bool:
    headers = message.headers
    return "Content-Encoding" in headers or headers.getall("Transfer-Encoding", ["chunked"]) != ["chunked"]
