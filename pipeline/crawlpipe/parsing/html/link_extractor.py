"""Finds an HTML page's links, title, canonical URL, robots meta tags and meta refresh."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from crawlpipe.model.traps import MAX_URL_LENGTH
from crawlpipe.model.urls import normalize, without_route
from crawlpipe.parsing.html.references import References, read_references
from crawlpipe.parsing.link_resolver import ASSET, MAX_BASE_CHARACTERS, PAGE, Link, resolve_links

MAX_FRAME_NESTING = 3  # Of `srcdoc` in `srcdoc`.

# The standard ignores a base in data: or javascript:. Under any other scheme, a relative link is not http(s).
_OTHER_SCHEME = re.compile(r"[\x00-\x20]*+(?!https?:|data:|javascript:)[a-z][a-z0-9+.-]*+:", re.IGNORECASE | re.ASCII)


class PageLinks(NamedTuple):
    links: list[Link]
    title: str | None
    canonical: str | None
    robots_metas: list[tuple[str, str]]  # Name and content, in lower case, of the meta tags that may address a robot.
    redirect: str | None  # Where an immediate meta refresh outside <noscript> leads, if to another URL.
    excess: int  # Links left out for being over the limit.


def extract_links(
    text: str,
    url: str,
    encoding: str = "utf-8",
    link_text: bool = False,
    skip_nofollow: bool = False,
    routes: bool = False,
) -> PageLinks:
    """Reads the page at a normalized URL. `link_text` fills in the `text` and `rel` of anchors.

    `routes` is as for `normalize`.
    """
    read = partial(read_references, link_text=link_text, skip_nofollow=skip_nofollow, routes=routes)
    page, url = read(text), without_route(url)
    base = _base_url(page, url, encoding)
    _add_inline_frames(page, base, read, MAX_FRAME_NESTING)
    links, excess = resolve_links(page.roles, base, encoding, routes)
    targets = page.firsts.get("canonical"), page.firsts.get("refresh")
    canonical, redirect = (None if each is None else normalize(each, base, encoding, routes) for each in targets)
    title = page.firsts.get("title") or None
    return PageLinks(links, title, canonical, list(page.metas), None if redirect == url else redirect, excess)


def _add_inline_frames(page: References, base: str | None, read: Callable[[str], References], levels: int) -> None:
    """Adds the links in each `srcdoc` to the page's own. Such a frame is UTF-8, and starts with the page's base."""
    inherited = base if base and len(base) <= MAX_URL_LENGTH else None  # Each frame would copy it.
    for markup in page.inline_frames if levels else ():
        if base and len(base) * len(page.roles) > MAX_BASE_CHARACTERS:  # No more would be resolved.
            return
        frame = read(markup)
        frame_base = _base_url(frame, inherited, "utf-8")
        _add_inline_frames(frame, frame_base, read, levels - 1)
        if target := frame.firsts.get("refresh"):
            frame.add(target, PAGE)
        for link in resolve_links(frame.roles, frame_base)[0]:
            page.add(link.url, ASSET if link.kind == "asset" else link[1:])


def _base_url(page: References, url: str | None, encoding: str) -> str | None:
    if (href := page.firsts.get("base")) is None:
        return url
    return None if _OTHER_SCHEME.match(href) else normalize(href, url, encoding) or url
