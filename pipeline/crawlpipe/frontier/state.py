"""Every change of an order's state passes through here, so that the counts cannot drift."""

from msgspec.structs import replace

from crawlpipe.frontier.records import Entry, Host, Lane, State
from crawlpipe.frontier.store import LATER_LINE, Store, Stored, parked_line
from crawlpipe.model.crawls import Crawl, crawl_in, crawl_named
from crawlpipe.model.orders import Order, Role
from crawlpipe.model.progress import Chore, Position, Tally

# Ranks that no priority can reach.
PREREQUISITE_RANK = -2e18
HEAD_RANK = -1e18


def rank_of(order: Order) -> float:
    return PREREQUISITE_RANK if order.role is Role.PREREQUISITE else -order.priority


def serves_all(lane: str) -> bool:
    return lane.endswith(" robots")


class Ledger:
    def __init__(self, store: Store, now: float) -> None:
        self.store = store
        self.position = store.position() or Position(born=now)
        self.tallies = {record.lane: record for record in store.progress() if isinstance(record, Tally)}
        self.crawls: dict[str, Crawl] = {}
        self.hosts: dict[str, Host] = {}  # Those read since the last checkpoint.
        self.changed_hosts: set[str] = set()
        self.changed_lanes: set[str] = set()
        self.unplanned: set[str] = set()  # Hosts whose place in the schedule may be wrong.
        self.next_return = 0.0  # No order that was put aside returns before this.

    def crawl(self, lane: str) -> Crawl:
        return crawl_named(self.crawls, crawl_in(lane))

    def forgotten(self, lane: str) -> bool:
        return not serves_all(lane) and int(lane.rpartition(" ")[2]) < self.crawl(lane).incarnation

    def host(self, name: str) -> Host:
        host = self.hosts.get(name)
        if host is None:
            host = self.hosts[name] = self.store.host(name)
        return host

    def change_host(self, name: str) -> Host:
        self.changed_hosts.add(name)
        self.unplanned.add(name)
        return self.host(name)

    def change_tally(self, lane: str) -> Tally:
        """robots.txt belongs to no crawl's counts, so its lanes get a tally that nobody keeps."""
        if serves_all(lane):
            return Tally(lane)
        self.changed_lanes.add(lane)
        return self.tallies.get(lane) or self.tallies.setdefault(lane, Tally(lane))

    def change_lane(self, order: Order) -> Lane:
        lanes, name = self.change_host(order.host).lanes, order.lane
        return lanes.get(name) or lanes.setdefault(name, Lane())

    def add(self, key: str, order: Order, awaits: str | None = None) -> None:
        """Queues a new order, unless it must wait for another or for its time."""
        self.position.arrivals += 1
        self.change_tally(order.lane).admitted += 1
        if awaits:
            state, rank = State.PARKED, 0.0
        elif order.not_before and not self.is_closed(order):
            state, rank = State.LATER, order.not_before
        else:
            state, rank = State.QUEUED, rank_of(order)
        self.save(key, None, Entry(order, state, self.position.arrivals, rank, awaits))

    def is_closed(self, order: Order) -> bool:
        """Whether the order will need no request, and so has nothing to wait for."""
        cancelled = not order.asking and self.crawl(order.lane).state == "cancelled"
        return cancelled or self.host(order.host).blocked

    def save(self, key: str, old: Entry | None, new: Entry | None) -> None:
        self.store.put(key, new)
        if old is not None:
            self._count(old, -1)
        if new is not None:
            self._count(new, 1)

    def _count(self, entry: Entry, step: int) -> None:
        if entry.state is State.DONE:
            return
        tally, lane = self.change_tally(entry.order.lane), self.change_lane(entry.order)
        lane.open += step
        if entry.state is State.QUEUED:
            tally.queued += step
            lane.queued += step
        elif entry.state is State.PARKED:
            tally.parked += step
        else:
            tally.later += step
            lane.retry_at = max(lane.retry_at, entry.rank)
            self.next_return = min(self.next_return, entry.rank)

    def put_back(self, stored: Stored) -> None:
        key, entry = stored
        self.save(key, entry, replace(entry, state=State.QUEUED, rank=rank_of(entry.order), awaits=None))

    def release(self, awaited: str) -> None:
        """Puts back what waited. One waiter is the usual case; more become a chore."""
        waiters = self.store.first(parked_line(awaited), 2)
        for waiter in waiters:
            self.put_back(waiter)
        if len(waiters) > 1:
            self.add_chore(Chore("release", awaited))

    def add_chore(self, chore: Chore) -> None:
        if chore not in self.position.chores:
            self.position.chores.append(chore)

    def bring_back_due(self, now: float, most: int) -> None:
        if now < self.next_return:
            return
        for stored in self.store.first(LATER_LINE, most, up_to=now):
            self.put_back(stored)
        self.next_return = min((entry.rank for _, entry in self.store.first(LATER_LINE)), default=float("inf"))
