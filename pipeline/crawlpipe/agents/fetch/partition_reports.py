"""Builds the report that goes with each of a partition's checkpoints, and says when the next is due.

While it has work, a partition reports even if nothing has changed. So its silence shows that the worker is at fault.
"""

import math
from itertools import islice

import msgspec

from crawlpipe.agents.fetch.lease import Lease
from crawlpipe.agents.fetch.resources import FetchResources
from crawlpipe.agents.fetch.turn_times import TurnTimes
from crawlpipe.frontier.frontier import Frontier
from crawlpipe.kafka.cluster import worker_name
from crawlpipe.model.crawls import crawl_name_of
from crawlpipe.model.partition_report import PartitionReport, RestrictedHost, Shortage, SlowTurn, report_key
from crawlpipe.model.partition_time import shifted

REPORT_SECONDS = 2.0
SLOW_SECONDS = 1.5  # A wait is reported once it has lasted this long.
MAX_SLOW_TURNS = 100
MAX_RESTRICTED_HOSTS = 20
MAX_CRAWLS_OF_HOST = 8


class PartitionReports:
    def __init__(
        self, frontier: Frontier, times: TurnTimes, resources: FetchResources, lease: Lease, now: float
    ) -> None:
        self._frontier, self._times, self._resources, self._lease = frontier, times, resources, lease
        self._opened, self._short_since, self._worker = now, math.inf, worker_name()
        self.due = now + REPORT_SECONDS if frontier.counts else math.inf  # The last owner's is out of date.

    def take(self, now: float, has_started: bool, behind_seconds: float, is_last: bool) -> dict[tuple[str, str], bytes]:
        """Returns the report, by topic and key. Call it after the turns that are due have been started."""
        frontier, batcher = self._frontier, self._resources.batcher
        is_busy = self._times.any_open or not has_started
        self.due = (now if is_busy else max(now, frontier.next_wake(room=1))) + REPORT_SECONDS
        shortage, shortage_seconds = self._shortage(now) if has_started else (None, 0.0)
        restricted, more = self._restricted(now)
        report = PartitionReport(
            self._time_of_day(now),
            "" if is_last else self._worker,
            self._time_of_day(self.due) if self.due < math.inf else 0.0,
            self._slow_turns(now),
            round(batcher.write_seconds, 3),
            self._if_slow(now - batcher.stalled_seconds, now),
            round(behind_seconds, 3),
            0.0 if has_started else self._if_slow(self._opened, now),
            shortage,
            round(shortage_seconds, 3),
            restricted,
            more,
        )
        return {("progress", report_key(frontier.partition)): msgspec.json.encode(report)}

    def _time_of_day(self, time: float) -> float:
        return round(shifted(time, -self._frontier.clock_offset), 3)

    def _if_slow(self, since: float, now: float) -> float:
        return self._time_of_day(since) if now - since >= SLOW_SECONDS else 0.0

    def _slow_turns(self, now: float) -> dict[str, SlowTurn]:
        """Returns those on the hosts that a crawl's counts list."""
        if not (stuck := self._times.stuck_since(now - SLOW_SECONDS)):
            return {}
        listed = {each.host for counts in self._frontier.counts.values() for each in counts.backlog}
        hosts = islice((host for host in stuck if host in listed), MAX_SLOW_TURNS)
        return {host: SlowTurn(stuck[host].phase, self._time_of_day(stuck[host].since)) for host in hosts}

    def _shortage(self, now: float) -> tuple[Shortage | None, float]:
        """Returns why a host that is due has no turn, and for how long at least."""
        if (due := self._frontier.ready_since()) is None:
            self._short_since = math.inf
            return None, 0.0
        self._short_since, resources = min(self._short_since, now), self._resources
        seconds = now - max(due, self._short_since)
        if not self._lease.valid:
            return "lease", seconds
        return "kafka" if resources.batcher.full else "verdicts" if resources.room > 0 else "requests", seconds

    def _restricted(self, now: float) -> tuple[list[RestrictedHost], int]:
        states, count = self._frontier.restricted_hosts(now, MAX_RESTRICTED_HOSTS)
        hosts = [
            RestrictedHost(
                name,
                list(dict.fromkeys(map(crawl_name_of, self._frontier.crawls_with_orders(name, MAX_CRAWLS_OF_HOST)))),
                host.blocked,
                host.operator_delay,
                self._time_of_day(host.operator_hold),
                self._time_of_day(host.held_until),
                host.held_by,
            )
            for name, host in states.items()
        ]
        return hosts, count - len(hosts)
