"""Tracks inline SVG and MathML, where `<title>`, `<style>` and `<script>` are ordinary and may close themselves.

This follows "The rules for parsing tokens in foreign content" in the HTML standard, without the HTML elements around.
"""

from collections import Counter
from typing import NamedTuple

from crawlpipe.parsing.html.grammar import parse_attributes, tag_names

FOREIGN_ROOTS = frozenset({"svg", "math"})

_BREAKOUTS = tag_names(
    "b big blockquote body br center code dd div dl dt em embed h1 h2 h3 h4 h5 h6 head hr i img li listing menu "
    "meta nobr ol p pre ruby s small span strong strike sub sup table tt u ul var"
)
# Without a tree, the end tag of one of these is taken to close an element around the SVG or MathML.
_CONTAINERS = _BREAKOUTS - {"body", "head"} | tag_names(
    "a article aside button figure footer header label main nav section td template th tr"
)
_INTEGRATION_POINTS = {"svg": {"foreignobject", "desc", "title"}, "math": {"mi", "mo", "mn", "ms", "mtext"}}
_HTML_TYPES = {"text/html", "application/xhtml+xml"}


class _Element(NamedTuple):
    name: str
    root: str
    holds_html: bool


class ForeignContent:
    """The SVG and MathML elements that are open, outermost first."""

    def __init__(self) -> None:
        self.open: list[_Element] = []
        self._counts: Counter[str] = Counter()

    def start(self, name: str, source: str, self_closing: bool) -> bool:
        """Handles a start tag, and returns whether it is foreign."""
        if name in _BREAKOUTS or (name == "font" and parse_attributes(source).keys() & {"color", "face", "size"}):
            self._break_out()
        inside = bool(self.open) and not self.open[-1].holds_html
        if not inside and name not in FOREIGN_ROOTS:
            return False
        if not self_closing:
            root = self.open[-1].root if inside else name
            self.open.append(_Element(name, root, _holds_html(name, root, source)))
            self._counts[name] += 1
        return True

    def end(self, name: str) -> bool:
        """Handles an end tag, and returns whether it closed a foreign element."""
        if not self._counts[name]:
            if name in _CONTAINERS:
                self._break_out()
            return False
        while self._pop() != name:
            pass
        return True

    def _break_out(self) -> None:
        while self.open and not self.open[-1].holds_html:
            self._pop()

    def _pop(self) -> str:
        name = self.open.pop().name
        self._counts[name] -= 1
        return name


def _holds_html(name: str, root: str, source: str) -> bool:
    if (root, name) == ("math", "annotation-xml"):
        return parse_attributes(source).get("encoding", "").lower() in _HTML_TYPES
    return name in _INTEGRATION_POINTS[root]
