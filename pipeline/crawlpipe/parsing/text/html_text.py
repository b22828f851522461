"""The main content of an HTML page, as plain text or Markdown. The same markup always gives the same text."""

import re

from turbohtml import Comment, Document, Element, PlainText, Text

from crawlpipe.parsing.text.html_blocks import simplify_code_blocks, simplify_tables, tables_as_lines
from crawlpipe.parsing.text.html_content import SHORT_TEXT, likely_content
from crawlpipe.parsing.text.html_generators import generated_content
from crawlpipe.parsing.text.html_markdown import as_markdown
from crawlpipe.parsing.text.html_page import HEADINGS, base_url, parse_page, text_size

_NOT_TEXT = (
    "script, style, template, svg, canvas, iframe, object, audio, video, noembed, noframes, title, dialog, annotation,"
    f"select, datalist, textarea, input:not(li [type=checkbox]), button:not(:is({HEADINGS}, dt, th) *)"
)
_PERMALINKS = f"a.headerlink, :is({HEADINGS}, dt) a[href*='#']"
_PERMALINK_SIGNS = " \n\t\u00a0\u200b#¶§🔗⚓\ufe0e\ufe0f"
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_EXPONENT = re.compile(r"[-\u2212]?\d")
_TEXT_OPTIONS = PlainText(bullet="- ")


def html_main_text(markup: str, url: str, markdown: bool) -> str:
    """Returns the page's content without its menus and footers, or "" if there is none."""
    page = parse_page(markup)
    base = base_url(page, url)
    content = Element("div", children=[_content_of(page)])
    _simplify_text(content)
    simplify_code_blocks(content)
    simplify_tables(content)
    if not content.text.strip():
        return ""
    if markdown:
        return as_markdown(content, base)
    tables_as_lines(content)
    return content.to_text(_TEXT_OPTIONS)


def _content_of(page: Document) -> Element:
    page.remove(_NOT_TEXT)
    for fallback in page.select("noscript"):
        if text_size(fallback) < SHORT_TEXT:  # It only asks for JavaScript. Some forums put the whole page here.
            fallback.extract()
    if (content := generated_content(page)) is not None:
        for image in content.select("img[alt]"):  # Here it may be a formula, or a table's tick.
            image.replace_with(Text(image.attr("alt") or ""))
        return content
    body = page.select_one("body")
    return Element("body") if body is None else likely_content(body)


def _simplify_text(content: Element) -> None:
    """Removes images, comments, permalink signs, empty headings and the characters that would steer a terminal."""
    content.remove("img")
    for link in content.select(_PERMALINKS):
        if link.has_class("headerlink") or not link.text.strip(_PERMALINK_SIGNS):
            link.extract()
    for block in content.select(f"{HEADINGS}, li"):
        if not block.text.strip():
            block.extract()
    for power in content.select("sup:not(pre *)"):
        if _EXPONENT.match(power.text):  # Or 2 to the 10th would read as 210.
            power.insert(0, Text("^"))
    for node in list(content.descendants):
        if isinstance(node, Text):
            if _CONTROLS.search(node.data):
                node.data = _CONTROLS.sub(" ", node.data)
        elif isinstance(node, Comment):
            node.extract()
