"""The frontier's state. Every change of an order's state goes through `save`, so that the counts cannot drift."""

import math
from collections.abc import Callable, Iterable

import msgspec
from msgspec.structs import replace

from crawlpipe.frontier import lists
from crawlpipe.frontier.host_queues import HostQueues
from crawlpipe.frontier.prerequisites import Prerequisites
from crawlpipe.frontier.records import (
    Entry,
    HostQueue,
    HostState,
    KeyedEntry,
    OrderState,
    meta_prefix,
    url_key,
    with_meta,
)
from crawlpipe.frontier.store import Store
from crawlpipe.model.crawls import Crawl, crawl_name_of, crawl_named, is_shared
from crawlpipe.model.orders import Order, Role, derive_id
from crawlpipe.model.progress import BulkUpdate, BulkUpdateKind, CrawlCounts, FrontierPosition
from crawlpipe.model.seen_keys import format_1_seen_key, seen_key

# Ranks that no priority can reach.
PREREQUISITE_RANK = -2e18
HEAD_RANK = -1e18
DEMOTION_RANK = 1e13
MAX_COPIED_META_BYTES = 64  # A larger `meta` is stored once, and not with each order that descends from its seed.
MAX_COUNTED_ORIGINS = 8  # Of a queue.

CountsElsewhere = Callable[[str], Iterable[CrawlCounts]]  # Returns the other partitions' counts for a crawl id.


def rank_of(order: Order, demotions: int = 0) -> float:
    return PREREQUISITE_RANK if order.role is Role.PREREQUISITE else demotions * DEMOTION_RANK - order.priority


class FrontierState:
    """The `change_` methods return an object to be changed, and mark it for the next checkpoint."""

    def __init__(self, store: Store, now: float) -> None:
        self.store, self.prerequisites = store, Prerequisites(store)
        self.elsewhere: CountsElsewhere = lambda _: ()  # Until the frontier is started.
        self.position = store.position() or FrontierPosition(created_at=now)
        self.bulk_updates = dict.fromkeys(self.position.bulk_updates)  # An ordered set.
        self.counts = {record.crawl_id: record for record in store.progress() if isinstance(record, CrawlCounts)}
        self.crawls: dict[str, Crawl] = {}
        self.hosts: dict[str, tuple[HostState, HostQueues]] = {}  # Those read lately, and those with many crawls.
        self.changed_hosts: set[str] = set()
        self.changed_queues: set[tuple[str, str]] = set()  # Hosts and crawl ids.
        self.changed_crawls: set[str] = set()
        self.just_changed_crawls: set[str] = set()  # The frontier empties it when it has looked at them.
        self.hosts_to_schedule: set[str] = set()  # Their place in the schedule may be out of date.
        self.next_due = 0.0  # No `later` order is due before this.
        self.now = now  # As of the frontier's last call for turns.

    def crawl(self, crawl_id: str) -> Crawl:
        return crawl_named(self.crawls, crawl_name_of(crawl_id))

    def pass_number(self, crawl_id: str) -> int:
        return self.crawl(crawl_id).latest_pass.number

    def first_key(self, order: Order, url: str | None = None) -> str:
        """Returns the key of the first order, in this order's crawl, for its URL or for the one given."""
        crawl_id, scope, url = order.crawl_id, self.crawl(order.crawl).settings.scope, url or order.url
        key = url_key(crawl_id, seen_key(url, scope, order.request_digest))
        if order.request_digest or "%" not in url:
            return key
        if (old := url_key(crawl_id, format_1_seen_key(url, scope))) != key and self.store.entry(old):
            return old
        return key

    def host(self, name: str) -> HostState:
        return (self.hosts.get(name) or self._read_host(name))[0]

    def queues(self, name: str) -> HostQueues:
        return (self.hosts.get(name) or self._read_host(name))[1]

    def _read_host(self, name: str) -> tuple[HostState, HostQueues]:
        host = self.store.host(name)
        queues, host.format_1_queues = host.format_1_queues, {}
        if queues:
            self.changed_hosts.add(name)
            self.changed_queues.update((name, crawl_id) for crawl_id in queues)
        self.hosts[name] = host, HostQueues(name, self.crawls, queues or self.store.open_queues(name))
        return self.hosts[name]

    def queue(self, order: Order) -> HostQueue:
        queues, crawl_id = self.queues(order.host).by_crawl, order.crawl_id
        if (queue := queues.get(crawl_id)) is None:
            queue = queues[crawl_id] = self.store.queue(order.host, crawl_id)
            self.changed_queues.add((order.host, crawl_id))  # So that the checkpoint drops it from memory again.
        return queue

    def change_host(self, name: str) -> HostState:
        self.changed_hosts.add(name)
        self.hosts_to_schedule.add(name)
        return self.host(name)

    def change_counts(self, crawl_id: str) -> CrawlCounts:
        if is_shared(crawl_id):  # Shared orders count for no crawl.
            return CrawlCounts(crawl_id)
        self.changed_crawls.add(crawl_id)
        self.just_changed_crawls.add(crawl_id)
        if crawl_id not in self.counts:
            self.counts[crawl_id] = CrawlCounts(crawl_id, pass_number=self.pass_number(crawl_id))
        return self.counts[crawl_id]

    def change_queue(self, order: Order) -> HostQueue:
        self.changed_queues.add((order.host, order.crawl_id))
        self.hosts_to_schedule.add(order.host)
        return self.queue(order)

    def without_meta(self, order: Order) -> tuple[Order, str | None]:
        """Stores a large `meta` by itself. Returns the order without it, and its key. A seed keeps its own."""
        if order.lineage.meta is None or order.role is Role.SEED:
            return order, None
        if len(meta := msgspec.json.encode(order.lineage.meta)) <= MAX_COPIED_META_BYTES:
            return order, None
        key = meta_prefix(order.crawl_id) + derive_id(meta.decode())
        if self.store.record("frontier", key) is None:
            self.store.put_record("frontier", key, msgspec.Raw(meta))
        return replace(order, lineage=replace(order.lineage, meta=None)), key

    def order_of(self, entry: Entry) -> Order:
        """Returns the entry's order, with its `meta`."""
        return with_meta(entry, self.store.record("frontier", entry.meta_key)) if entry.meta_key else entry.order

    def add(self, key: str, new: Entry, old: Entry | None = None) -> Entry:
        """Queues a new order, unless it must wait for another or for its time."""
        order = new.order
        self.position.arrivals += 1
        counts = self.change_counts(order.crawl_id)
        counts.admitted, counts.repeats = counts.admitted + 1, counts.repeats or order.repeat is not None
        if new.awaits:
            state, rank = OrderState.PARKED, 0.0
        elif order.not_before and not self.will_be_skipped(order):
            state, rank = OrderState.LATER, order.not_before
        else:
            state, rank = OrderState.QUEUED, rank_of(order)
        linked_in = new.linked_in if old else counts.pass_number
        entry = replace(new, state=state, arrival=self.position.arrivals, rank=rank, linked_in=linked_in)
        self.save(key, old, entry)
        return entry

    def is_cancelled(self, order: Order) -> bool:
        return not order.shared and self.crawl(order.crawl).state == "cancelled"

    def will_be_skipped(self, order: Order) -> bool:
        """Whether the order will make no request, and so has nothing to wait for."""
        return self.is_cancelled(order) or self.host(order.host).blocked

    def save(self, key: str, old: Entry | None, new: Entry | None) -> None:
        self.store.put(key, new)
        opened = None
        for entry, step in ((old, -1), (new, 1)):
            if entry and entry.state is not OrderState.DONE:
                self._count_open(opened := entry, step)
            elif entry and (entry.cuts or entry.shortened):
                self._count_cuts(entry, step)
        if opened:
            self.queues(opened.order.host).update(opened.order.crawl_id)

    def _count_open(self, entry: Entry, step: int) -> None:
        counts, queue = self.change_counts(entry.order.crawl_id), self.change_queue(entry.order)
        queue.open += step
        if entry.state is OrderState.QUEUED:
            counts.queued += step
            queue.queued += step
            origin = entry.order.origin
            if origin in queue.origins or len(queue.origins) < MAX_COUNTED_ORIGINS:
                _add(queue.origins, origin, step)
        elif entry.state is OrderState.PARKED:
            counts.parked += step
        else:
            counts.later += step
            queue.retry_at = max(queue.retry_at, entry.rank)
            self.next_due = min(self.next_due, entry.rank)

    def _count_cuts(self, entry: Entry, step: int) -> None:
        counts = self.change_counts(entry.order.crawl_id)
        counts.shortened += step * entry.shortened
        for setting in entry.cuts:
            _add(counts.cuts, setting, step)

    def requeue(self, waiting: KeyedEntry) -> None:
        key, entry = waiting
        rank = rank_of(entry.order, entry.demotions)
        self.save(key, entry, replace(entry, state=OrderState.QUEUED, rank=rank, awaits=None))

    def release(self, awaited: str) -> None:
        """Requeues the orders that are parked on that name. One is the usual case; more become a bulk update."""
        waiters = self.store.first(lists.parked(awaited), 2)
        for waiter in waiters:
            self.requeue(waiter)
        if len(waiters) > 1:
            self.add_bulk_update(BulkUpdateKind.RELEASE, awaited)

    def add_bulk_update(self, kind: BulkUpdateKind, subject: str) -> None:
        self.bulk_updates[BulkUpdate(kind, subject)] = None

    def requeue_due(self, now: float, limit: int) -> None:
        if now < self.next_due:
            return
        for due in self.store.first(lists.LATER, limit, up_to=now):
            self.requeue(due)
        self.next_due = min((entry.rank for _, entry in self.store.first(lists.LATER)), default=math.inf)


def _add(counts: dict[str, int], key: str, step: int) -> None:
    """Changes a count, and keeps only those above zero."""
    if (count := counts.get(key, 0) + step) > 0:
        counts[key] = count
    else:
        counts.pop(key, None)
