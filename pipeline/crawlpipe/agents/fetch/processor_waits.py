"""Keeps a crawl from fetching while a worker lacks a processor that its `use` names, or what its output needs.

The frontier is told that the crawl is paused. Nothing of that is stored, so a partition's next owner decides anew.
"""

import math
from dataclasses import dataclass

from msgspec.structs import replace

from crawlpipe.agents.fetch.worker_lacks import WorkerLacks
from crawlpipe.frontier.frontier import Frontier
from crawlpipe.model.crawls import Crawl, crawl_name_of
from crawlpipe.model.features import features_of
from crawlpipe.model.frontier_messages import Verdict
from crawlpipe.processors.chains import MISSING_REASON, MISSING_RETRY_SECONDS, Processors

MAX_HOLD_SECONDS = 3600.0


@dataclass
class _Demanding:
    """A running crawl that needs what not every worker has."""

    crawl: Crawl
    missing: list[str]  # Processors, on this worker.
    lacks: dict[str, str]  # All else that it lacks.
    hold_seconds: float = 0.0  # Of its last hold,
    hold_end: float = -math.inf  # and when that ends.

    @property
    def waits(self) -> bool:
        return bool(self.missing or self.lacks)


class ProcessorWaits:
    """Another stage's lack shows only in a verdict, after a wasted request. So each such hold is twice the last."""

    def __init__(self, frontier: Frontier, processors: Processors, lacks: WorkerLacks) -> None:
        self._frontier, self._processors, self._lacks = frontier, processors, lacks
        self._lacks_version = lacks.version
        self._demanding: dict[str, _Demanding] = {}  # By name.
        self._held: dict[str, _Demanding] = {}

    def configure(self, crawl: Crawl) -> None:
        """Passes a crawl's new settings or state to the frontier. Any change ends a hold."""
        self._demanding.pop(crawl.name, None)
        self._held.pop(crawl.name, None)
        settings = crawl.settings
        if crawl.state == "running" and (settings.use or settings.output.text_form != "none" or features_of(settings)):
            missing = self._processors.missing(settings.use) if settings.use else []
            demanding = self._demanding[crawl.name] = _Demanding(crawl, missing, self._lacks.of(settings))
            crawl = replace(crawl, state="paused") if demanding.waits else crawl
        self._frontier.configure(crawl)

    @property
    def is_outdated(self) -> bool:
        return self._lacks_version < self._lacks.version

    def follow_lacks(self) -> None:
        """Configures those crawls again for which the worker now lacks less, or something else."""
        if self.is_outdated:
            self._lacks_version = self._lacks.version
            for each in list(self._demanding.values()):
                if each.lacks != self._lacks.of(each.crawl.settings):
                    self.configure(each.crawl)

    def note(self, verdict: Verdict, now: float) -> None:
        """Holds the verdict's crawl, if it says that a processor or a library was missing."""
        if verdict.label != MISSING_REASON:
            return
        name = crawl_name_of(verdict.key)  # A page's key begins with its crawl's id.
        if (demanding := self._demanding.get(name)) is None or demanding.waits or name in self._held:
            return
        last = demanding.hold_seconds if now < demanding.hold_end + MAX_HOLD_SECONDS else 0.0
        demanding.hold_seconds = min(max(2 * last, MISSING_RETRY_SECONDS), MAX_HOLD_SECONDS)
        demanding.hold_end, self._held[name] = now + demanding.hold_seconds, demanding
        self._frontier.configure(replace(demanding.crawl, state="paused"))

    def end_due_holds(self, now: float) -> None:
        for name in [name for name, each in self._held.items() if each.hold_end <= now]:
            self._frontier.configure(self._held.pop(name).crawl)

    @property
    def next_hold_end(self) -> float:
        return min((each.hold_end for each in self._held.values()), default=math.inf)

    def missing_here(self, name: str) -> list[str]:
        return self._demanding[name].missing if name in self._demanding else []

    def lacks_here(self, name: str) -> dict[str, str]:
        return self._demanding[name].lacks if name in self._demanding else {}

    def hold_end(self, name: str) -> float:
        """Returns when a crawl's hold ends, or zero if it has none."""
        return self._held[name].hold_end if name in self._held else 0.0
