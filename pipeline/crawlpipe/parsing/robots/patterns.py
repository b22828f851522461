"""Matches paths against robots.txt patterns, without backtracking (RFC 9309, sections 2.2.2 and 2.2.3)."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from crawlpipe.model.urls import UNRESERVED

_TO_NORMALIZE = re.compile(r"%[0-9A-Fa-f]{2}|[^A-Za-z0-9._~:/?@!&()+,;=\[\]-]")


class _Rule(NamedTuple):
    """An Allow or Disallow line. Rules sort by precedence: the longer wins, and Allow wins a tie."""

    length: int
    allows: bool
    pattern: str


_NO_RULE = _Rule(0, True, "")


class PathMatcher:
    """The rules for one agent, each given as whether it allows and its pattern."""

    def __init__(self, rules: Iterable[tuple[bool, str]]) -> None:
        self._prefixes: dict[str, _Rule] = {}
        self._wildcards: list[tuple[_Rule, str, list[str], str]] = []
        for allows, pattern in set(rules):
            if pattern:
                self._add(allows, pattern)
        self._lengths = sorted({len(prefix) for prefix in self._prefixes}, reverse=True)
        self._wildcards.sort(reverse=True)

    def disallowing_pattern(self, path: str) -> str | None:
        """Returns the pattern of the matching rule that takes precedence, if that rule is a Disallow."""
        path = _normalize_escapes(path)
        best = self._longest_prefix(path)
        anchored = path + "$"  # No other `$` is left in the path, so an anchor is one more character to find.
        for rule, start, pieces, longest in self._wildcards:
            if rule < best:
                break
            if longest in anchored and anchored.startswith(start) and _contains_in_order(anchored, len(start), pieces):
                best = rule
                break
        return None if best.allows else best.pattern

    def _add(self, allows: bool, pattern: str) -> None:
        pieces = [_normalize_escapes(piece) for piece in pattern.removesuffix("$").split("*")]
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


def _contains_in_order(path: str, at: int, pieces: list[str]) -> bool:
    for piece in pieces:
        if (at := path.find(piece, at)) < 0:
            return False
        at += len(piece)
    return True


def _normalize_escapes(text: str) -> str:
    """Unescapes unreserved characters, puts escapes in upper case, and escapes all that a URL may spell either way."""
    return _TO_NORMALIZE.sub(_normalize_escape, text)


def _normalize_escape(found: re.Match[str]) -> str:
    if len(found[0]) == 1:
        return "".join(f"%{byte:02X}" for byte in found[0].encode(errors="replace"))
    character = chr(int(found[0][1:], 16))
    return character if character in UNRESERVED else found[0].upper()
