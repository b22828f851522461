"""The head of a request, written byte for byte, and that of a response, mended as browsers mend it."""

import re
from functools import lru_cache

from crawlpipe.http_client.credentials import NOT_IN_A_VALUE, as_utf8
from crawlpipe.http_client.origins import Origin
from crawlpipe.model.exchanges import HEADER_NAME, Headers

MAX_CACHED_HEADERS = 256

_DEFAULTS = {
    "accept": ("Accept", "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"),
    "accept-encoding": ("Accept-Encoding", "gzip, deflate, br, zstd"),
}
_FRAMING = {"content-length", "transfer-encoding"}
_STATUS_LINE = re.compile(r"HTTP/(1\.0)?[0-9.]*[ \t]+([0-9]{3})(?![0-9])[ \t]*(.*)", re.IGNORECASE)


def public_headers(origin: Origin, given: Headers, secret: Headers) -> Headers:
    """What is sent and may be recorded. A secret header replaces a namesake, but cookies add up."""
    taken = _FRAMING.union(name.lower() for name, _ in secret) - {"cookie"} if secret else _FRAMING
    headers = [sendable for name, value in given if name.lower() not in taken and (sendable := _sendable(name, value))]
    names = taken.union([name.lower() for name, _ in headers])
    if "host" not in names:
        headers.insert(0, ("Host", origin.authority))
    return headers + [header for name, header in _DEFAULTS.items() if name not in names]


def request_head(method: str, target: str, public: Headers, secret: Headers) -> bytes:
    headers = _with_one_cookie_header([*public, *secret]) if secret else public
    lines = "".join([f"{name}: {value}\r\n" for name, value in headers])
    return f"{method} {target} HTTP/1.1\r\n{lines}\r\n".encode("latin-1")


@lru_cache(MAX_CACHED_HEADERS)
def _sendable(name: str, value: str) -> tuple[str, str] | None:
    """No header can end its line early (RFC 9110, section 5.5). Text beyond Latin-1 goes as UTF-8."""
    if not HEADER_NAME.fullmatch(name):
        return None
    return name, NOT_IN_A_VALUE.sub(" ", value if max(value, default="") <= "\xff" else as_utf8(value))


def _with_one_cookie_header(headers: Headers) -> Headers:
    """RFC 6265, section 5.4."""
    cookies = [value for name, value in headers if name.lower() == "cookie"]
    others = [header for header in headers if header[0].lower() != "cookie"]
    return [*others, ("Cookie", "; ".join(cookies))] if cookies else others


def repair_head(head: bytes) -> bytes:
    """A response's head without the flaws that browsers pass over. Lengths that disagree stay an error."""
    first, *lines = re.split(r"\r?\n", re.sub(r"\r?\n[ \t]+", " ", head.decode("latin-1")))
    if not (status := _STATUS_LINE.match(first)):
        return head
    parts = (line.partition(":") for line in lines)
    fields = [(name.rstrip(" \t"), value.strip(" \t")) for name, colon, value in parts if colon]
    headers = _with_one_length([field for field in fields if HEADER_NAME.fullmatch(field[0])])
    lines = [f"HTTP/{status[1] or '1.1'} {status[2]} {status[3]}", *(f"{name}: {value}" for name, value in headers)]
    return "\r\n".join([*(NOT_IN_A_VALUE.sub(" ", line) for line in lines), "", ""]).encode("latin-1")


def _with_one_length(headers: Headers) -> Headers:
    """RFC 9112, section 6.3: chunking beats a length, and a repeated length counts once."""
    others = [header for header in headers if header[0].lower() not in _FRAMING]
    codings = _listed(headers, "transfer-encoding")
    if "chunked" in codings:
        return [*others, ("Transfer-Encoding", ", ".join([*(one for one in codings if one != "chunked"), "chunked"]))]
    lengths = dict.fromkeys(_listed(headers, "content-length"))
    return others + [("Content-Length", length) for length in lengths if length.isdecimal()]


def _listed(headers: Headers, wanted: str) -> list[str]:
    return [part.strip().lower() for name, value in headers if name.lower() == wanted for part in value.split(",")]
