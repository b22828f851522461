"""Parses `noindex` and `nofollow` from meta tags and X-Robots-Tag headers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

_NOINDEX = frozenset({"noindex", "none"})
_NOFOLLOW = frozenset({"nofollow", "none"})
# Rules that take a value after a colon, and so look like the name of an agent.
_RULES_WITH_VALUES = frozenset({"unavailable_after", "max-snippet", "max-image-preview", "max-video-preview"})

_RULE = re.compile(r"([^\s,;:]++)(\s*+:)?")
_PRODUCT = re.compile(r"[^\s/]*+")


class Directives(NamedTuple):
    noindex: bool = False
    nofollow: bool = False


def robots_directives(metas: Iterable[tuple[str, str]], header_values: Sequence[str], agent: str) -> Directives:
    """Returns the strictest of the rules for all robots and for `agent`, a product token or a whole User-Agent."""
    ours = {"robots", "*", _PRODUCT.findall(agent.strip().lower())[0]}
    sources = [*metas, *(("robots", value) for value in header_values)]
    rules = {rule for name, text in sources if name in ours for addressee, rule in _rules(text) if addressee in ours}
    return Directives(noindex=bool(rules & _NOINDEX), nofollow=bool(rules & _NOFOLLOW))


def restricts_robots(content: str) -> bool:
    """Whether the content of a meta tag would restrict the robot that the tag names."""
    return "no" in content.lower() and any(rule in _NOINDEX or rule in _NOFOLLOW for _, rule in _rules(content))


def _rules(text: str) -> Iterator[tuple[str, str]]:
    """Yields each rule with the agent that it is for. An `agent:` prefix applies until the next one."""
    addressee, is_value = "robots", False
    for word, colon in _RULE.findall(text.lower()):
        if colon and word not in _RULES_WITH_VALUES and not word[0].isdigit():  # Digits begin a time of day.
            addressee = word
        elif not is_value:  # `max-image-preview: none` is not `none`.
            yield addressee, word
        is_value = bool(colon) and word in _RULES_WITH_VALUES
