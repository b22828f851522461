"""Finds the hosts of one partition that a crawl will need the most time for."""

import heapq
from collections.abc import Collection, Mapping
from itertools import islice

from msgspec.structs import replace

from crawlpipe.frontier.frontier import Frontier
from crawlpipe.frontier.host_queues import HostQueues
from crawlpipe.frontier.politeness import RateLimit
from crawlpipe.frontier.records import HostQueue, HostState
from crawlpipe.model.crawls import crawl_name_of
from crawlpipe.model.host_backlog import DelaySource, HostBacklog, HostTimes, OtherCrawls
from crawlpipe.model.partition_time import shifted
from crawlpipe.model.progress import CrawlCounts

MAX_BACKLOG_HOSTS = 5
SAMPLED_CRAWLS = 16  # Of the others on a host.
_DELAY_SOURCES: tuple[DelaySource, ...] = ("crawl", "robots.txt", "operator", "setbacks")  # As in `Delays`.


def delay_source(limit: RateLimit) -> DelaySource:
    return _DELAY_SOURCES[limit.asked.index(limit.delay)]


def slowest_hosts(
    frontier: Frontier, counts: CrawlCounts, changed: Collection[str], measured: Mapping[str, HostTimes], now: float
) -> list[HostBacklog]:
    """Ranks the hosts that were listed and those that have changed. Others are looked up only to fill the list."""
    listed = {each.host: each.times for each in counts.backlog}

    def backlogs(names: Collection[str]) -> list[HostBacklog]:
        found = (_backlog(frontier, counts.crawl_id, name, measured.get(name) or listed.get(name)) for name in names)
        return list(filter(None, found))

    hosts = backlogs(known := {*changed, *listed})
    if len(hosts) < MAX_BACKLOG_HOSTS and sum(each.open for each in hosts) < counts.open:
        hosts += backlogs({*frontier.hosts_with_orders(counts.crawl_id, len(known) + MAX_BACKLOG_HOSTS)} - known)
    return heapq.nlargest(MAX_BACKLOG_HOSTS, hosts, key=lambda each: _rank(each, now))


def _rank(backlog: HostBacklog, now: float) -> tuple[bool, float, int, str]:
    return bool(backlog.down_since), backlog.seconds_left(now), backlog.open, backlog.host


def _backlog(frontier: Frontier, crawl_id: str, name: str, times: HostTimes | None) -> HostBacklog | None:
    host, queues = frontier.host(name), frontier.queues(name)
    if not ((queue := queues.by_crawl.get(crawl_id)) and queue.open):
        return None
    limit = queues.rate_limit(host, [crawl_id])
    outages = [outage for origin, outage in host.outages.items() if outage.since and origin in queue.served]
    until = host.held_until, host.operator_hold, queue.retry_at, min((each.since for each in outages), default=0.0)
    held_until, operator_hold, retry_at, down_since = (shifted(at, -frontier.clock_offset) for at in until)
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
        held_by=host.held_by,
        awaits_robots=queue.is_waiting,
        awaits_login=_awaits_login(queue, crawl_id, times),
        times=times,
        others=_other_crawls(host, queues, crawl_id, limit),
        allowed=int(max(0, allowed)) if (allowed := frontier.pages_allowed(crawl_id, name)) < queue.open else None,
    )


def _awaits_login(queue: HostQueue, crawl_id: str, times: HostTimes | None) -> bool:
    """A session is stored only once the first step of its first login has ended."""
    if logins := [each.login for each in queue.sessions.values() if each.login]:
        return any(not (login.active or login.failure) for login in logins)
    return times is not None and times.login == crawl_id


def _other_crawls(host: HostState, queues: HostQueues, crawl_id: str, limit: RateLimit) -> OtherCrawls | None:
    """Crawls alternate, so each of the others has a turn for each of this one's, as long as it has orders."""
    strict = queues.stricter_than(crawl_id, host) if delay_source(limit) == "crawl" else None
    own, taking_turns = queues.by_crawl[crawl_id].queued, queues.taking_turns
    sample = list(islice((each for each in taking_turns if each != crawl_id), SAMPLED_CRAWLS))
    if not (other := strict or next(iter(sample), None)):
        return None
    count = len(taking_turns) - (crawl_id in taking_turns)
    turns = sum(min(own, queues.by_crawl[each].queued) for each in sample) * count // max(1, len(sample))
    others = OtherCrawls(crawl_name_of(other), max(1, count), turns)
    if strict is None:
        return others
    rounds = queues.by_crawl[strict].queued if strict in queues.by_crawl else 0
    own_delay = max(limit.asked._replace(crawls=queues.pace_of(crawl_id).delay))
    return replace(others, strict_turns=max(1, rounds * (count + 1)), own_delay=own_delay)
