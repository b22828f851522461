"""Builds the tree for CSS selectors, but only when that is safe.

The standard's tree builder is not linear: it searches the open elements for most tags, compares each attribute with
those before it, and copies unclosed formatting elements into every later block. So its work is estimated first.
"""

from typing import TYPE_CHECKING

from crawlpipe.model.encodings import well_formed
from crawlpipe.parsing.html.grammar import parse_attributes, tag_names
from crawlpipe.parsing.html.tokenizer import RAW_TEXT, Tag, Tokenizer

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

MAX_TREE_STEPS = 100_000_000
MAX_END_TAG_REACH = 32  # An end tag is taken to close nothing further up than this.

_STEPS_PER_COPY = 200  # A copy costs memory as well as time.

_NEVER_OPEN = RAW_TEXT | tag_names(
    "area base body br col embed frame head hr html image img input link meta param source track wbr"
)
_FORMATTING = tag_names("a b big code em font i nobr s small strike strong tt u")
_CELLS = tag_names("caption td th")
_TABLE_PARTS = _CELLS | tag_names("colgroup table tbody tfoot thead tr")
_SCOPES = _CELLS | tag_names(
    "annotation-xml applet desc foreignobject marquee mi mn mo ms mtext object select table template title"
)
_BLOCKS = (_SCOPES | _TABLE_PARTS) | tag_names(
    "address article aside blockquote button center dd details dir div dl dt fieldset figcaption figure footer form "
    "frameset h1 h2 h3 h4 h5 h6 header hgroup li listing main menu nav noscript ol p pre search section summary ul"
)
# The open elements that stop the search for the one to close. For an inline element, any block does.
_BARRIERS = {
    **dict.fromkeys(_BLOCKS - {"form", "noscript"}, _SCOPES),
    **dict.fromkeys(_TABLE_PARTS, tag_names("table template")),
    **dict.fromkeys(("li", "dd", "dt"), _BLOCKS - {"address", "div", "p"}),
    "p": _SCOPES | {"button"},
}
# The elements whose end a start tag implies.
_IMPLIED_ENDS = {
    **dict.fromkeys(_BLOCKS - _SCOPES - _TABLE_PARTS - {"button", "form", "frameset", "noscript"}, ("p",)),
    **dict.fromkeys(("dd", "dt"), ("dd", "dt", "p")),
    **dict.fromkeys(("td", "th"), ("td", "th")),
    "a": ("a",),
    "li": ("li", "p"),
    "option": ("option",),
    "tr": ("tr",),
}


def parse_tree(text: str) -> "LexborHTMLParser":
    """Returns the page's tree. Raises ValueError for one that would take too long to build."""
    from selectolax.lexbor import LexborHTMLParser

    cost = _CostEstimate()
    for tag in Tokenizer(text):
        cost.add(tag)
        if cost.steps > MAX_TREE_STEPS:
            raise ValueError("The page has too many nested or unclosed tags, or attributes, to build its tree.")
    return LexborHTMLParser(well_formed(text))


class _CostEstimate:
    """Counts the tree builder's steps, on a model of it that leaves an element open when in doubt."""

    def __init__(self) -> None:
        self.steps = 0
        self._open: list[Tag] = []
        self._copied: dict[str, dict[str, None]] = {}  # Formatting that was cut off unclosed, by name and attributes.
        self._copies = 0
        self._root_attributes = 0

    def add(self, tag: Tag) -> None:
        self.steps += len(self._open) + self._copies + self._attribute_steps(tag)
        if tag.is_end:
            self._end(tag.name)
        elif tag.is_foreign:
            self._open += () if tag.is_self_closing else (tag,)
        else:
            for name in _IMPLIED_ENDS.get(tag.name, ()):
                self._end(name)
            self._open += () if tag.name in _NEVER_OPEN else (tag,)
        if tag.name in _BLOCKS:
            self.steps += self._copies * _STEPS_PER_COPY

    def _attribute_steps(self, tag: Tag) -> int:
        if tag.name in ("html", "body"):  # Repeats of these add their attributes to one element.
            self._root_attributes += (count := len(parse_attributes(tag.source)))
            return count * self._root_attributes
        return len(parse_attributes(tag.source)) ** 2 if len(tag.source) > 100 else 0

    def _end(self, name: str) -> None:
        if self._copied.get(name) and not (self._open and self._open[-1].name == name):
            self._copies -= _copy_cost(self._copied[name].popitem()[0])
            return
        barriers = _BARRIERS.get(name, _BLOCKS)
        for depth, tag in enumerate(reversed(self._open[-MAX_END_TAG_REACH:]), 1):
            if tag.name == name:
                self._close(depth)
            if tag.name == name or tag.name in barriers:
                return

    def _close(self, depth: int) -> None:
        closed = self._open[-depth:]
        del self._open[-depth:]
        for tag in closed:
            if tag.name in _CELLS:  # Formatting ends with its cell.
                return
            if tag is not closed[0] and tag.name in _FORMATTING:
                sources = self._copied.setdefault(tag.name, {})
                self._copies += 0 if tag.source in sources else _copy_cost(tag.source)
                sources[tag.source] = None


def _copy_cost(source: str) -> int:
    """Returns the cost of one copy of an element, its attributes included."""
    return 1 + len(source) // 16
