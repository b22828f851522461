"""The `on_response` chain: what a response holds, and what its status means. Results show these functions' names."""

from crawlpipe.agents.classify.needs_render import render
from crawlpipe.agents.classify.nofollow_links import mark_nofollow
from crawlpipe.agents.classify.refusals import login
from crawlpipe.agents.classify.unwanted_types import types
from crawlpipe.model.exchanges import REDIRECT_STATUSES
from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Purpose, Role
from crawlpipe.model.outcomes import Outcome
from crawlpipe.parsing.body.charsets import is_html
from crawlpipe.parsing.body.content_encoding import BadEncoding, decode_body
from crawlpipe.parsing.body.size_limits import body_limit
from crawlpipe.parsing.body.wanted_types import wanted_media_type
from crawlpipe.parsing.headers.link import next_pages
from crawlpipe.parsing.headers.refresh import parse_refresh_headers
from crawlpipe.parsing.html.css_links import extract_css_links
from crawlpipe.parsing.html.link_extractor import extract_links
from crawlpipe.parsing.link_resolver import Link
from crawlpipe.parsing.robots.meta_directives import robots_directives
from crawlpipe.parsing.robots.robots_txt import condense_robots_txt
from crawlpipe.parsing.sitemaps.parser import parse_sitemap
from crawlpipe.processors.chains import Chain
from crawlpipe.processors.contexts import ResponseContext
from crawlpipe.processors.user_views import Page

_NO_ANSWER = (407, 408, 429)  # A proxy wants a login, or the server is busy.


def fault(context: ResponseContext) -> Outcome | None:
    exchange = context.exchange
    if exchange.fault is None:
        return None
    context.body = b""
    return Outcome(exchange.fault, detail=exchange.detail)


def decoding(context: ResponseContext) -> Outcome | None:
    """Decompresses the body and finds its media type. A broken body fails only a success: no other status needs it."""
    exchange, limit = context.exchange, body_limit(context.order, context.settings)
    known, context.decompressed = context.decompressed, None
    try:
        context.body, cut = known or decode_body(context.body, context.codings, limit, exchange.truncated)
        context.truncated |= cut
    except BadEncoding as error:
        context.body, context.undecodable = b"", True
        if _succeeded(context):
            return Outcome("bad_encoding", detail=str(error))
    labels, wanted = exchange.values("content-type"), context.settings.fetch.types
    context.content_type, context.declared_charset = wanted_media_type(labels, context.body, wanted)
    if context.rendered:
        context.declared_charset = "utf-8"
    return None


def listing(context: ResponseContext) -> Outcome | None:
    """Reads a sitemap, or a seed that turns out to hold a sitemap or a feed."""
    if may_be_listing(context):
        context.sitemap = parse_sitemap(context.body, context.url, context.order.expects_sitemap)
    max_bytes = context.settings.fetch.max_bytes
    if len(context.body) > max_bytes:
        context.body, context.truncated = context.body[:max_bytes], True
    if (found := context.sitemap) is None:
        return None
    context.links, context.excess_links = [Link(url) for url in (*found.pages, *found.sitemaps)], found.excess
    return Outcome("sitemap_read", detail=f"It lists {len(found.pages)} pages and {len(found.sitemaps)} sitemaps.")


def links(context: ResponseContext) -> None:
    """Finds the links, the title, the canonical URL, a meta refresh and the robots directives."""
    metas: list[tuple[str, str]] = []
    if is_html(context.content_type):
        link_text = context.settings.output.link_text or context.login is not None  # It may say "Log out".
        markup = extract_links(
            context.markup, context.url, context.charset or "utf-8", link_text, routes=context.keeps_routes
        )
        context.links, context.excess_links, metas = markup.links, markup.excess, markup.robots_metas
        context.title, context.canonical, context.refresh_url = markup.title, markup.canonical, markup.redirect
    elif context.content_type == "text/css":
        context.links = extract_css_links(context.text, context.url)
    for url in next_pages(context.exchange.values("link")):
        context.add_link(url, "page")
    tags = context.exchange.values("x-robots-tag")
    if metas or tags:
        directives = robots_directives(metas, tags, context.settings.fetch.user_agent)
        context.noindex, context.nofollow = directives.noindex, directives.nofollow


def refresh(context: ResponseContext) -> None:
    """Reads a Refresh header. One that names another URL is a redirect when it is immediate, and a link otherwise.

    A script's navigation counts as an immediate one.
    """
    found = parse_refresh_headers(context.exchange.values("refresh"), context.url)
    if found and found.url and found.url != context.url:
        if found.seconds:
            context.add_link(found.url, "page")
        else:
            context.refresh_url = found.url
    if context.rendered and context.rendered.redirect:
        context.refresh_url = context.rendered.redirect


def redirect(context: ResponseContext) -> Outcome | None:
    """Hands a redirect status or an immediate refresh to the redirect agent."""
    if context.status in REDIRECT_STATUSES:
        context.refresh_url = None
    elif not (context.refresh_url and _succeeded(context)):
        return None
    context.is_redirect = True
    return Outcome("redirected")


def robots_file(context: ResponseContext) -> Outcome | None:
    """Reads robots.txt. One that is unavailable allows all (RFC 9309, section 2.3.1)."""
    if _succeeded(context):
        context.robots_rules = condense_robots_txt(context.body, context.truncated)
        return Outcome("robots_read")
    if context.status < 500 and context.status not in _NO_ANSWER:
        return Outcome("robots_read", detail="There is no robots.txt, so all is allowed.")
    return None


def not_a_listing(context: ResponseContext) -> Outcome | None:
    if context.order.guessed and 400 <= context.status < 500 and context.status not in _NO_ANSWER:
        return Outcome("sitemap_read", Group.DISREGARD, "robots.txt names no sitemap, and there is none here.")
    return Outcome("sitemap_read", Group.DISREGARD, "It is no sitemap or feed.") if _succeeded(context) else None


def status(context: ResponseContext) -> Outcome:
    return Outcome("not_modified" if context.status == 304 else f"http_{context.status}", detail=context.text_detail)


def may_be_listing(context: ResponseContext) -> bool:
    return _succeeded(context) and (context.order.role is Role.SEED or context.order.expects_sitemap)


def _succeeded(context: ResponseContext) -> bool:
    return 200 <= context.status < 300


_PAGE = Chain[ResponseContext](
    [fault, decoding, listing, links, refresh, login, types, render, mark_nofollow],
    user_view=Page,
    last=[redirect, status],
)
ON_RESPONSE: dict[Purpose, Chain[ResponseContext]] = {
    Purpose.PAGE: _PAGE,
    Purpose.LINKS: _PAGE,
    Purpose.SITEMAP: Chain([fault, decoding, listing, login, redirect, not_a_listing, status]),
    Purpose.RESOURCE: Chain([fault, decoding, login, status]),  # The browser asks for a redirect's target itself.
    Purpose.ROBOTS: Chain([fault, decoding, redirect, robots_file, status]),
    Purpose.LOGIN: Chain([fault, status]),  # The fetch agent judges all that is not to be retried,
}
LOGIN_ANSWER = [decoding, links, refresh]  # once these have read it.
