"""One partition's frontier. Messages and `now` go in; turns and checkpoints come out."""

import math
from collections.abc import Callable, Mapping

from crawlpipe.frontier import politeness
from crawlpipe.frontier.admission import admit_links, admit_order
from crawlpipe.frontier.bulk_updates import run_bulk_updates
from crawlpipe.frontier.checkpoint import gather_changes
from crawlpipe.frontier.group_actions import apply_replayed, apply_verdict
from crawlpipe.frontier.in_flight import InFlight
from crawlpipe.frontier.records import OrderState
from crawlpipe.frontier.scheduler import Scheduler
from crawlpipe.frontier.state import FrontierState
from crawlpipe.frontier.store import Changes, Store
from crawlpipe.model.crawls import Crawl, crawl_id_of, is_forgotten
from crawlpipe.model.frontier_messages import FrontierMessage, HostCommand, PrerequisiteResult, ReplayedOrder, Verdict
from crawlpipe.model.orders import Links, Order
from crawlpipe.model.progress import BulkUpdateKind, CrawlCounts
from crawlpipe.model.turns import Turn

MAX_AWAITING_VERDICT = 256  # Turns. The cap lets a slow `classify` slow fetching.
STEP = 500  # The most entries or hosts that one call of `turns` works on.


class Frontier:
    """Only `apply`, `configure`, `turns`, `checkpoint` and `commit` write to the store."""

    def __init__(self, store: Store, partition: int, now: float) -> None:
        self._store, self.partition = store, partition
        self._state, self._in_flight = FrontierState(store, now), InFlight()
        self._scheduler = Scheduler(self._state, self._in_flight, now)
        self._position = self._state.position
        self._abandoned: list[str] = []
        self._over_budget: set[str] = set()  # Crawl ids.
        self._wake_all_hosts = True
        self._saved = (self._position.offset, self._position.revision)
        store.unmark_all_dispatched()
        # For reading only.
        self.counts: Mapping[str, CrawlCounts] = self._state.counts
        self.crawls: Mapping[str, Crawl] = self._state.crawls
        self.host = self._state.host
        self.prerequisite_result = self._state.prerequisites.result_for

    # What goes in

    @property
    def offset(self) -> int:
        """The offset of `orders` that it needs next."""
        return self._position.offset

    def skip_to(self, offset: int) -> None:
        """Moves past offsets that hold no usable message."""
        self._position.offset = offset

    def apply(self, message: FrontierMessage, offset: int) -> None:
        """Applies the message that stands at that offset. Any message can be applied twice."""
        state = self._state
        match message:
            case Verdict():
                self._apply_verdict(message)
            case Links() if not is_forgotten(state.crawls, message.template.crawl_id):
                admit_links(state, message)
            case Order() if not is_forgotten(state.crawls, message.crawl_id):
                state.change_counts(message.crawl_id).seeds_seen += message.answers_seed and not message.chain
                admit_order(state, message)
            case ReplayedOrder() if not is_forgotten(state.crawls, message.order.crawl_id):
                apply_replayed(state, message)
            case PrerequisiteResult() if awaited := state.prerequisites.save(message):
                if message.failure is None:
                    politeness.record_asked_delay(state.change_host(message.host), message.origin, message.delay)
                state.release(awaited)
            case HostCommand():
                politeness.apply_command(state.change_host(message.host), message)
                if message.block:
                    state.add_bulk_update(BulkUpdateKind.BLOCK_HOST, message.host)
        self._position.offset = offset + 1

    def _apply_verdict(self, verdict: Verdict) -> None:
        """Applies the first verdict on a turn. Any other still delays the host, and frees only its own slot."""
        self._in_flight.remove(verdict.dispatch_id)
        host, entry = self._state.change_host(verdict.host), self._store.entry(verdict.key)
        politeness.record_request(host, verdict)
        if entry is None or entry.state is OrderState.DONE or entry.turn != verdict.turn:
            return
        politeness.record_answer(host, self._state.crawl(entry.order.crawl), entry.order, verdict)
        apply_verdict(self._state, entry, verdict)
        self._check_budget(entry.order.crawl_id)

    def configure(self, crawl: Crawl) -> None:
        """Applies a crawl's new settings or state, to the orders that are already queued too."""
        state = self._state
        state.crawls[crawl.name] = crawl
        self._position.revision = max(self._position.revision, crawl.revision)
        for crawl_id in (crawl_id_of(crawl.name, incarnation) for incarnation in range(crawl.incarnation + 1)):
            if (counts := self.counts.get(crawl_id)) is None:
                continue
            self._wake_all_hosts |= counts.open > 0
            if is_forgotten(state.crawls, crawl_id):
                state.add_bulk_update(BulkUpdateKind.PURGE, crawl_id)
            elif counts.open:
                state.changed_crawls.add(crawl_id)
                if crawl.state == "cancelled":
                    state.add_bulk_update(BulkUpdateKind.CANCEL_CRAWL, crawl_id)

    def budgeted_crawls(self) -> list[str]:
        """Returns the ids of the crawls for which it needs to know what other partitions have spent."""
        queued = (crawl_id for crawl_id, counts in self.counts.items() if counts.queued)
        return [crawl_id for crawl_id in queued if self._state.crawl(crawl_id).settings.scope.max_pages]

    def set_spent_elsewhere(self, crawl_id: str, pages: int) -> None:
        self._scheduler.spent_elsewhere[crawl_id] = pages
        self._check_budget(crawl_id)

    def _check_budget(self, crawl_id: str) -> None:
        if self._scheduler.budget_left(crawl_id) > 0:
            self._over_budget.discard(crawl_id)
        elif crawl_id not in self._over_budget:
            self._over_budget.add(crawl_id)
            self._wake_all_hosts = True

    # What becomes of a turn before its verdict

    def request_began(self, dispatch_id: str, now: float) -> None:
        if turn := self._in_flight.get(dispatch_id):
            turn.active_at, turn.awaits_hop = now, False
            self._state.hosts_to_schedule.add(turn.host)

    def claim_hop(self, dispatch_id: str, now: float) -> float:
        """Returns the seconds until the turn may follow a redirect itself. If that is zero, it must do so now."""
        turn = self._in_flight.get(dispatch_id)
        if turn is None:
            return math.inf
        wait = max(0.0, self._scheduler.hop_due(turn, now) - now)
        turn.awaits_hop, turn.active_at = wait > 0, turn.active_at if wait else None
        return wait

    def request_ended(self, dispatch_id: str, now: float) -> None:
        if turn := self._in_flight.get(dispatch_id):
            self.request_began(dispatch_id, now)
            self._in_flight.end(turn, now)

    def request_skipped(self, dispatch_id: str, now: float) -> None:
        """Frees the slot of a turn that made no request. It starts no delay."""
        if turn := self._in_flight.get(dispatch_id):
            self._in_flight.end(turn, now)
            self._in_flight.free_slot(dispatch_id, turn)
            self._state.hosts_to_schedule.add(turn.host)

    def abandon(self, dispatch_id: str) -> None:
        """Issues a turn again, since no verdict on it will come."""
        self._abandoned.append(dispatch_id)

    def awaiting_verdict_since(self, time: float) -> list[str]:
        return self._in_flight.ended_before(time)

    # What comes out

    def turns(self, now: float, room: int) -> list[Turn]:
        """Returns up to `room` turns that may start now."""
        while self._abandoned:
            if turn := self._in_flight.remove(self._abandoned.pop()):
                self._store.unmark_dispatched(turn.key)
                self._state.change_host(turn.host).last_ended = now
        if self._wake_all_hosts:
            self._wake_all_hosts = False
            self._store.wake_hosts(math.inf)
        run_bulk_updates(self._state, STEP)
        self._state.requeue_due(now, STEP)
        return self._scheduler.pick(now, min(room, MAX_AWAITING_VERDICT - self._in_flight.awaiting_verdict), STEP)

    def next_wake(self, room: int) -> float:
        """Returns when `turns` next has something to do, if nothing else happens first."""
        if self._position.bulk_updates or self._state.hosts_to_schedule or self._abandoned or self._wake_all_hosts:
            return 0.0
        if room <= 0 or self._in_flight.awaiting_verdict >= MAX_AWAITING_VERDICT:
            return self._state.next_due
        ready = self._store.best_ready_host() is not None
        return 0.0 if ready else min(self._state.next_due, self._store.next_wake())

    @property
    def unsaved(self) -> int:
        """About how many records are in memory for the next checkpoint. Zero if none is needed."""
        state = self._state
        moved = self._saved != (self._position.offset, self._position.revision)
        changed = self._store.unsaved + len(state.changed_hosts) + len(state.changed_crawls) + moved
        return changed + (len(state.hosts) if len(state.hosts) > STEP else 0)

    @property
    def has_idle_crawl(self) -> bool:
        """Whether a crawl has run out of work here since the last checkpoint, and so may have finished."""
        return any(each in self.counts and not self.counts[each].open for each in self._state.changed_crawls)

    @property
    def changed_hosts(self) -> frozenset[str]:
        """The hosts that the next checkpoint will write."""
        return frozenset(self._state.changed_hosts)

    def checkpoint(self, now: float, annotate: Callable[[CrawlCounts], None]) -> Changes:
        """Returns the changes to write to Kafka, after `annotate` has seen each crawl's counts among them.

        Nothing may write to the store between this and `commit`.
        """
        self._saved = (self._position.offset, self._position.revision)
        return gather_changes(self._state, self.partition, now, annotate)

    def commit(self, written: Mapping[str, int]) -> None:
        """Commits the local store, once Kafka has the checkpoint. `written` has its end offsets, by topic."""
        self._store.commit(written)

    def close(self) -> None:
        """Closes the store, and drops what is not committed."""
        self._store.close()
