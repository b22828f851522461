"""What `try --css` finds in a page."""

from typing import TypedDict

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.parsing.html.css_tree import build_css_tree


class Match(TypedDict):
    text: str
    html: str


def check_selector(selector: str) -> str:
    """Returns the selector. Raises ValueError if `page.css` would refuse it."""
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError

    try:
        LexborHTMLParser("").css(selector)
    except (SelectolaxError, UnicodeError):
        advice = ": leave out ::text and ::attr(), since each match is shown whole" if "::" in selector else ""
        raise ValueError(f"{selector!r} is no CSS selector{advice}") from None
    return selector


def css_matches(markup: str, selector: str) -> list[Match]:
    """Returns what `page.css` would. With no markup there is no match, not even for `body`."""
    try:
        nodes = build_css_tree(markup).css(selector) if markup else []
    except ValueError as error:
        raise CrawlpipeError(str(error)) from None
    return [{"text": node.text(), "html": node.html or ""} for node in nodes]
