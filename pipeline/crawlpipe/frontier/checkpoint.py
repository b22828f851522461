"""Gathers what has changed since the last checkpoint."""

import math

from crawlpipe.frontier.politeness import pace_of, running_lanes
from crawlpipe.frontier.records import Host
from crawlpipe.frontier.state import Ledger, serves_all
from crawlpipe.model.progress import RATE_SECONDS, Backlog, Tally, decode_progress

MAX_BACKLOG_HOSTS = 5

Changes = dict[tuple[str, str], bytes | None]


def gather_changes(ledger: Ledger, partition: int, now: float) -> Changes:
    """The records that one transaction must write, by topic and key. The position is among them."""
    store, position = ledger.store, ledger.position
    for lane in ledger.changed_lanes | _lanes_on_changed_hosts(ledger):
        key = f"{partition} tally {lane}"
        if tally := ledger.tallies.get(lane):
            _measure_rate(tally, store.record("progress", key), now)
            tally.backlog = _backlog(ledger, tally)
        store.put_record("progress", key, tally)
    for name in ledger.changed_hosts:
        store.put_record("hosts", name, _tidied(ledger, name))
    for name in ledger.unplanned:  # The schedule is committed with the rest, and must miss no host that has work.
        store.schedule(name, now, 0.0, now)
    position.serial, position.at = position.serial + 1, now
    store.put_record("progress", f"{partition} position", position)
    ledger.hosts, ledger.changed_hosts, ledger.changed_lanes = {}, set(), set()
    return store.drain_changes()


def _lanes_on_changed_hosts(ledger: Ledger) -> set[str]:
    hosts = map(ledger.host, ledger.changed_hosts)
    return {name for host in hosts for name, lane in host.lanes.items() if lane.open and not serves_all(name)}


def _tidied(ledger: Ledger, name: str) -> Host:
    """A lane with no open order is kept only for its share of a budget."""
    host = ledger.host(name)
    host.lanes = {
        key: lane for key, lane in host.lanes.items() if lane.open or (lane.spent and not ledger.forgotten(key))
    }
    delay = pace_of(ledger, name, host, running_lanes(ledger, host)).delay
    host.next_allowed = max(host.last_ended and host.last_ended + delay, host.held_until, host.operator_hold)
    return host


def _measure_rate(tally: Tally, stored: bytes | None, now: float) -> None:
    before = decode_progress(stored) if stored else None
    if isinstance(before, Tally) and now > before.at:
        seconds = now - before.at
        weight = 1 - math.exp(-seconds / RATE_SECONDS)
        tally.rate = round(before.rate + weight * ((tally.done - before.done) / seconds - before.rate), 3)
    tally.at = now


def _backlog(ledger: Ledger, tally: Tally) -> list[Backlog]:
    """The longest queues, among the hosts that were named last time and those that have changed."""
    lane = tally.lane
    names = ledger.changed_hosts.union(backlog.host for backlog in tally.backlog)
    counts = [(counted.open, name) for name in names if (counted := ledger.host(name).lanes.get(lane)) and counted.open]
    return [_describe(ledger, name, lane) for _, name in sorted(counts, reverse=True)[:MAX_BACKLOG_HOSTS]]


def _describe(ledger: Ledger, name: str, lane: str) -> Backlog:
    host = ledger.host(name)
    counted = host.lanes[lane]
    pace = pace_of(ledger, name, host, running_lanes(ledger, host) or [lane])
    return Backlog(name, counted.open, counted.queued, *pace, host.held_until, host.operator_hold, counted.retry_at)
