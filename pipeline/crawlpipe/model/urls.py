"""URLs in the form of the WHATWG URL standard, and the hosts that politeness counts."""

import re
from functools import cache, lru_cache
from string import ascii_letters, digits
from typing import Any

from ada_url import URL, join_url

from crawlpipe.model.encodings import encode_query, well_formed

MAX_CACHED_HOSTS = 16_384
MAX_HOSTNAME_LENGTH = 253  # RFC 1035 section 2.3.4, as text
MAX_WRITTEN_HOST_LENGTH = 512  # Before escapes are decoded. Converting a name to ASCII takes quadratic time.

ROUTE_STARTS = ("/", "!/")  # Of a fragment.
UNRESERVED = frozenset(ascii_letters + digits + "-._~")  # Characters that need no escape.

_SCHEMES = ("http://", "https://")
_EDGES = "".join(map(chr, range(0x21)))
_TABS_AND_NEWLINES = str.maketrans("", "", "\t\n\r")
_HAS_A_SCHEME = re.compile(r"[^/?#]*://")
_ESCAPE = re.compile("%([0-9a-fA-F]{2})")
_BARE_PERCENT = re.compile("%(?![0-9a-fA-F]{2})")
_USERINFO = re.compile(r"^(https?://)[^/@]*+@")
_AUTHORITY = re.compile(r"(?:[a-zA-Z][a-zA-Z0-9+.-]*+:|[/\\]{2})[/\\]*+([^/\\?#]*+)")
_HOSTNAME = re.compile(r"https?://(\[[0-9a-f:]++\]|[^\x00-\x20\x7f-\U0010ffffA-Z#%/:<>?@\[\\\]^|]++)(?::[0-9]++)?/")


def normalize(text: str, base: str | None = None, encoding: str = "utf-8", routes: bool = False) -> str | None:
    """Returns the http(s) URL that a browser would request, without fragment or userinfo; None if there is none.

    `encoding` is that of the page that contains `text`. It decides the bytes of the query. With `routes`, a fragment
    stays if it names a page of an app, as `#/a` and `#!/a` do.
    """
    if routes and (route := _route_in(text)):
        page = normalize(text, base, encoding)
        return page and page + route
    if len(text) > MAX_WRITTEN_HOST_LENGTH and len(_written_host(text)) > MAX_WRITTEN_HOST_LENGTH:
        return None
    if encoding != "utf-8" and "?" in text:
        text = _with_encoded_query(text, encoding)
    text = well_formed(text)
    try:
        url = URL(text).href if base is None else join_url(base, text)
    except ValueError:
        return None
    if not url.startswith(_SCHEMES):
        return None
    url = url.partition("#")[0]
    return _USERINFO.sub(r"\1", url) if "@" in url else url


def without_route(url: str) -> str:
    """Returns a normalized URL as it is requested."""
    return url.partition("#")[0]


def with_normal_escapes(url: str) -> str:
    """Returns the URL with `%7E` as `~` and `%c3` as `%C3`, for comparing it (RFC 9110, section 4.2.3)."""
    if "%" not in url or _BARE_PERCENT.search(url):  # Decoding next to a bare one could make a new escape.
        return url
    return _ESCAPE.sub(_normal_escape, url)


def origin_of(url: str) -> str:
    """Returns the scheme, hostname and port of a normalized URL: `http://a.example:8080`."""
    end = url.find("/", len("https://"))
    return url if end < 0 else url[:end]


def hostname_of(url: str) -> str:
    """Returns the hostname of a normalized URL, an IPv6 address in its brackets; "" for any other string."""
    match = _HOSTNAME.match(url)
    return match[1] if match else ""


def host_of(url: str) -> str:
    """Returns the registered domain or IP address of a normalized URL; "" for any other string."""
    hostname = hostname_of(url)
    # A name too long to exist would only crowd the cache.
    return _cached_host(hostname) if len(hostname) <= MAX_HOSTNAME_LENGTH else _host(hostname)


def parse_host(text: str) -> str | None:
    """Returns the host for what a user types: a URL, a hostname in any script, or an IP address."""
    text = text.strip()
    spellings = [text] if _HAS_A_SCHEME.match(text) else [f"http://{text}", f"http://[{text}]"]
    url = next(filter(None, map(normalize, spellings)), None)
    return host_of(url) if url else None


def _route_in(text: str) -> str:
    fragment = text.partition("#")[2]
    return URL(f"http://a/#{well_formed(fragment)}").hash if fragment.startswith(ROUTE_STARTS) else ""


def _normal_escape(escape: re.Match[str]) -> str:
    character = chr(int(escape[1], 16))
    return character if character in UNRESERVED else escape[0].upper()


def _trimmed(text: str) -> str:
    return text.strip(_EDGES).translate(_TABS_AND_NEWLINES)


def _written_host(text: str) -> str:
    authority = _AUTHORITY.match(_trimmed(text))
    return authority[1].rpartition("@")[2] if authority else ""


def _with_encoded_query(text: str, encoding: str) -> str:
    before, mark, query = _trimmed(text).partition("#")[0].partition("?")
    return before + mark + encode_query(query, encoding) + "#"  # The mark keeps spaces before a fragment.


def _host(hostname: str) -> str:
    name = hostname.rstrip(".") or hostname
    # In a parsed URL, a last label of digits can only belong to an IPv4 address.
    if "." not in name or name.rpartition(".")[2].isdigit():
        return name
    return _suffixes().privatesuffix(name) or _without_empty_labels(name)


def _without_empty_labels(name: str) -> str:
    """Returns `b.example` for `a..b.example`, so that it shares that politeness. A public suffix is its own host."""
    tidy = ".".join(filter(None, name.split(".")))
    return _suffixes().privatesuffix(tidy) or tidy or name


_cached_host = lru_cache(MAX_CACHED_HOSTS)(_host)


@cache
def _suffixes() -> Any:
    """Loads the public suffix list on first use, since a crawl of IP addresses never needs it."""
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()
