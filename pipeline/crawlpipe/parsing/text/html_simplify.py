"""Reduces content to the few elements that text and Markdown tell apart, so that other markup changes no text."""

import re

from turbohtml import Comment, Element, Node, Text

from crawlpipe.parsing.text.html_blocks import simplify_code_blocks, simplify_tables
from crawlpipe.parsing.text.html_page import BLOCKS, CONTAINERS, HEADINGS

_SYNONYMS = {
    "div": CONTAINERS,
    "ul": "menu, dir",
    "code": "kbd, samp, tt",
    "strong": "b",
    "em": "i",
    "del": "s, strike",
}
_PERMALINKS = f"a.headerlink, :is({HEADINGS}, dt) a[href*='#']"
_PERMALINK_SIGNS = " \n\t\u00a0\u200b#¶§🔗⚓\ufe0e\ufe0f"
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_ODD_CHARACTERS = re.compile(rf"{_CONTROLS.pattern}|\xa0")
_EXPONENT = re.compile(r"[-\u2212]?\d")


def simplify(content: Element) -> None:
    """Leaves blocks, links, line breaks, inline code, emphasis and quotations."""
    _remove_permalinks(content)
    _spell_out(content)
    _simplify_characters(content)
    simplify_code_blocks(content)
    simplify_tables(content)
    for tag, synonyms in _SYNONYMS.items():
        for element in content.select(synonyms):
            element.tag = tag
    content.strip_tags(f":not({BLOCKS}, a[href], br, code, strong, em, del, q)")
    content.strip_tags(f":is(code, strong, em, del, q):has({BLOCKS})")
    for block in content.select(f"{HEADINGS}, blockquote, div, p, pre, ol, ul, li"):
        if not block.text.strip():
            block.replace_with(Element("br"))


def _remove_permalinks(content: Element) -> None:
    for link in content.select(_PERMALINKS):
        if link.has_class("headerlink") or not link.text.strip(_PERMALINK_SIGNS):
            link.extract()


def _spell_out(content: Element) -> None:
    """Puts into characters what only the look of an element says."""
    for box in content.select("li input[type=checkbox]"):
        box.replace_with(Text("☑" if box.checked else "☐"))
    for label in content.select("label + label"):  # Tabs.
        label.insert_before(Text(" "))
    for power in content.select("sup:not(pre *)"):
        if _EXPONENT.match(power.text):  # Or 2 to the 10th would read as 210.
            power.insert(0, Text("^"))


def _simplify_characters(content: Element) -> None:
    """Removes comments. Characters that would steer a terminal become spaces, as do no-break spaces outside code."""
    for node in list(content.descendants):
        if isinstance(node, Text) and _ODD_CHARACTERS.search(node.data):
            in_code = isinstance(node.parent, Element) and node.parent.closest("pre") is not None
            node.data = (_CONTROLS if in_code else _ODD_CHARACTERS).sub(" ", node.data)
        elif isinstance(node, Comment):
            node.extract()


def remove_idle_breaks(content: Element) -> None:
    """Keeps only the line breaks that stand between two pieces of text, and one of each run."""
    content.normalize()
    after_text: set[Node | None] = set()
    idle = []
    for line_break in content.select("br"):
        before = next(filter(_is_visible, line_break.previous_siblings), None)
        if before in after_text or _is_inline(before):
            after_text.add(line_break)
        if line_break not in after_text or not _is_inline(next(filter(_is_visible, line_break.next_siblings), None)):
            idle.append(line_break)
    for line_break in idle:
        line_break.replace_with(Text(" "))


def _is_visible(node: Node) -> bool:
    return not isinstance(node, Text) or bool(node.data.strip())


def _is_inline(node: Node | None) -> bool:
    return isinstance(node, Text) or (
        isinstance(node, Element) and bool(node.text.strip()) and not node.matches(BLOCKS)
    )
