"""Parses a page for its text and metadata. The caller limits time and memory, so a page may have any size."""

from turbohtml import Document, Element, parse

from crawlpipe.model.encodings import well_formed
from crawlpipe.model.urls import normalize

HEADINGS = "h1, h2, h3, h4, h5, h6"
CONTAINERS = (
    "address, article, aside, body, center, dd, details, div, dl, dt, fieldset, figcaption, figure, footer, form,"
    "header, hgroup, legend, main, nav, section, summary"
)
BLOCKS = (
    f"{HEADINGS}, {CONTAINERS}, blockquote, hr, p, pre, ol, ul, li, table, caption, tbody, tfoot, thead, tr, td, th"
)


def parse_page(markup: str) -> Document:
    return parse(well_formed(markup), positions=False, allow_declarative_shadow_roots=False)


def base_url(page: Document, url: str) -> str:
    """Returns the URL that the page's references are relative to."""
    base = page.select_one("base[href]:not(svg *, math *)")
    return url if base is None else normalize(base.attr("href") or "", url) or url


def text_size(element: Element) -> int:
    """Counts the characters of an element's text, without white space."""
    return len("".join(element.text.split()))


def holds(element: Element, selector: str) -> bool:
    return element.select_one(selector) is not None
