"""Splits an HTML document into tags, as the standard's tokenizer does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from crawlpipe.parsing.html.grammar import ATTRIBUTES, CDATA, GAP, NAME_END, NOT_A_TAG, TAG_NAME, many
from crawlpipe.parsing.html.svg_mathml import FOREIGN_ROOTS, ForeignContent

_ANY_CASE = re.IGNORECASE | re.ASCII

_TAG = rf"<(/?)({TAG_NAME})({ATTRIBUTES})({GAP})>"
_NEXT_HTML_TAG = re.compile(f"({many('[^<]++', f'<(?:{NOT_A_TAG})')}){_TAG}")
_NEXT_FOREIGN_TAG = re.compile(f"({many('[^<]++', f'<(?:{CDATA}|{NOT_A_TAG})')}){_TAG}")

_RAW_TEXT_ENDS = {
    name: re.compile(f"</{name}{NAME_END}", _ANY_CASE)
    for name in ("iframe", "noembed", "noframes", "style", "textarea", "title", "xmp")
}
RAW_TEXT = frozenset({*_RAW_TEXT_ENDS, "script", "plaintext"})

# The states of script data. A group's name is the state that it leads to; `<!--<script>` hides one `</script>`.
_SCRIPT_STATES = {
    "plain": re.compile(f"<(?:(?P<end>/script{NAME_END})|(?P<escaped>!(?=--)))", _ANY_CASE),
    "escaped": re.compile(f"(?P<plain>-->)|(?P<end></script{NAME_END})|(?P<hidden><script{NAME_END})", _ANY_CASE),
    "hidden": re.compile(f"(?P<plain>-->)|(?P<escaped></script{NAME_END})", _ANY_CASE),
}


@dataclass(slots=True)  # Not frozen, which would triple the cost of making one.
class Tag:
    name: str
    is_end: bool
    is_foreign: bool
    is_self_closing: bool  # A foreign element that closed itself.
    source: str  # The attributes as written.
    text_before: str  # The text and comments since the tag before, as written.
    raw_text: str  # What a `title`, `style` or the like holds.


class Tokenizer:
    """Iterates over tags. Outside foreign content, a caller may move `position` past tokens that it read itself."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0
        self.foreign = ForeignContent()

    def __iter__(self) -> Iterator[Tag]:
        foreign = self.foreign
        while match := (_NEXT_FOREIGN_TAG if foreign.open else _NEXT_HTML_TAG).match(self.text, self.position):
            text_before, slash, name, source, gap = match.groups()
            name, self.position = name.lower(), match.end()
            if slash:
                yield Tag(name, True, bool(foreign.open) and foreign.end(name), False, "", text_before, "")
            elif (foreign.open or name in FOREIGN_ROOTS) and foreign.start(name, source, gap.endswith("/")):
                yield Tag(name, False, True, gap.endswith("/"), source, text_before, "")
            else:
                raw_text = self._raw_text(name) if name in RAW_TEXT else ""
                yield Tag(name, False, False, False, source, text_before, raw_text)

    def _raw_text(self, name: str) -> str:
        """Reads an element's content and its end tag, which must not close a foreign element of the same name."""
        start = self.position
        end = _raw_text_end(name, self.text, start)
        end_tag = _NEXT_HTML_TAG.match(self.text, end)
        self.position = end_tag.end() if end_tag else len(self.text)
        return self.text[start:end]


def _raw_text_end(name: str, text: str, start: int) -> int:
    if name == "script":
        return _script_end(text, start)
    match = None if name == "plaintext" else _RAW_TEXT_ENDS[name].search(text, start)
    return match.start() if match else len(text)


def _script_end(text: str, position: int) -> int:
    state = "plain"
    while match := _SCRIPT_STATES[state].search(text, position):
        state, position = str(match.lastgroup), match.end()
        if state == "end":
            return match.start()
    return len(text)
