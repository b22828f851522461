"""One crawl's counts over all partitions."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from crawlpipe.model.groups import FINAL_GROUPS, Group
from crawlpipe.model.progress import RATE_SECONDS, Backlog, Tally


@dataclass(frozen=True)
class Summary:
    lane: str
    tallies: tuple[Tally, ...]
    admitted: int
    seeds_heard: int
    queued: int
    parked: int
    later: int

    @property
    def open(self) -> int:
        return self.queued + self.parked + self.later

    @property
    def done(self) -> int:
        """Pages that have ended."""
        return sum(tally.done for tally in self.tallies)

    @property
    def totals(self) -> dict[str, dict[str, int]]:
        """Pages by final group and reason."""
        return {group.value: self.reasons(group) for group in FINAL_GROUPS}

    @property
    def retries(self) -> dict[str, dict[str, int]]:
        """Tries that were to be repeated, by group and reason."""
        return {group.value: self.reasons(group) for group in Group if not group.final}

    @property
    def dropped(self) -> dict[str, int]:
        """Links that became no order, by cause."""
        return _sum(tally.dropped for tally in self.tallies)

    @property
    def backlog(self) -> list[Backlog]:
        """The hosts that hold it up, worst first."""
        hosts = (backlog for tally in self.tallies for backlog in tally.backlog)
        return sorted(hosts, key=lambda each: (each.open * each.delay, each.open), reverse=True)

    def reasons(self, group: Group) -> dict[str, int]:
        return _sum(tally.totals.get(group, {}) for tally in self.tallies)

    def rate(self, now: float) -> float:
        """Pages a second, lately. A partition that has gone quiet fades out."""
        fades = ((tally.rate, max(0.0, now - tally.at - RATE_SECONDS / 2)) for tally in self.tallies)
        return sum(rate * math.exp(-silence / RATE_SECONDS) for rate, silence in fades)


def summarize(lane: str, tallies: Iterable[Tally]) -> Summary:
    parts = tuple(tallies)
    counts = ("admitted", "seeds_heard", "queued", "parked", "later")
    return Summary(lane, parts, *(sum(getattr(tally, name) for tally in parts) for name in counts))


def _sum(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    return dict(sorted(total.items(), key=lambda item: (-item[1], item[0])))
