"""What `try --css` finds in a page."""

from typing import TypedDict

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.parsing.html.css_tree import build_css_tree


class Match(TypedDict):
    text: str
    html: str


def css_matches(markup: str, selector: str) -> list[Match]:
    """Returns what `page.css` would. With no markup there is no match, not even for `body`."""
    try:
        nodes = build_css_tree(markup).css(selector) if markup else []
    except ValueError as error:
        raise CrawlpipeError(str(error)) from None
    return [{"text": node.text(), "html": node.html or ""} for node in nodes]
