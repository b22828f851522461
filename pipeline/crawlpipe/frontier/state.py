"""The frontier's state. Every change of an order's state goes through `save`, so that the counts cannot drift."""

import math

from msgspec.structs import replace

from crawlpipe.frontier.prerequisites import Prerequisites
from crawlpipe.frontier.records import Entry, HostQueue, HostState, KeyedEntry, OrderState
from crawlpipe.frontier.store import LATER_LIST, Store, parked_list
from crawlpipe.model.crawls import Crawl, crawl_name_of, crawl_named, is_shared
from crawlpipe.model.orders import Order, Role
from crawlpipe.model.progress import BulkUpdate, BulkUpdateKind, CrawlCounts, FrontierPosition

# Ranks that no priority can reach.
PREREQUISITE_RANK = -2e18
HEAD_RANK = -1e18


def rank_of(order: Order) -> float:
    return PREREQUISITE_RANK if order.role is Role.PREREQUISITE else -order.priority


class FrontierState:
    """The `change_` methods return an object to be changed, and mark it for the next checkpoint."""

    def __init__(self, store: Store, now: float) -> None:
        self.store, self.prerequisites = store, Prerequisites(store)
        self.position = store.position() or FrontierPosition(created_at=now)
        self.counts = {record.crawl_id: record for record in store.progress() if isinstance(record, CrawlCounts)}
        self.crawls: dict[str, Crawl] = {}
        self.hosts: dict[str, HostState] = {}  # Those read since the last checkpoint.
        self.changed_hosts: set[str] = set()
        self.changed_crawls: set[str] = set()
        self.hosts_to_schedule: set[str] = set()  # Their place in the schedule may be out of date.
        self.next_due = 0.0  # No `later` order is due before this.

    def crawl(self, crawl_id: str) -> Crawl:
        return crawl_named(self.crawls, crawl_name_of(crawl_id))

    def host(self, name: str) -> HostState:
        host = self.hosts.get(name)
        if host is None:
            host = self.hosts[name] = self.store.host(name)
        return host

    def change_host(self, name: str) -> HostState:
        self.changed_hosts.add(name)
        self.hosts_to_schedule.add(name)
        return self.host(name)

    def change_counts(self, crawl_id: str) -> CrawlCounts:
        if is_shared(crawl_id):  # Shared orders count for no crawl.
            return CrawlCounts(crawl_id)
        self.changed_crawls.add(crawl_id)
        return self.counts.get(crawl_id) or self.counts.setdefault(crawl_id, CrawlCounts(crawl_id))

    def change_queue(self, order: Order) -> HostQueue:
        queues, crawl_id = self.change_host(order.host).queues, order.crawl_id
        return queues.get(crawl_id) or queues.setdefault(crawl_id, HostQueue())

    def add(self, key: str, order: Order, awaits: str | None = None) -> Entry:
        """Queues a new order, unless it must wait for another or for its time."""
        self.position.arrivals += 1
        self.change_counts(order.crawl_id).admitted += 1
        if awaits:
            state, rank = OrderState.PARKED, 0.0
        elif order.not_before and not self.will_be_skipped(order):
            state, rank = OrderState.LATER, order.not_before
        else:
            state, rank = OrderState.QUEUED, rank_of(order)
        entry = Entry(order, state, self.position.arrivals, rank, awaits)
        self.save(key, None, entry)
        return entry

    def is_cancelled(self, order: Order) -> bool:
        return not order.shared and self.crawl(order.crawl).state == "cancelled"

    def will_be_skipped(self, order: Order) -> bool:
        """Whether the order will make no request, and so has nothing to wait for."""
        return self.is_cancelled(order) or self.host(order.host).blocked

    def save(self, key: str, old: Entry | None, new: Entry | None) -> None:
        self.store.put(key, new)
        if old is not None:
            self._count(old, -1)
        if new is not None:
            self._count(new, 1)

    def _count(self, entry: Entry, step: int) -> None:
        if entry.state is OrderState.DONE:
            return
        counts, queue = self.change_counts(entry.order.crawl_id), self.change_queue(entry.order)
        queue.open += step
        if entry.state is OrderState.QUEUED:
            counts.queued += step
            queue.queued += step
        elif entry.state is OrderState.PARKED:
            counts.parked += step
        else:
            counts.later += step
            queue.retry_at = max(queue.retry_at, entry.rank)
            self.next_due = min(self.next_due, entry.rank)

    def requeue(self, waiting: KeyedEntry) -> None:
        key, entry = waiting
        self.save(key, entry, replace(entry, state=OrderState.QUEUED, rank=rank_of(entry.order), awaits=None))

    def release(self, awaited: str) -> None:
        """Requeues the orders that are parked on that name. One is the usual case; more become a bulk update."""
        waiters = self.store.first(parked_list(awaited), 2)
        for waiter in waiters:
            self.requeue(waiter)
        if len(waiters) > 1:
            self.add_bulk_update(BulkUpdateKind.RELEASE, awaited)

    def add_bulk_update(self, kind: BulkUpdateKind, subject: str) -> None:
        if (update := BulkUpdate(kind, subject)) not in self.position.bulk_updates:
            self.position.bulk_updates.append(update)

    def requeue_due(self, now: float, limit: int) -> None:
        if now < self.next_due:
            return
        for due in self.store.first(LATER_LIST, limit, up_to=now):
            self.requeue(due)
        self.next_due = min((entry.rank for _, entry in self.store.first(LATER_LIST)), default=math.inf)
