"""Matches a response to `fetch.types`."""

from collections.abc import Sequence

from crawlpipe.model.exchanges import TYPE_WORDS
from crawlpipe.parsing.body.charsets import media_type
from crawlpipe.parsing.body.sniffing import sniff

# What servers call a sitemap or a feed, rightly or not.
LISTING_TYPES = (
    *("application/xml", "text/xml", "application/atom+xml", "application/rdf+xml", "application/rss+xml"),
    *("application/x-rss+xml", "text/rss+xml", "application/gzip", "application/x-gzip", "html", "text"),
)
# These say only that the body is a download, or name no type that any reader goes by.
_GENERIC = frozenset(
    {
        *("application/octet-stream", "binary/octet-stream", "application/binary", "application/x-pdf"),
        *("application/download", "application/force-download", "application/x-download"),
    }
)


def is_wanted(essence: str | None, types: Sequence[str]) -> bool:
    if essence is None:
        return False
    family = f"{essence.partition('/')[0]}/*"
    return any(each in (essence, family) or essence in TYPE_WORDS.get(each, ()) for each in types)


def is_generic(essence: str | None) -> bool:
    """Whether only the body can tell its type."""
    return essence is None or essence in _GENERIC


def wanted_media_type(values: Sequence[str], body: bytes, types: Sequence[str] | None) -> tuple[str | None, str | None]:
    """Returns what `media_type` does, except that a body of a wanted type overrules a generic Content-Type."""
    essence, charset = media_type(values, body)
    if types and is_generic(essence) and is_wanted(sniffed := sniff(body), types):
        return sniffed, charset
    return essence, charset
