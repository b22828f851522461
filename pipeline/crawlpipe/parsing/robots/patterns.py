"""Path patterns in robots.txt: RFC 9309, sections 2.2.2 and 2.2.3. Matching never backtracks."""

import re
import string
from collections.abc import Iterable
from typing import NamedTuple

_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_TO_RESPELL = re.compile(r"%[0-9A-Fa-f]{2}|[^A-Za-z0-9._~:/?@!&()+,;=\[\]-]")


class _Rule(NamedTuple):
    """Rules sort by strength: the longer wins, and Allow wins a tie."""

    length: int
    allows: bool
    pattern: str


_NO_RULE = _Rule(0, True, "")


class Patterns:
    """The rules for one agent, each given as whether it allows and its pattern."""

    def __init__(self, rules: Iterable[tuple[bool, str]]) -> None:
        self._prefixes: dict[str, _Rule] = {}
        self._wildcards: list[tuple[_Rule, str, list[str], str]] = []
        for allows, pattern in set(rules):
            if pattern:
                self._add(allows, pattern)
        self._lengths = sorted({len(prefix) for prefix in self._prefixes}, reverse=True)
        self._wildcards.sort(reverse=True)

    def forbidding(self, path: str) -> str | None:
        """The pattern of the strongest rule that matches, if that rule forbids."""
        path = _one_spelling(path)
        best = self._longest_prefix(path)
        ended = path + "$"  # No other `$` is left in the path, so an anchor is one more character to find.
        for rule, start, pieces, longest in self._wildcards:
            if rule < best:
                break
            if longest in ended and ended.startswith(start) and _holds_in_order(ended, len(start), pieces):
                best = rule
                break
        return None if best.allows else best.pattern

    def _add(self, allows: bool, pattern: str) -> None:
        pieces = [_one_spelling(piece) for piece in pattern.removesuffix("$").split("*")]
        if pattern.endswith("$"):
            pieces[-1] += "$"
        rule = _Rule(len("*".join(pieces)), allows, pattern)
        if len(pieces) > 1 or pattern.endswith("$"):
            self._wildcards.append((rule, pieces[0], [piece for piece in pieces[1:] if piece], max(pieces, key=len)))
        else:
            self._prefixes[pieces[0]] = max(rule, self._prefixes.get(pieces[0], _NO_RULE))

    def _longest_prefix(self, path: str) -> _Rule:
        for length in self._lengths:
            if rule := self._prefixes.get(path[:length]):
                return rule
        return _NO_RULE


def _holds_in_order(path: str, at: int, pieces: list[str]) -> bool:
    for piece in pieces:
        if (at := path.find(piece, at)) < 0:
            return False
        at += len(piece)
    return True


def _one_spelling(text: str) -> str:
    """Unreserved characters unescaped, escapes in upper case, and all that a URL may spell either way escaped."""
    return _TO_RESPELL.sub(_respelt, text)


def _respelt(found: re.Match[str]) -> str:
    if len(found[0]) == 1:
        return "".join(f"%{byte:02X}" for byte in found[0].encode(errors="replace"))
    character = chr(int(found[0][1:], 16))
    return character if character in _UNRESERVED else found[0].upper()
