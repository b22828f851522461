"""Computes a crawl's totals, rate, time left and slowest hosts, for `status` and the progress display."""

import math
from dataclasses import dataclass, field, replace

from crawlpipe.agents.passes import next_pass_at
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.display_text import format_duration, plural
from crawlpipe.model.messages import rfc3339
from crawlpipe.model.partition_time import UNTIL_CLEARED
from crawlpipe.model.progress import HostBacklog
from crawlpipe.monitoring.crawl_waits import awaited_by_fetch, awaited_stage

MAX_HOSTS = 5

DELAY_SOURCES = {
    "crawl": "the crawl's delay of {}",
    "robots.txt": "a Crawl-delay of {} in robots.txt",
    "operator": "an operator's delay of {}",
    "setbacks": "a delay of {} after repeated failures",
}


@dataclass(frozen=True)
class SlowHost:
    host: str
    open: int
    why: str
    seconds_left: float | None  # The least that politeness allows for what is queued. None if held until cleared.


@dataclass(frozen=True)
class CrawlStatus:
    name: str
    state: str  # running, finished, paused or cancelled.
    done: int
    open: int
    rate: float
    seconds_left: float | None
    totals: dict[str, dict[str, int]]
    retries: dict[str, dict[str, int]]
    dropped: dict[str, int]
    hosts: list[SlowHost]
    cuts: dict[str, int] = field(default_factory=dict)  # Pages that a limit cut short, by setting.
    waiting_for: str | None = None  # What keeps the crawl itself from running, on any partition, or from finishing.
    refreshes: int = 0  # Passes after the first. All counts are the latest pass's.
    next_refresh_at: str | None = None  # By `refresh.every`.
    documents: dict[str, int] | None = None  # What the latest pass has done to them so far.
    shells: int = 0  # Pages that look empty without their scripts, while rendering is off.
    partly_rendered: int = 0  # Successful pages that have missed a request for data, or one to their own host.


def crawl_status(pipeline: Pipeline, crawl: Crawl, now: float) -> CrawlStatus:
    summary = pipeline.progress.summary(crawl.id)
    state = crawl.state if crawl.state in ("paused", "cancelled") else "running"
    waiting_for = awaited_by_fetch(summary, crawl, now) if state == "running" else None
    hosts = sorted((_slow_host(each, now, crawl) for each in summary.backlog), key=_time_needed, reverse=True)
    if waiting_for:
        hosts = [SlowHost(each.host, each.open, waiting_for, None) for each in hosts]
    rate = summary.rate(now) if summary.open else 0.0
    left = max([summary.open / rate, *map(_time_needed, hosts)]) if rate > 0.01 and state == "running" else math.inf
    return CrawlStatus(
        crawl.name,
        "finished" if state != "cancelled" and pipeline.is_finished(crawl) else state,
        summary.done,
        summary.open,
        round(rate, 2),
        round(left, 1) if left < math.inf else None,
        summary.totals,
        summary.retries,
        summary.dropped,
        hosts[:MAX_HOSTS],
        summary.cuts,
        waiting_for,
        summary.pass_number,
        rfc3339(due) if (due := next_pass_at(pipeline, crawl)) else None,
        pipeline.document_figures(crawl),
        summary.shells,
        summary.partly_rendered,
    )


def without_stage(status: CrawlStatus, feature: str | None) -> CrawlStatus:
    """Returns the status of a crawl that asks for this feature, whose stage no worker runs."""
    if feature is None or status.state != "running" or status.waiting_for:
        return status
    return replace(status, waiting_for=awaited_stage(feature), seconds_left=None)


def _slow_host(backlog: HostBacklog, now: float, crawl: Crawl) -> SlowHost:
    wait = max(0.0, backlog.held_until - now, backlog.operator_hold - now)
    left = max(wait + backlog.queued * backlog.delay, backlog.retry_at - now)
    prerequisites = f"{'the render stage, ' * crawl.settings.render.enabled}robots.txt or another prerequisite"
    until_cleared = backlog.operator_hold >= UNTIL_CLEARED
    return SlowHost(
        backlog.host, backlog.open, _waiting_for(backlog, now, prerequisites), None if until_cleared else round(left, 1)
    )


def _time_needed(host: SlowHost) -> float:
    return math.inf if host.seconds_left is None else host.seconds_left


def _waiting_for(backlog: HostBacklog, now: float, prerequisites: str) -> str:
    if backlog.operator_hold >= UNTIL_CLEARED:
        return "an operator's hold, until it is cleared"
    if backlog.operator_hold > now:
        return f"an operator's hold that ends in {format_duration(backlog.operator_hold - now)}"
    if backlog.offline:
        return "the worker's own network, which seems to be down"
    if backlog.down_since:
        return f"the server, which has been down for {format_duration(max(1, round(now - backlog.down_since)))}"
    if backlog.held_until > now:
        return f"a hold that ends in {format_duration(backlog.held_until - now)}"
    if not backlog.queued:
        later = backlog.retry_at > now
        due = f"tries that are due within {format_duration(backlog.retry_at - now)}"
        return due if later else prerequisites
    if backlog.delay:
        return DELAY_SOURCES[backlog.delay_source].format(format_duration(backlog.delay))
    return f"the server, on {plural(backlog.connections, 'connection')}"
