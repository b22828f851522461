"""One crawl's counts over all partitions."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from crawlpipe.model.groups import FINAL_GROUPS, Group
from crawlpipe.model.limits import MAX_DEPTH
from crawlpipe.model.progress import RATE_SECONDS, CrawlCounts


@dataclass(frozen=True)
class CrawlSummary:
    crawl_id: str
    counts: tuple[CrawlCounts, ...]
    admitted: int
    seeds_seen: int
    open: int

    @property
    def done(self) -> int:
        """Pages that have ended."""
        return sum(counts.done for counts in self.counts)

    @property
    def totals(self) -> dict[str, dict[str, int]]:
        """Pages by final group and reason."""
        return {group.value: self.reasons(group) for group in FINAL_GROUPS}

    @property
    def retries(self) -> dict[str, dict[str, int]]:
        """Tries that ended in a retry, by group and reason."""
        return {group.value: self.reasons(group) for group in Group if not group.final}

    @property
    def dropped(self) -> dict[str, int]:
        """Links that became no order, by cause."""
        return _sum_by_key(counts.dropped for counts in self.counts)

    @property
    def cuts(self) -> dict[str, int]:
        """Finished orders that a limit cut short, by setting."""
        return _sum_by_key(counts.cuts for counts in self.counts)

    @property
    def repeats(self) -> bool:
        """Whether it has an `every` seed."""
        return any(counts.repeats for counts in self.counts)

    @property
    def shells(self) -> int:
        """Pages that look empty without their scripts, which were not run."""
        return sum(counts.shells for counts in self.counts)

    @property
    def partly_rendered(self) -> int:
        return sum(counts.partly_rendered for counts in self.counts)

    @property
    def later(self) -> int:
        """Open orders that wait for a time."""
        return sum(counts.later for counts in self.counts)

    @property
    def pass_number(self) -> int:
        """The pass that all partitions have begun."""
        return min((counts.pass_number for counts in self.counts), default=0)

    @property
    def is_cut(self) -> bool:
        """Whether a higher limit could make it go on. Format 1 counted no cuts."""
        return bool(self.cuts) or "too_deep" in self.dropped or "over_budget" in self.reasons(Group.DISREGARD)

    def reasons(self, group: Group) -> dict[str, int]:
        return _sum_by_key(counts.totals.get(group, {}) for counts in self.counts)

    def rate(self, now: float) -> float:
        """Returns the recent pages a second. The rate of a partition that has stopped reporting decays."""
        rates = ((counts.rate, max(0.0, now - counts.at - RATE_SECONDS / 2)) for counts in self.counts)
        return sum(rate * math.exp(-age / RATE_SECONDS) for rate, age in rates)


def summarize(crawl_id: str, by_partition: Iterable[CrawlCounts]) -> CrawlSummary:
    parts = tuple(by_partition)
    admitted, seeds_seen, open = (sum(getattr(c, name) for c in parts) for name in ("admitted", "seeds_seen", "open"))
    open += sum(counts.reopening + counts.refreshing for counts in parts)
    if any(MAX_DEPTH in counts.cuts for counts in parts):  # Each partition revisits these once it learns of the cut.
        open += sum(counts.shortened for counts in parts)
    return CrawlSummary(crawl_id, parts, admitted, seeds_seen, open)


def _sum_by_key(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    return dict(sorted(total.items(), key=lambda item: (-item[1], item[0])))
