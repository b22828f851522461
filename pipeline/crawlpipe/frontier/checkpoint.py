"""Gathers the records that have changed since the last checkpoint."""

from collections.abc import Callable

from crawlpipe.frontier.politeness import rate_limit, runnable_crawls
from crawlpipe.frontier.records import HostState
from crawlpipe.frontier.state import FrontierState
from crawlpipe.frontier.store import Changes
from crawlpipe.model.crawls import is_forgotten, is_shared
from crawlpipe.model.progress import CrawlCounts, position_key


def gather_changes(
    state: FrontierState, partition: int, now: float, annotate: Callable[[CrawlCounts], None]
) -> Changes:
    """Returns the records that one transaction must write, the position among them."""
    store, position = state.store, state.position
    for crawl_id in state.changed_crawls | _crawls_on_changed_hosts(state):
        if counts := state.counts.get(crawl_id):
            annotate(counts)
        store.put_record("progress", f"{partition} tally {crawl_id}", counts)
    for name in state.changed_hosts:
        store.put_record("hosts", name, _host_record(state, name))
    for name in state.hosts_to_schedule:  # The schedule is committed too, and must miss no host that has work.
        store.schedule(name, now, 0.0, now)
    position.serial, position.at = position.serial + 1, now
    store.put_record("progress", position_key(partition), position)
    state.hosts, state.changed_hosts, state.changed_crawls = {}, set(), set()
    return store.drain_changes()


def _crawls_on_changed_hosts(state: FrontierState) -> set[str]:
    queues = (each for name in state.changed_hosts for each in state.host(name).queues.items())
    return {crawl_id for crawl_id, queue in queues if queue.open and not is_shared(crawl_id)}


def _host_record(state: FrontierState, name: str) -> HostState:
    """Returns the host as it is stored. An empty queue is kept only for what it has spent of a budget."""
    host, crawls = state.host(name), state.crawls
    host.queues = {
        key: queue
        for key, queue in host.queues.items()
        if queue.open or (queue.spent and not is_forgotten(crawls, key))
    }
    delay = rate_limit(crawls, name, host, runnable_crawls(crawls, host)).delay
    host.next_allowed = max(host.last_ended and host.last_ended + delay, host.held_until, host.operator_hold)
    return host
