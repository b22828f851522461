"""Sitemaps (XML, index and text) and feeds (RSS and Atom), known by their content and never by their label."""

import codecs
import contextlib
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from crawlpipe.model.urls import normalize
from crawlpipe.parsing.body.content_encoding import BadEncoding, decode_body
from crawlpipe.parsing.sitemaps.xml_entries import MAX_VALUE_BYTES, Document, Root, root_of

MAX_SITEMAP_BYTES = 50 * 2**20
MAX_SITEMAP_URLS = 50_000
MAX_PROLOG_BYTES = 64 * 1024  # Before the root element.

_ABSOLUTE = re.compile(rb"https?://\S+", re.IGNORECASE)
_LINE = re.compile(rb"\S[^\r\n]*")
_MARKUP = re.compile(rb"\s*+<")
_HAS_A_BASE = re.compile(r"https?://|/", re.IGNORECASE)  # `a.example/x` is a slip, and no path under the sitemap.


class Listing(Struct, frozen=True):
    """Normalized, distinct URLs in the order listed."""

    pages: list[str]
    sitemaps: list[str]
    feed: bool
    excess: int  # Entries left out for lying beyond `MAX_SITEMAP_URLS`.


def read_listing(body: bytes, url: str, expected: bool) -> Listing | None:
    """What the body lists, or None if it is no sitemap or feed. A cut or sloppy one gives what can be read.

    `expected` says that something named this URL as a sitemap, so that stray lines in a text file are forgiven.
    """
    start, _ = _content(body, MAX_PROLOG_BYTES)
    if root := root_of(start[:MAX_PROLOG_BYTES]):
        return _xml_listing(Document(_content(body, MAX_SITEMAP_BYTES)[0], root), root, url)
    first = _LINE.search(start)
    if not first or _MARKUP.match(start) or not (expected or _ABSOLUTE.match(first[0])):
        return None
    text, cut = _content(body, MAX_SITEMAP_BYTES)
    return _text_listing(text[: max(text.rfind(b"\n"), text.rfind(b"\r"), 0)] if cut else text, expected)


def _content(body: bytes, limit: int) -> tuple[bytes, bool]:
    """Up to `limit` bytes, unzipped, with ASCII as itself and no byte order mark; and whether they reach the limit."""
    for _ in range(2):  # A server may zip a `.gz` file again, and say so for neither.
        if body.startswith(b"\x1f\x8b"):
            with contextlib.suppress(BadEncoding):
                body, _ = decode_body(body, ["gzip"], limit, cut=True)
    body, cut = body[:limit], len(body) >= limit
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return body.decode("utf-16", "replace").encode(), cut
    return body.removeprefix(codecs.BOM_UTF8), cut


def _xml_listing(document: Document, root: Root, url: str) -> Listing | None:
    if root.name in ("urlset", "sitemapindex"):
        urls, excess = _distinct(filter(_HAS_A_BASE.match, document.locations()), url)
        return Listing(urls, [], False, excess) if root.name == "urlset" else Listing([], urls, False, excess)
    urls, excess = _distinct(document.entry_links(url) if root.name == "feed" else document.item_links(), url)
    return Listing(urls, [], True, excess) if urls or root.name != "rdf" else None  # Most RDF is no feed.


def _text_listing(text: bytes, expected: bool) -> Listing | None:
    if not expected and not all(map(_ABSOLUTE.fullmatch, _lines(text))):
        return None
    lines = (line for line in _lines(text) if _ABSOLUTE.match(line) and len(line) <= MAX_VALUE_BYTES)
    urls, excess = _distinct((line.decode(errors="replace") for line in lines), None)
    return Listing(urls, [], False, excess) if urls else None


def _lines(text: bytes) -> Iterator[bytes]:
    return (line[0].rstrip() for line in _LINE.finditer(text))


def _distinct(entries: Iterable[str], base: str | None) -> tuple[list[str], int]:
    urls: dict[str, None] = {}
    excess = 0
    for entry in filter(None, entries):
        if len(urls) >= MAX_SITEMAP_URLS:
            excess += 1
        elif url := normalize(entry, base):
            urls[url] = None
    return list(urls), excess
