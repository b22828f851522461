"""What the status page shows of the crawls. Every list is cut to a few rows, and says how many it leaves out."""

import heapq
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from operator import attrgetter
from typing import Any

from crawlpipe.inputs.config.load import flatten
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.display_text import format_duration
from crawlpipe.model.groups import Group
from crawlpipe.model.latest_results import MAX_PLACES, LatestResults, ResultPlace
from crawlpipe.model.messages import PartitionOffset
from crawlpipe.model.partition_report import RestrictedHost
from crawlpipe.monitoring.agent_status import Agents
from crawlpipe.monitoring.crawl_list import CrawlBrief, brief_of
from crawlpipe.monitoring.crawl_status import crawl_status, slowness
from crawlpipe.monitoring.host_causes import DELAY_SOURCES, asked_hold, operator_hold
from crawlpipe.monitoring.recent_results import RecentResult, RecentResults

MAX_CRAWLS = 20
MAX_HOSTS = 8
MAX_HOSTS_OF_CRAWL = 20
MAX_RESTRICTED = 20
MAX_FAILURES = 8
MAX_CRAWLS_RANKED = 100  # For the slowest hosts.


class PageData:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._results = pipeline, RecentResults(pipeline)

    async def of_all(self, briefs: Sequence[CrawlBrief], agents: Agents) -> dict[str, Any]:
        totals, failing = _totals(briefs), heapq.nlargest(MAX_FAILURES, briefs, key=attrgetter("failed_at"))
        places = _failures(each for brief in failing for each in self._latest(brief.crawl))
        failures = await self._read(Group.FAILURE, places, MAX_FAILURES)
        left_out = Counter(each.state if each.has_begun else "without pages" for each in briefs[MAX_CRAWLS:])
        return {
            "totals": totals,
            "more_crawls": left_out,
            **self._slowest_hosts(briefs, agents),
            **self._restricted_hosts(),
            "failures": failures,
            "more_failures": max(0, totals["failed"] - len(failures)),
        }

    async def of_crawl(self, crawl: Crawl, agents: Agents, reason: str | None) -> dict[str, Any]:
        """`reason` narrows the failures."""
        status = crawl_status(self._pipeline, crawl, time.time(), agents, MAX_HOSTS_OF_CRAWL)
        brief, summary = brief_of(self._pipeline, crawl), self._pipeline.progress.summary(crawl.id)
        latest = self._latest(crawl)
        pages = await self._read(Group.SUCCESSFUL, (place for each in latest for place in each.successful))
        retrying = await self._read(Group.RETRY_LATER, (place for each in latest for place in each.retrying.values()))
        failures = await self._read(Group.FAILURE, _failures(latest, reason), 2 * MAX_PLACES)
        failed = status.totals[Group.FAILURE].get(reason, 0) if reason else brief.failed
        return {
            "status": status,
            "settings": _shown_settings(crawl),
            "started_at": brief.started_at or None,
            "ended_at": brief.ended_at or None,
            "queued_elsewhere": max(0, status.open - sum(host.open for host in status.hosts)),
            "pages": pages,
            "more_pages": max(0, sum(status.totals[Group.SUCCESSFUL].values()) - len(pages)),
            "retrying": retrying,
            "more_retrying": max(0, summary.later - len(retrying)),
            "failures": failures,
            "more_failures": max(0, failed - len(failures)),
        }

    def _slowest_hosts(self, briefs: Sequence[CrawlBrief], agents: Agents) -> dict[str, Any]:
        running, now = [each for each in briefs if each.state == "running" and each.open], time.time()
        ranked = heapq.nlargest(MAX_CRAWLS_RANKED, running, key=attrgetter("seconds_needed"))
        statuses = (crawl_status(self._pipeline, each.crawl, now, agents, MAX_HOSTS) for each in ranked)
        hosts = ((host, status.name) for status in statuses for host in status.hosts)
        slowest = heapq.nlargest(MAX_HOSTS, hosts, key=lambda pair: slowness(pair[0]))
        return {
            "hosts": [{**asdict(host), "crawl": name} for host, name in slowest],
            "queued_elsewhere": sum(each.open for each in running) - sum(host.open for host, _ in slowest),
        }

    def _restricted_hosts(self) -> dict[str, Any]:
        rows, more, now = [], 0, time.time()
        for report in self._pipeline.progress.reports.values():
            found = [(host, why) for host in report.restricted if (why := "; ".join(_restrictions(host, now)))]
            rows += found
            more += report.more_restricted if len(found) == len(report.restricted) else 0  # The rest ended sooner.
        rows.sort(key=lambda row: (not row[0].blocked, -row[0].operator_hold, -row[0].operator_delay, row[0].host))
        shown = [{"host": host.host, "why": why, "crawls": host.crawls} for host, why in rows[:MAX_RESTRICTED]]
        return {"restricted": shown, "more_restricted": more + len(rows) - len(shown)}

    def _latest(self, crawl: Crawl) -> list[LatestResults]:
        return [counts.latest for counts in self._pipeline.progress.counts.get(crawl.id, {}).values()]

    async def _read(self, group: Group, places: Iterable[ResultPlace], count: int = MAX_PLACES) -> list[RecentResult]:
        newest = [PartitionOffset(place.partition, place.offset) for place in heapq.nlargest(count, places)]
        return await self._results.read(group.topic, newest)


def _totals(briefs: Sequence[CrawlBrief]) -> dict[str, Any]:
    return {
        **{name: sum(map(attrgetter(name), briefs)) for name in ("done", "open", "failed")},
        "crawls": len(briefs),
        "running": sum(each.state == "running" and each.open > 0 for each in briefs),
    }


def _failures(latest: Iterable[LatestResults], reason: str | None = None) -> Iterator[ResultPlace]:
    lists = (places for each in latest for name, places in each.failures.items() if reason in (None, name))
    return (place for places in lists for place in places)


def _restrictions(host: RestrictedHost, now: float) -> Iterator[str]:
    if host.blocked:
        yield "an operator's block, until it is cleared"
    yield from (hold.why for hold in (operator_hold(host, now), asked_hold(host, now)) if hold)
    if host.operator_delay:
        yield DELAY_SOURCES["operator"].format(format_duration(host.operator_delay))


def _shown_settings(crawl: Crawl) -> dict[str, Any]:
    """Hides the values of headers, which may be keys: the page has no login."""
    return {key: "***" if key.startswith("fetch.headers") else value for key, value in flatten(crawl.settings).items()}
