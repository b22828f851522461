"""Adds a crawl's rate and what it waits for to the counts in a checkpoint. Only the status displays read them."""

import heapq
import math
from collections.abc import Collection
from functools import partial

from crawlpipe.agents.fetch.processor_waits import ProcessorWaits
from crawlpipe.frontier.checkpoint import Annotate
from crawlpipe.frontier.frontier import Frontier
from crawlpipe.frontier.politeness import RateLimit
from crawlpipe.model.crawls import crawl_name_of
from crawlpipe.model.partition_time import shifted
from crawlpipe.model.progress import RATE_SECONDS, CrawlCounts, DelaySource, HostBacklog

MAX_BACKLOG_HOSTS = 5
_DELAY_SOURCES: tuple[DelaySource, ...] = ("crawl", "robots.txt", "operator", "setbacks")  # As in `Delays`.


def delay_source(limit: RateLimit) -> DelaySource:
    return _DELAY_SOURCES[limit.asked.index(limit.delay)]


class StatusFigures:
    """Its times are times of day."""

    def __init__(self, frontier: Frontier, waits: ProcessorWaits) -> None:
        self._frontier, self._waits = frontier, waits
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
        counts.backlog = self._longest_queues(crawl_id, {*changed_hosts, *(each.host for each in counts.backlog)})
        self._annotate_waits(counts)

    def _annotate_waits(self, counts: CrawlCounts) -> None:
        name, offset = crawl_name_of(counts.crawl_id), self._frontier.clock_offset
        counts.missing_processors = self._waits.missing_here(name) if counts.open else []
        counts.worker_lacks = self._waits.lacks_here(name) if counts.open else {}
        counts.processor_hold = shifted(self._waits.hold_end(name), -offset) if counts.open else 0.0

    def _longest_queues(self, crawl_id: str, names: set[str]) -> list[HostBacklog]:
        queues = ((self._frontier.queues(name).by_crawl.get(crawl_id), name) for name in names)
        longest = heapq.nlargest(MAX_BACKLOG_HOSTS, ((each.open, name) for each, name in queues if each and each.open))
        return [self._backlog(crawl_id, name) for _, name in longest]

    def _backlog(self, crawl_id: str, name: str) -> HostBacklog:
        host, queues = self._frontier.host(name), self._frontier.queues(name)
        queue, limit = queues.by_crawl[crawl_id], queues.rate_limit(host, () if queues.any_runnable else [crawl_id])
        outages = [outage for origin, outage in host.outages.items() if outage.since and origin in queue.served]
        times = host.held_until, host.operator_hold, queue.retry_at, min((each.since for each in outages), default=0.0)
        held_until, operator_hold, retry_at, down_since = (shifted(at, -self._frontier.clock_offset) for at in times)
        return HostBacklog(
            name,
            queue.open,
            0 if queue.is_waiting else queue.queued,
            limit.delay,
            delay_source(limit),
            limit.connections,
            held_until,
            operator_hold,
            retry_at,
            down_since,
            offline=any(outage.offline for outage in host.outages.values()),
        )
