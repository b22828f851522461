"""One partition's frontier. Messages and `now` go in; turns and checkpoints come out."""

import math

from crawlpipe.frontier import politeness
from crawlpipe.frontier.admission import admit_links, admit_order
from crawlpipe.frontier.bulk_updates import do_chores
from crawlpipe.frontier.checkpoint import Changes, gather_changes
from crawlpipe.frontier.group_actions import dispose
from crawlpipe.frontier.in_flight import Flights
from crawlpipe.frontier.records import State
from crawlpipe.frontier.replayed_orders import admit_judged
from crawlpipe.frontier.scheduler import Scheduler
from crawlpipe.frontier.state import Ledger
from crawlpipe.frontier.store import Store
from crawlpipe.model.crawls import Crawl, lane_of
from crawlpipe.model.frontier_messages import FrontierMessage, HostCommand, Judged, Robots, Verdict
from crawlpipe.model.orders import Links, Order
from crawlpipe.model.progress import Chore
from crawlpipe.model.turns import Turn

MAX_UNJUDGED = 256  # Turns that await a verdict. The cap lets a slow `classify` slow fetching.
STEP = 500  # Entries or hosts that one call of `turns` works on, at most.


class Frontier:
    """Only `apply`, `configure`, `turns` and `checkpoint` write to the store."""

    def __init__(self, store: Store, partition: int, now: float) -> None:
        self.store, self.partition = store, partition
        self._ledger, self._flights = Ledger(store, now), Flights()
        self._scheduler = Scheduler(self._ledger, self._flights, now)
        self.position, self.tallies = self._ledger.position, self._ledger.tallies
        self._abandoned: list[str] = []
        self._exhausted: set[str] = set()  # Lanes whose budget is spent.
        self._replan_all = True
        self._saved = (self.position.offset, self.position.revision)
        store.give_back_all()

    # What goes in

    def apply(self, message: FrontierMessage) -> None:
        """Any message can be applied twice."""
        ledger = self._ledger
        match message:
            case Verdict():
                self._judge(message)
            case Links() if not ledger.forgotten(message.template.lane):
                admit_links(ledger, message)
            case Order() if not ledger.forgotten(message.lane):
                ledger.change_tally(message.lane).seeds_heard += message.answers_seed and not message.chain
                admit_order(ledger, message)
            case Judged() if not ledger.forgotten(message.order.lane):
                admit_judged(ledger, message)
            case Robots():
                self._learn(message)
            case HostCommand():
                politeness.obey(ledger.change_host(message.host), message)
                if message.block:
                    ledger.add_chore(Chore("recall_host", message.host))

    def _judge(self, verdict: Verdict) -> None:
        """The first verdict on a turn wins. Any other still holds the host, and frees only its own slot."""
        self._flights.remove(verdict.ticket)
        host, entry = self._ledger.change_host(verdict.host), self.store.entry(verdict.key)
        politeness.note_request(host, verdict)
        if entry is None or entry.state is State.DONE or entry.turn != verdict.turn:
            return
        politeness.note_answer(self._ledger, host, entry.order, verdict)
        dispose(self._ledger, entry, verdict)
        self._check_budget(entry.order.lane)

    def _learn(self, robots: Robots) -> None:
        known = self.store.robots(robots.origin)
        if known is None or known.generation < robots.generation:
            self.store.put_record("hosts", robots.origin, robots)
            if robots.failure is None:
                politeness.note_asked_delay(self._ledger.change_host(robots.host), robots.origin, robots.delay)
            self._ledger.release(robots.origin)

    def configure(self, crawl: Crawl) -> None:
        """A crawl's settings or state, which apply to the orders still queued."""
        ledger = self._ledger
        ledger.crawls[crawl.name] = crawl
        self.position.revision = max(self.position.revision, crawl.revision)
        for lane in (lane_of(crawl.name, incarnation) for incarnation in range(crawl.incarnation + 1)):
            if (tally := self.tallies.get(lane)) is None:
                continue
            self._replan_all |= tally.open > 0
            if ledger.forgotten(lane):
                ledger.add_chore(Chore("purge", lane))
            elif tally.open:
                ledger.changed_lanes.add(lane)
                if crawl.state == "cancelled":
                    ledger.add_chore(Chore("recall_lane", lane))

    def budgeted_lanes(self) -> list[str]:
        """Those for which the frontier needs to know what other partitions have spent."""
        open_lanes = (lane for lane, tally in self.tallies.items() if tally.queued)
        return [lane for lane in open_lanes if self._ledger.crawl(lane).settings.scope.max_pages]

    def spent_elsewhere(self, lane: str, pages: int) -> None:
        self._scheduler.spent_elsewhere[lane] = pages
        self._check_budget(lane)

    def _check_budget(self, lane: str) -> None:
        if self._scheduler.budget_left(lane) > 0:
            self._exhausted.discard(lane)
        elif lane not in self._exhausted:
            self._exhausted.add(lane)
            self._replan_all = True

    # What becomes of a turn before its verdict

    def began(self, ticket: str, now: float) -> None:
        if flight := self._flights.get(ticket):
            flight.moment, flight.hopping = now, False
            self._ledger.unplanned.add(flight.host)

    def hop(self, ticket: str, now: float) -> float:
        """Seconds until the turn may follow a redirect itself. If that is zero, it must do so now."""
        flight = self._flights.get(ticket)
        if flight is None:
            return math.inf
        wait = max(0.0, self._scheduler.hop_due(flight, now) - now)
        flight.hopping, flight.moment = wait > 0, flight.moment if wait else None
        return wait

    def ended(self, ticket: str, now: float) -> None:
        if flight := self._flights.get(ticket):
            self.began(ticket, now)
            self._flights.end(flight, now)

    def passed(self, ticket: str, now: float) -> None:
        """The turn made no request, so its host owes it no slot and no delay."""
        if flight := self._flights.get(ticket):
            self._flights.end(flight, now)
            self._flights.free_slot(ticket, flight)
            self._ledger.unplanned.add(flight.host)

    def abandon(self, ticket: str) -> None:
        """No verdict will come, so the turn is issued again."""
        self._abandoned.append(ticket)

    def unjudged_since(self, time: float) -> list[str]:
        return self._flights.ended_before(time)

    # What comes out

    def turns(self, now: float, room: int) -> list[Turn]:
        """The turns that may start now. The caller has room for that many."""
        while self._abandoned:
            if flight := self._flights.remove(self._abandoned.pop()):
                self.store.give_back(flight.key)
                self._ledger.change_host(flight.host).last_ended = now
        if self._replan_all:
            self._replan_all = False
            self.store.wake_hosts(math.inf)
        do_chores(self._ledger, STEP)
        self._ledger.bring_back_due(now, STEP)
        return self._scheduler.pick(now, min(room, MAX_UNJUDGED - self._flights.unjudged), STEP)

    def next_wake(self, room: int) -> float:
        """When `turns` next has something to do, if nothing else happens first."""
        if self.position.chores or self._ledger.unplanned or self._abandoned or self._replan_all:
            return 0.0
        if room <= 0 or self._flights.unjudged >= MAX_UNJUDGED:
            return self._ledger.next_return
        ready = self.store.best_ready_host() is not None
        return 0.0 if ready else min(self._ledger.next_return, self.store.next_wake())

    @property
    def unsaved(self) -> int:
        """About how many records are in memory for the next checkpoint. Zero if none is needed."""
        ledger = self._ledger
        moved = self._saved != (self.position.offset, self.position.revision)
        changed = self.store.unsaved + len(ledger.changed_hosts) + len(ledger.changed_lanes) + moved
        return changed + (len(ledger.hosts) if len(ledger.hosts) > STEP else 0)

    @property
    def has_idle_lane(self) -> bool:
        """Whether a crawl has run out of work here since the last checkpoint, and so may have finished."""
        return any(lane in self.tallies and not self.tallies[lane].open for lane in self._ledger.changed_lanes)

    def checkpoint(self, now: float) -> Changes:
        """Nothing may write to the store between this and `store.commit`, once Kafka has the changes."""
        self._saved = (self.position.offset, self.position.revision)
        return gather_changes(self._ledger, self.partition, now)
