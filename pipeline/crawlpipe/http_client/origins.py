"""Splits a URL into the origin to connect to and the request target."""

import re
from functools import lru_cache
from typing import NamedTuple

import ada_url

from crawlpipe.http_client.errors import FetchError
from crawlpipe.model.urls import normalize

MAX_CACHED_ORIGINS = 4096

_DEFAULT_PORTS = {"http:": 80, "https:": 443}
_SENDABLE = re.compile(r'(https?://[^/?#\\]+)(/[!"$-~]*)')


class Origin(NamedTuple):
    text: str  # `https://a.example`
    authority: str  # As in the Host header: no default port.
    hostname: str  # An IPv6 address has no brackets.
    port: int
    secure: bool

    @property
    def endpoint(self) -> str:
        return f"[{self.hostname}]:{self.port}" if ":" in self.hostname else f"{self.hostname}:{self.port}"


def split_url(url: str) -> tuple[Origin, str]:
    """Returns the origin, and the path and query exactly as written wherever they can be sent so."""
    parts = _SENDABLE.fullmatch(url) or _SENDABLE.fullmatch(normalize(url) or "")
    origin = parts and parse_origin(parts[1])
    if not parts or not origin:
        raise FetchError("invalid_url", "This is not a usable http or https URL.")
    return origin, parts[2]


@lru_cache(MAX_CACHED_ORIGINS)
def parse_origin(url: str) -> Origin | None:
    """Returns an http(s) URL's origin, normalized by the WHATWG parser: `0x7f.1` reaches the guard as 127.0.0.1."""
    try:
        parsed = ada_url.URL(url)
    except ValueError:
        return None
    if parsed.protocol not in _DEFAULT_PORTS:
        return None
    port = int(parsed.port or _DEFAULT_PORTS[parsed.protocol])
    return Origin(parsed.origin, parsed.host, parsed.hostname.strip("[]"), port, parsed.protocol == "https:")
