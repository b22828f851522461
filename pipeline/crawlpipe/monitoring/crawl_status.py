"""Computes a crawl's totals, rate, time left and slowest hosts, for `status`, the progress display and the page."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from crawlpipe.agents.passes import next_pass_at
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawl_summary import CrawlSummary
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.host_backlog import HostBacklog
from crawlpipe.model.messages import rfc3339
from crawlpipe.model.partition_report import PartitionReport
from crawlpipe.monitoring.agent_status import NOT_ASKED, Agents
from crawlpipe.monitoring.causes import Cause, CauseKind
from crawlpipe.monitoring.crawl_waits import awaited_agent, awaited_by_fetch
from crawlpipe.monitoring.host_causes import host_cause

STATES = ("running", "paused", "cancelled", "finished")  # In the order in which the status page lists them.
MAX_HOSTS = 5
MIN_RATE = 0.01  # Pages a second. A lower one gives no estimate.

_NO_REPORT = PartitionReport(0.0)


@dataclass(frozen=True)
class SlowHost:
    host: str
    open: int
    why: str
    seconds_left: float | None  # For what is queued, at the present pace. None if nobody can tell.
    cause: CauseKind
    agent: str | None = None  # If the cause is the pipeline.
    response_seconds: float | None = None


@dataclass(frozen=True)
class CrawlStatus:
    name: str
    state: str  # One of `STATES`.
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

    @property
    def awaits_pages(self) -> bool:
        """Whether it may run, but has no page yet, as when it has only settings."""
        return self.state == "running" and not (self.done or self.open)


def crawl_state(pipeline: Pipeline, crawl: Crawl) -> str:
    if crawl.state != "cancelled" and pipeline.is_finished(crawl):
        return "finished"
    return crawl.state if crawl.state in ("paused", "cancelled") else "running"


def crawl_status(
    pipeline: Pipeline, crawl: Crawl, now: float, agents: Agents = NOT_ASKED, max_hosts: int = MAX_HOSTS
) -> CrawlStatus:
    summary, state = pipeline.progress.summary(crawl.id), crawl_state(pipeline, crawl)
    lack = awaited_by_fetch(summary, crawl, now) if state == "running" else None
    waiting_for = lack
    if state == "running" and not lack:
        waiting_for = awaited_agent(summary, crawl, agents, pipeline.progress.reports, now)
    hosts = sorted(_slow_hosts(pipeline, crawl, lack, agents, now), key=slowness, reverse=True)
    rate = summary.rate(now) if summary.open else 0.0
    can_tell = state == "running" and summary.open and not waiting_for and math.inf not in map(_time_needed, hosts)
    left = max([_seconds_at_rate(pipeline, summary, rate, now), *map(_time_needed, hosts)]) if can_tell else math.inf
    if can_tell and len(hosts) != 1:
        left = min(left, _seconds_to_spend_budget(summary, crawl, rate))
    return CrawlStatus(
        crawl.name,
        state,
        summary.done,
        summary.open,
        round(rate, 2),
        round(left, 1) if left < math.inf else None,
        summary.totals,
        summary.retries,
        summary.dropped,
        hosts[:max_hosts],
        summary.cuts,
        waiting_for,
        summary.pass_number,
        rfc3339(due) if (due := next_pass_at(pipeline, crawl)) else None,
        pipeline.document_figures(crawl),
        summary.shells,
        summary.partly_rendered,
    )


def slowness(host: SlowHost) -> tuple[float, bool, int]:
    """Ranks a host. Among those with no end in sight, a fault of the pipeline goes first."""
    return _time_needed(host), host.cause == "pipeline", host.open


def _time_needed(host: SlowHost) -> float:
    return math.inf if host.seconds_left is None else host.seconds_left


def _slow_hosts(pipeline: Pipeline, crawl: Crawl, lack: str | None, agents: Agents, now: float) -> Iterator[SlowHost]:
    for partition, counts in pipeline.progress.counts.get(crawl.id, {}).items():
        report = pipeline.progress.reports.get(partition, _NO_REPORT)
        for backlog in counts.backlog:
            if lack:
                cause = Cause("pipeline", lack, "fetch", has_no_end=True)
            else:
                cause = host_cause(backlog, crawl, partition, report, agents, now)
            yield _slow_host(backlog, cause, now)


def _slow_host(backlog: HostBacklog, cause: Cause, now: float) -> SlowHost:
    left = None if cause.has_no_end else round(backlog.seconds_left(now) + cause.answer_seconds, 1)
    times = None if cause.kind in ("timeout", "outage", "network") else backlog.times
    response = round(max(times.response, cause.answer_seconds), 3) if times else None
    return SlowHost(backlog.host, backlog.open, cause.why, left, cause.kind, cause.agent, response)


def _seconds_at_rate(pipeline: Pipeline, summary: CrawlSummary, rate: float, now: float) -> float:
    """Returns the time for the orders that no listed host's pace accounts for. The rate of a slow host is too lumpy."""
    rest = summary.open
    for partition, counts in pipeline.progress.counts[summary.crawl_id].items():
        if not pipeline.progress.reports.get(partition, _NO_REPORT).shortage:
            rest -= sum(backlog.timed_orders(now) for backlog in counts.backlog)
    return 0.0 if rest <= 0 else rest / rate if rate > MIN_RATE else math.inf


def _seconds_to_spend_budget(summary: CrawlSummary, crawl: Crawl, rate: float) -> float:
    """Returns when all its hosts together will have spent `scope.max_pages`. A later pass's pages are paid for."""
    unspent = (crawl.settings.scope.max_pages or math.inf) - sum(counts.spent for counts in summary.counts)
    is_limited = unspent < summary.open and not summary.pass_number and rate > MIN_RATE
    return max(0, unspent) / rate if is_limited else math.inf
