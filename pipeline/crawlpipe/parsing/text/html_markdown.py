"""Writes content as Markdown that has absolute links and no HTML.

turbohtml writes HTML for what Markdown cannot say, such as bold that ends in a dot in the middle of a word. So the
tree is first reduced to what Markdown can say, and emphasis and inline code are written here.
"""

import re
from urllib.parse import quote

from turbohtml import Element, Markdown, Node, Text

from crawlpipe.model.seen_keys import without_session_ids
from crawlpipe.model.traps import MAX_URL_LENGTH
from crawlpipe.model.urls import normalize
from crawlpipe.parsing.text.html_blocks import put_on_one_line
from crawlpipe.parsing.text.html_page import BLOCKS, HEADINGS, holds
from crawlpipe.parsing.text.html_simplify import remove_idle_breaks

_MARKS = {"strong": "**", "em": "*", "del": "~~"}
_EMPHASIS = ", ".join(_MARKS)
_BLANK_LINE = "span"  # No other is left in the tree.
_SAME_PAGE = re.compile(r"[\x00-\x20]*+(?:\?|#(?!!?/)|\Z)")
_OTHER_SCHEMES = ("mailto:", "tel:", "ftp://")
_URL_MARKS = "%/:?#@!$&'()*+,;=~"
_MARKDOWN_MARKS = {ord(mark): quote(mark) for mark in "|\\`"}
# Within a word they are never emphasis, and with turbohtml's backslashes no search would find `snake_case`.
_INNER_UNDERSCORES = re.compile(r"(?<=[^\W_])_++(?=[^\W_])")
_UNESCAPED = "\x01"  # Stands for one meanwhile. `simplify` has left no control character.
_TABLE_RULE = re.compile(r"\s*+(?:[|:][\s|:]*+-|-++[\s:]*+\|)")


def as_markdown(content: Element, base: str) -> str:
    """Converts content that has been through `simplify`. It changes the tree."""
    for link in content.strip_tags("a a").select("a"):
        _simplify_link(link, base)
    for heading in content.select(f":is({HEADINGS}):not(:is({HEADINGS}) *)"):
        for block in reversed(heading.select("pre, table")):
            heading.insert_after(block.extract())
        put_on_one_line(heading)
    _simplify_code(content)
    _simplify_emphasis(content)
    remove_idle_breaks(content)
    for line_break in content.select("br"):
        if isinstance(after := line_break.next_sibling, Text) and _TABLE_RULE.match(after.data):
            line_break.replace_with(Text(" "))  # Or the two lines would be read as a table.
    for table in content.select("li :is(ul, ol, blockquote) + * table"):
        table.insert_before(Element(_BLANK_LINE))  # Or its rows would go on with the item or quotation above it.
    for node in content.descendants:
        if isinstance(node, Text) and "_" in node.data:
            node.data = _INNER_UNDERSCORES.sub(lambda run: _UNESCAPED * len(run[0]), node.data)
    return content.to_markdown(_OPTIONS).replace(_UNESCAPED, "_")


def _simplify_link(link: Element, base: str) -> None:
    """Makes a link absolute, or else plain text. A link around blocks moves into the first heading or paragraph."""
    target = _target(link.attr("href") or "", base)
    label = link
    if holds(link, f"{HEADINGS}, pre, table, li"):
        label = next((each for each in link.select(f"{HEADINGS}, p") if not holds(each, BLOCKS)), Element("p"))
    if target and label.text.strip():
        put_on_one_line(label)
        label.wrap_children(Element("a", {"href": target}))
    link.unwrap()


def _target(reference: str, base: str) -> str | None:
    """The absolute URL. `#top` and `?page=2` get none: it would differ between two URLs of the same page."""
    if _SAME_PAGE.match(reference):
        return None
    reference = reference.strip()
    if reference.lower().startswith(_OTHER_SCHEMES):
        return quote(reference, _URL_MARKS)
    if (url := normalize(reference, base)) is None or len(url) > MAX_URL_LENGTH:
        return None
    fragment = quote(reference.partition("#")[2], _URL_MARKS)
    return without_session_ids(url).translate(_MARKDOWN_MARKS) + (fragment and f"#{fragment}")


def _simplify_code(content: Element) -> None:
    """Leaves only text in inline code. A link that is all of the code goes around it."""
    content.strip_tags("code code")
    for code in content.select("code"):
        put_on_one_line(code)
        text, link = code.text, code.select_one("a")
        plain: Node = Element("code", children=[Text(text)])
        if not text.strip() or ("\\|" in text and code.closest("td") is not None):
            plain = Text(text)
        if link is not None and link.text.strip() == text.strip():
            plain = Element("a", {"href": link.attr("href")}, children=[plain])
        code.replace_with(Text(" " * text[:1].isspace()), plain, Text(" " * text[-1:].isspace()))


def _simplify_emphasis(content: Element) -> None:
    """Drops emphasis whose marks a parser could misread, and joins code that then touches other code."""
    content.strip_tags(f":is({_EMPHASIS}) :is({_EMPHASIS})")
    content.normalize()
    for emphasis in content.select(_EMPHASIS):
        if _can_be_marked(emphasis):
            emphasis.insert_before(Text(" " * emphasis.text[0].isspace()))
            emphasis.insert_after(Text(" " * emphasis.text[-1].isspace()))
        else:
            emphasis.unwrap()
    content.normalize()
    for code in content.select("code + code"):
        if isinstance(before := code.previous_sibling, Element):
            code.set_text(before.extract().text + code.text)


def _can_be_marked(emphasis: Element) -> bool:
    """Whether it starts at a word's start and ends at a word's end (CommonMark, section 6.2)."""
    if not emphasis.text.strip() or holds(emphasis, "br"):
        return False
    if "|" in emphasis.text and emphasis.closest("td") is not None:  # turbohtml would escape it twice.
        return False
    before, after = _edge(emphasis.previous_sibling, -1), _edge(emphasis.next_sibling, 0)
    return before in ' \n\t(["' and after in ' \n\t)]".,:;!?'


def _edge(node: Node | None, index: int) -> str:
    """The character at one end of a neighbour. An element counts as a letter, unless it ends the line."""
    if isinstance(node, Text) and node.data:
        return node.data[index]
    return " " if node is None or (isinstance(node, Element) and node.tag == "br") else "x"


def _marked(emphasis: Element, text: str) -> str:
    return f"{_MARKS[emphasis.tag]}{text.strip()}{_MARKS[emphasis.tag]}"


def _code_span(code: Element, _: str) -> str:
    text = " ".join(code.text.split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


_OPTIONS = Markdown(
    links=Markdown.Links(autolink=False),
    tables=Markdown.Tables(cell_blocks="text"),
    converters={"code": _code_span, _BLANK_LINE: lambda *_: "\n", **dict.fromkeys(_MARKS, _marked)},
)
