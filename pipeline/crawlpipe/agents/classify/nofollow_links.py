"""Marks the links that `scope.skip_nofollow` keeps out of the queue."""

import re

from crawlpipe.model.urls import normalize
from crawlpipe.parsing.body.charsets import is_html
from crawlpipe.parsing.headers.link import next_pages
from crawlpipe.parsing.headers.refresh import parse_refresh_headers
from crawlpipe.parsing.html.link_extractor import extract_links
from crawlpipe.parsing.link_resolver import NofollowLink
from crawlpipe.processors.contexts import ResponseContext

_NOFOLLOW = re.compile("[nN][oO][fF][oO][lL][lL][oO][wW]")


def mark_nofollow(context: ResponseContext) -> None:
    """Reads the page again without its `rel=nofollow` links. A URL that is then missing has no other link."""
    if not (context.settings.scope.skip_nofollow and is_html(context.content_type) and _NOFOLLOW.search(context.text)):
        return
    unmarked = extract_links(
        context.markup, context.url, context.charset or "utf-8", skip_nofollow=True, routes=context.keeps_routes
    ).links
    followed = {link.url for link in unmarked} | _named_in_headers(context)
    context.links = [link if link.url in followed else NofollowLink(*link) for link in context.links]


def _named_in_headers(context: ResponseContext) -> set[str | None]:
    refresh = parse_refresh_headers(context.exchange.values("refresh"), context.url)
    pages = {normalize(url, context.url) for url in next_pages(context.exchange.values("link"))}
    return pages | {refresh.url if refresh else None}
