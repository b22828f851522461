"""Deletes what belongs to no crawl once it is long unused: hosts, their robots.txt, and the orders that fetched it."""

from crawlpipe.frontier import lists
from crawlpipe.frontier.records import HostState, QueueRecord, decode_host_record
from crawlpipe.frontier.state import FrontierState
from crawlpipe.frontier.store import IDLE_HOST_SECONDS

SHARED_ORDER_SECONDS = 86_400.0  # A copy of the order that comes even later only fetches robots.txt once more.


def delete_expired(state: FrontierState, now: float, limit: int) -> bool:
    """Deletes up to `limit` records of each kind. Returns whether there may be more."""
    entries = state.store.first(lists.EXPIRING, limit, up_to=now - SHARED_ORDER_SECONDS)
    for key, entry in entries:
        state.save(key, entry, None)
    records = state.store.expired(now, limit)
    for key, value in records:
        record = decode_host_record(key, value)
        assert not isinstance(record, QueueRecord)
        host = key if isinstance(record, HostState) else record.host
        if state.queues(host).by_crawl or host in state.changed_hosts:
            state.store.postpone_expiry(key, now + IDLE_HOST_SECONDS)
        elif isinstance(record, HostState):
            state.store.put_record("hosts", key, None)
            del state.hosts[key]
        else:
            state.prerequisites.delete(key)
    return limit in (len(entries), len(records))
