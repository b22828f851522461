"""The main content of an HTML page, as plain text or Markdown. The same markup always gives the same text."""

from turbohtml import Document, Element, PlainText, Text

from crawlpipe.parsing.text.html_blocks import tables_as_lines
from crawlpipe.parsing.text.html_content import SHORT_TEXT, likely_content
from crawlpipe.parsing.text.html_generators import generated_content
from crawlpipe.parsing.text.html_markdown import as_markdown
from crawlpipe.parsing.text.html_page import HEADINGS, base_url, text_size
from crawlpipe.parsing.text.html_simplify import remove_idle_breaks, simplify

_NOT_TEXT = (
    "script, style, template, svg, canvas, iframe, object, audio, video, noembed, noframes, title, dialog, annotation,"
    f"select, datalist, textarea, input:not(li [type=checkbox]), button:not(:is({HEADINGS}, dt, th) *)"
)
_TEXT_OPTIONS = PlainText(bullet="- ")


def html_main_text(page: Document, url: str, markdown: bool) -> str:
    """Returns the page's content without its menus and footers, or "" if there is none. It takes the tree apart."""
    base = base_url(page, url)
    content = Element("div", children=[_content_of(page)])
    simplify(content)
    if not content.text.strip():
        return ""
    return as_markdown(content, base) if markdown else _as_text(content)


def _as_text(content: Element) -> str:
    content.strip_tags("a, code, strong, em, del")
    tables_as_lines(content)
    for block in content.select("li :is(div, p)"):  # Or an item would start on the line below its bullet.
        block.insert_before(Element("br"))
        block.insert_after(Element("br"))
        block.unwrap()
    remove_idle_breaks(content)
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
