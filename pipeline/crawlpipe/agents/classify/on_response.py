"""The `on_response` chain: what a response holds, and what its status means."""

from crawlpipe.model.exchanges import REDIRECT_STATUSES
from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Purpose, Role
from crawlpipe.model.outcomes import Outcome
from crawlpipe.parsing.body.charsets import is_html, media_type
from crawlpipe.parsing.body.content_encoding import BadEncoding, decode_body
from crawlpipe.parsing.body.size_limits import body_limit
from crawlpipe.parsing.headers.refresh import header_refresh
from crawlpipe.parsing.html.css_urls import css_links
from crawlpipe.parsing.html.link_extractor import extract_links
from crawlpipe.parsing.links import Link
from crawlpipe.parsing.robots.meta_directives import robots_directives
from crawlpipe.parsing.sitemaps.listing import read_listing
from crawlpipe.processors.arguments import Page
from crawlpipe.processors.chains import Chain


def fault(page: Page) -> Outcome | None:
    exchange = page._exchange
    if exchange.fault is None:
        return None
    page.body = b""
    return Outcome(exchange.fault, detail=exchange.detail)


def decoding(page: Page) -> Outcome | None:
    """Only a success needs its body: any other status says enough without it."""
    exchange = page._exchange
    try:
        limit = body_limit(page._order, page._settings)
        page.body, cut = decode_body(page.body, exchange.values("content-encoding"), limit, exchange.truncated)
        page.truncated |= cut
    except BadEncoding as error:
        page.body = b""
        if _succeeded(page):
            return Outcome("bad_encoding", detail=str(error))
    page.content_type, page._declared_charset = media_type(exchange.values("content-type"), page.body)
    return None


def listing(page: Page) -> Outcome | None:
    """A seed is read as a sitemap or a feed if that is what it holds."""
    order = page._order
    if _succeeded(page) and (order.role is Role.SEED or order.purpose is Purpose.SITEMAP):
        page._listing = read_listing(page.body, page.url, order.expects_listing)
    most = page._settings.fetch.max_bytes
    if len(page.body) > most:
        page.body, page.truncated = page.body[:most], True
    if (found := page._listing) is None:
        return None
    page._links, page._excess = [Link(url) for url in (*found.pages, *found.sitemaps)], found.excess
    return Outcome("sitemap_read", detail=f"It lists {len(found.pages)} pages and {len(found.sitemaps)} sitemaps.")


def links(page: Page) -> None:
    metas: list[tuple[str, str]] = []
    if is_html(page.content_type):
        markup = extract_links(page.text, page.url, page.charset or "utf-8", page._settings.output.link_text)
        page._links, page._excess, page._refresh, metas = markup.links, markup.excess, markup.redirect, markup.metas
        page.title, page.canonical = markup.title, markup.canonical
    elif page.content_type == "text/css":
        page._links = css_links(page.text, page.url)
    tags = page._exchange.values("x-robots-tag")
    if metas or tags:
        directives = robots_directives(metas, tags, page._settings.fetch.user_agent)
        page.noindex, page.nofollow = directives.noindex, directives.nofollow


def refresh(page: Page) -> None:
    """A Refresh header that names another URL is a redirect when it is immediate, and a link otherwise."""
    found = header_refresh(page._exchange.values("refresh"), page.url)
    if found and found.url and found.url != page.url:
        if found.seconds:
            page.add_link(found.url)
        else:
            page._refresh = found.url


def redirect(page: Page) -> Outcome | None:
    """This outcome hands the response to the redirect agent."""
    if page.status in REDIRECT_STATUSES:
        page._refresh = None
    elif not (page._refresh and _succeeded(page)):
        return None
    return Outcome("redirected")


def robots_file(page: Page) -> Outcome | None:
    """RFC 9309, section 2.3.1: a file that is unavailable allows all. A busy server has not said so."""
    if _succeeded(page):
        return Outcome("robots_read")
    if page.status < 500 and page.status not in (408, 429):
        return Outcome("robots_read", detail="There is no robots.txt, so all is allowed.")
    return None


def not_a_listing(page: Page) -> Outcome | None:
    return Outcome("sitemap_read", Group.DISREGARD, "It is no sitemap or feed.") if _succeeded(page) else None


def status(page: Page) -> Outcome:
    return Outcome("not_modified" if page.status == 304 else f"http_{page.status}")


def on_response_chains(processors: Chain) -> dict[Purpose, Chain]:
    return {
        Purpose.PAGE: [fault, decoding, listing, links, refresh, *processors, redirect, status],
        Purpose.SITEMAP: [fault, decoding, listing, redirect, not_a_listing, status],
        Purpose.ROBOTS: [fault, decoding, redirect, robots_file, status],
    }


def _succeeded(page: Page) -> bool:
    return 200 <= page.status < 300
