"""Inline SVG and MathML, where `<title>`, `<style>` and `<script>` are ordinary elements that may close themselves.

This follows "The rules for parsing tokens in foreign content" in the HTML standard, without the HTML elements around.
"""

from collections import Counter
from typing import NamedTuple

from crawlpipe.parsing.html.grammar import read_attributes, words

ROOTS = frozenset({"svg", "math"})

_BREAKOUTS = frozenset(
    words(
        "b big blockquote body br center code dd div dl dt em embed h1 h2 h3 h4 h5 h6 head hr i img li listing menu "
        "meta nobr ol p pre ruby s small span strong strike sub sup table tt u ul var"
    )
)
# Without a tree, the end tag of one of these is taken to close an element around the drawing.
_CONTAINERS = _BREAKOUTS - {"body", "head"} | frozenset(
    words("a article aside button figure footer header label main nav section td template th tr")
)
_HOLD_HTML = {"svg": {"foreignobject", "desc", "title"}, "math": {"mi", "mo", "mn", "ms", "mtext"}}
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

    def start(self, name: str, source: str, closed: bool) -> bool:
        """Take a start tag, and tell whether it is foreign."""
        if name in _BREAKOUTS or (name == "font" and read_attributes(source).keys() & {"color", "face", "size"}):
            self._leave()
        inside = bool(self.open) and not self.open[-1].holds_html
        if not inside and name not in ROOTS:
            return False
        if not closed:
            root = self.open[-1].root if inside else name
            self.open.append(_Element(name, root, _holds_html(name, root, source)))
            self._counts[name] += 1
        return True

    def end(self, name: str) -> bool:
        """Take an end tag, and tell whether it closed a foreign element."""
        if not self._counts[name]:
            if name in _CONTAINERS:
                self._leave()
            return False
        while self._pop() != name:
            pass
        return True

    def _leave(self) -> None:
        while self.open and not self.open[-1].holds_html:
            self._pop()

    def _pop(self) -> str:
        name = self.open.pop().name
        self._counts[name] -= 1
        return name


def _holds_html(name: str, root: str, source: str) -> bool:
    if (root, name) == ("math", "annotation-xml"):
        return read_attributes(source).get("encoding", "").lower() in _HTML_TYPES
    return name in _HOLD_HTML[root]
