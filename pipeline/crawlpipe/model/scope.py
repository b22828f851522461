"""Which URLs a seed may lead to."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache

from crawlpipe.model.orders import Lineage, Order
from crawlpipe.model.settings import ScopeMode, ScopeSettings
from crawlpipe.model.traps import find_trap
from crawlpipe.model.urls import host_of, hostname_of, origin_of


def _site_of(url: str) -> str:
    return hostname_of(url).removeprefix("www.").removesuffix(".")


def _folder_of(url: str) -> str:
    return url[len(origin_of(url)) :].partition("?")[0].rpartition("/")[0] + "/"


# A URL is inside when it agrees with the anchor on this.
_SCOPE_KEYS: Mapping[ScopeMode, Callable[[str], str]] = {
    "site": _site_of,
    "prefix": _site_of,
    "domain": host_of,
    "any": lambda url: "",
}


class SeedScope:
    """The scope of one seed under one crawl's settings."""

    def __init__(self, anchor: str, mode: ScopeMode, allow: tuple[str, ...], deny: tuple[str, ...]) -> None:
        self._key_of = _SCOPE_KEYS[mode]
        self._anchor_key = self._key_of(anchor)
        self._folder = _folder_of(anchor) if mode == "prefix" else None
        self._names = frozenset(allow)
        self._suffixes = tuple(name[1:] for name in allow if name.startswith("*."))
        self._deny = [re.compile(pattern) for pattern in deny]
        # Every URL with this prefix is inside, which decides most links with one comparison.
        self._prefix = origin_of(anchor) + (self._folder or "/")

    def contains(self, url: str) -> bool:
        if url.startswith(self._prefix):
            return True
        if self._key_of(url) == self._anchor_key and _folder_of(url).startswith(self._folder or ""):
            return True
        name = hostname_of(url)
        return name in self._names or name.endswith(self._suffixes)

    def matching_deny_pattern(self, url: str) -> str | None:
        """Returns the `scope.deny` pattern that matches, if any."""
        return next((pattern.pattern for pattern in self._deny if pattern.search(url)), None)

    def why_refused(self, url: str) -> str | None:
        """Returns why the URL is never fetched, inside the scope or not: a trap's name, or `denied`."""
        return find_trap(url) or ("denied" if self._deny and self.matching_deny_pattern(url) is not None else None)


_cached_scope = lru_cache(maxsize=1024)(SeedScope)


def seed_scope(lineage: Lineage, scope: ScopeSettings) -> SeedScope:
    return _cached_scope(lineage.anchor, lineage.scope or scope.mode, scope.allow, scope.deny)


def max_depth_of(lineage: Lineage, scope: ScopeSettings) -> int:
    return scope.max_depth if lineage.max_depth is None else lineage.max_depth


def depth_left(order: Order, scope: ScopeSettings) -> int:
    """Returns how many links in a row may be followed from the order's page."""
    return max_depth_of(order.lineage, scope) - order.depth
