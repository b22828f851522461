"""Gathers the records that have changed since the last checkpoint."""

from collections import defaultdict
from collections.abc import Callable, Collection

from crawlpipe.frontier.records import HostState, QueueRecord, queue_key
from crawlpipe.frontier.state import FrontierState
from crawlpipe.frontier.store import Changes
from crawlpipe.model.crawls import is_forgotten, is_shared
from crawlpipe.model.progress import CrawlCounts, position_key

MANY_QUEUES = 16  # A host with more stays in memory, since reading it again would cost more than a page.

Annotate = Callable[[CrawlCounts, Collection[str]], None]  # Gets a crawl's counts, and its hosts that have changed.


def gather_changes(state: FrontierState, partition: int, now: float, annotate: Annotate) -> Changes:
    """Returns the records that one transaction must write, the position among them."""
    store, position = state.store, state.position
    hosts_by_crawl = _changed_hosts_by_crawl(state)
    for crawl_id in state.changed_crawls | hosts_by_crawl.keys():
        if counts := state.counts.get(crawl_id):
            annotate(counts, hosts_by_crawl[crawl_id])
        if counts or crawl_id in state.changed_crawls:
            store.put_record("progress", f"{partition} tally {crawl_id}", counts)
    for name in state.changed_hosts:
        store.put_record("hosts", name, _host_record(state, name))
    for name, crawl_id in state.changed_queues:
        store.put_record("hosts", queue_key(name, crawl_id), _queue_record(state, name, crawl_id))
    for name in state.hosts_to_schedule:  # The schedule is committed too, and must miss no host that has work.
        store.schedule(name, now, 0.0, now)
    position.serial, position.at = position.serial + 1, now - position.clock_offset
    position.bulk_updates = list(state.bulk_updates)
    store.put_record("progress", position_key(partition), position)
    state.hosts = {name: each for name, each in state.hosts.items() if len(each[1].by_crawl) > MANY_QUEUES}
    state.changed_hosts, state.changed_queues, state.changed_crawls = set(), set(), set()
    return store.drain_changes()


def _changed_hosts_by_crawl(state: FrontierState) -> defaultdict[str, set[str]]:
    """Returns the hosts on which a crawl's queue has changed, or what it waits for."""
    hosts: defaultdict[str, set[str]] = defaultdict(set)
    for name, crawl_id in state.changed_queues:
        if not is_shared(crawl_id):
            hosts[crawl_id].add(name)
    for name in state.changed_hosts:
        queues = state.queues(name).by_crawl
        if len(queues) <= MANY_QUEUES or _waits(state.host(name)) != _waits(state.store.host(name)):
            for crawl_id in (each for each, queue in queues.items() if queue.open and not is_shared(each)):
                hosts[crawl_id].add(name)
    return hosts


def _waits(host: HostState) -> object:
    return host.held_until, host.operator_hold, host.operator_delay, host.asked_delay, list(host.outages)


def _host_record(state: FrontierState, name: str) -> HostState:
    host = state.host(name)
    delay = state.queues(name).rate_limit(host).delay
    host.next_allowed = max(host.last_ended and host.last_ended + delay, host.held_until, host.operator_hold)
    return host


def _queue_record(state: FrontierState, name: str, crawl_id: str) -> QueueRecord | None:
    """Returns the queue as it is stored. An empty one leaves memory, and is kept only for what it has spent or seen."""
    queues = state.queues(name).by_crawl
    if not (queue := queues[crawl_id]).open:
        del queues[crawl_id]
        queue.awaits = []
        if not (queue.spent or queue.served or queue.sessions) or is_forgotten(state.crawls, crawl_id):
            return None
    return QueueRecord(name, crawl_id, queue)
