"""Adds a crawl's rate and what it waits for to the counts in a checkpoint. Only the status displays read them."""

import math
from collections.abc import Collection
from functools import partial

from crawlpipe.agents.fetch.host_backlogs import slowest_hosts
from crawlpipe.agents.fetch.processor_waits import ProcessorWaits
from crawlpipe.agents.fetch.turn_times import TurnTimes
from crawlpipe.frontier.checkpoint import Annotate
from crawlpipe.frontier.frontier import Frontier
from crawlpipe.model.crawls import crawl_name_of
from crawlpipe.model.partition_time import shifted
from crawlpipe.model.progress import RATE_SECONDS, CrawlCounts


class StatusFigures:
    """Its times are times of day."""

    def __init__(self, frontier: Frontier, waits: ProcessorWaits, times: TurnTimes) -> None:
        self._frontier, self._waits, self._times = frontier, waits, times
        self._done = {crawl_id: counts.done for crawl_id, counts in frontier.counts.items()}  # At the last checkpoint.

    def annotator(self, now: float) -> Annotate:
        """Returns the function that fills the figures in, for the checkpoint that is about to be taken."""
        if len(self._done) > 2 * len(self._frontier.counts):
            self._done = {crawl_id: done for crawl_id, done in self._done.items() if crawl_id in self._frontier.counts}
        return partial(self._annotate, now - self._frontier.clock_offset)

    def _annotate(self, now: float, counts: CrawlCounts, changed_hosts: Collection[str]) -> None:
        crawl_id, done, seconds = counts.crawl_id, counts.done, now - counts.at
        if crawl_id in self._done and seconds > 0:
            weight, rate = 1 - math.exp(-seconds / RATE_SECONDS), max(0, done - self._done[crawl_id]) / seconds
            counts.rate = round(counts.rate + weight * (rate - counts.rate), 3)
        self._done[crawl_id], counts.at = done, now
        counts.backlog = slowest_hosts(self._frontier, counts, changed_hosts, self._times.hosts, now)
        self._annotate_waits(counts)

    def _annotate_waits(self, counts: CrawlCounts) -> None:
        name, offset = crawl_name_of(counts.crawl_id), self._frontier.clock_offset
        counts.missing_processors = self._waits.missing_here(name) if counts.open else []
        counts.worker_lacks = self._waits.lacks_here(name) if counts.open else {}
        counts.processor_hold = shifted(self._waits.hold_end(name), -offset) if counts.open else 0.0
