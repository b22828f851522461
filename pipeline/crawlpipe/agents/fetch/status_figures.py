"""Adds a crawl's rate and its slowest hosts to the counts in a checkpoint. Only the status displays read them."""

import math
from collections.abc import Callable
from functools import partial

from crawlpipe.frontier.frontier import Frontier
from crawlpipe.frontier.politeness import RateLimit, rate_limit, runnable_crawls
from crawlpipe.model.progress import RATE_SECONDS, CrawlCounts, DelaySource, HostBacklog

MAX_BACKLOG_HOSTS = 5
_DELAY_SOURCES: tuple[DelaySource, ...] = ("crawl", "robots.txt", "operator", "setbacks")  # As in `Delays`.


def delay_source(limit: RateLimit) -> DelaySource:
    return _DELAY_SOURCES[limit.asked.index(limit.delay)]


class StatusFigures:
    def __init__(self, frontier: Frontier) -> None:
        self._frontier = frontier
        self._done = {crawl_id: counts.done for crawl_id, counts in frontier.counts.items()}  # At the last checkpoint.

    def annotator(self, now: float) -> Callable[[CrawlCounts], None]:
        """Returns the function that fills the figures in, for the checkpoint that is about to be taken."""
        if len(self._done) > len(self._frontier.counts):
            self._done = {crawl_id: done for crawl_id, done in self._done.items() if crawl_id in self._frontier.counts}
        return partial(self._annotate, self._frontier.changed_hosts, now)

    def _annotate(self, changed_hosts: frozenset[str], now: float, counts: CrawlCounts) -> None:
        crawl_id, done, seconds = counts.crawl_id, counts.done, now - counts.at
        if crawl_id in self._done and seconds > 0:
            weight = 1 - math.exp(-seconds / RATE_SECONDS)
            counts.rate = round(counts.rate + weight * ((done - self._done[crawl_id]) / seconds - counts.rate), 3)
        self._done[crawl_id], counts.at = done, now
        counts.backlog = self._longest_queues(crawl_id, changed_hosts.union(each.host for each in counts.backlog))

    def _longest_queues(self, crawl_id: str, names: frozenset[str]) -> list[HostBacklog]:
        queues = ((self._frontier.host(name).queues.get(crawl_id), name) for name in names)
        longest = sorted(((queue.open, name) for queue, name in queues if queue and queue.open), reverse=True)
        return [self._backlog(crawl_id, name) for _, name in longest[:MAX_BACKLOG_HOSTS]]

    def _backlog(self, crawl_id: str, name: str) -> HostBacklog:
        host, crawls = self._frontier.host(name), self._frontier.crawls
        queue = host.queues[crawl_id]
        limit = rate_limit(crawls, name, host, runnable_crawls(crawls, host) or [crawl_id])
        waits = host.held_until, host.operator_hold, queue.retry_at
        return HostBacklog(name, queue.open, queue.queued, limit.delay, delay_source(limit), limit.connections, *waits)
