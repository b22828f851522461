"""Keeps a crawl from fetching while a worker lacks a processor that its `use` names.

The frontier is told that the crawl is paused. Nothing of that is stored, so a partition's next owner decides anew.
"""

import math
from dataclasses import dataclass

from msgspec.structs import replace

from crawlpipe.frontier.frontier import Frontier
from crawlpipe.model.crawls import Crawl, crawl_name_of
from crawlpipe.model.frontier_messages import Verdict
from crawlpipe.processors.chains import MISSING_REASON, MISSING_RETRY_SECONDS, Processors

MAX_HOLD_SECONDS = 3600.0


@dataclass
class _Choosing:
    """A running crawl that names its processors."""

    crawl: Crawl
    missing: list[str]  # On this worker.
    hold_seconds: float = 0.0  # Of its last hold,
    hold_end: float = -math.inf  # and when that ends.


class ProcessorWaits:
    """Another stage's lack shows only in a verdict, after a wasted request. So each such hold is twice the last."""

    def __init__(self, frontier: Frontier, processors: Processors) -> None:
        self._frontier, self._processors = frontier, processors
        self._choosing: dict[str, _Choosing] = {}  # By name.
        self._held: dict[str, _Choosing] = {}

    def configure(self, crawl: Crawl) -> None:
        """Passes a crawl's new settings or state to the frontier. Any change ends a hold."""
        self._choosing.pop(crawl.name, None)
        self._held.pop(crawl.name, None)
        if crawl.state == "running" and crawl.settings.use:
            self._choosing[crawl.name] = _Choosing(crawl, self._processors.missing(crawl.settings.use))
        self._frontier.configure(replace(crawl, state="paused") if self.missing_here(crawl.name) else crawl)

    def note(self, verdict: Verdict, now: float) -> None:
        """Holds the verdict's crawl, if it says that a processor was missing."""
        if verdict.label != MISSING_REASON:
            return
        name = crawl_name_of(verdict.key)  # A page's key begins with its crawl's id.
        if (choosing := self._choosing.get(name)) is None or choosing.missing or name in self._held:
            return
        last = choosing.hold_seconds if now < choosing.hold_end + MAX_HOLD_SECONDS else 0.0
        choosing.hold_seconds = min(max(2 * last, MISSING_RETRY_SECONDS), MAX_HOLD_SECONDS)
        choosing.hold_end, self._held[name] = now + choosing.hold_seconds, choosing
        self._frontier.configure(replace(choosing.crawl, state="paused"))

    def end_due_holds(self, now: float) -> None:
        for name in [name for name, each in self._held.items() if each.hold_end <= now]:
            self._frontier.configure(self._held.pop(name).crawl)

    @property
    def next_hold_end(self) -> float:
        return min((each.hold_end for each in self._held.values()), default=math.inf)

    def missing_here(self, name: str) -> list[str]:
        return self._choosing[name].missing if name in self._choosing else []

    def hold_end(self, name: str) -> float:
        """Returns when a crawl's hold ends, or zero if it has none."""
        return self._held[name].hold_end if name in self._held else 0.0
