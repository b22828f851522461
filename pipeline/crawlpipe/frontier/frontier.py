"""One partition's frontier. Messages and `now` go in; turns and checkpoints come out."""

import math
from collections.abc import Mapping
from functools import partial

from crawlpipe.frontier import lists, outages, politeness
from crawlpipe.frontier.admission import admit_links, admit_order
from crawlpipe.frontier.bulk_updates import run_bulk_updates
from crawlpipe.frontier.checkpoint import Annotate, gather_changes
from crawlpipe.frontier.expiry import delete_expired
from crawlpipe.frontier.group_actions import apply_replayed, apply_verdict
from crawlpipe.frontier.in_flight import InFlight
from crawlpipe.frontier.limits import budget_left, is_cut_by_depth, pages_allowed
from crawlpipe.frontier.passes import begin_pass
from crawlpipe.frontier.prerequisites import given_up_stages
from crawlpipe.frontier.records import OrderState
from crawlpipe.frontier.scheduler import Scheduler
from crawlpipe.frontier.state import CountsElsewhere, FrontierState
from crawlpipe.frontier.store import Changes, Store
from crawlpipe.model.crawls import SHARED_SUFFIX, Crawl, crawl_id_of, is_forgotten
from crawlpipe.model.frontier_messages import FrontierMessage, HostCommand, PrerequisiteResult, ReplayedOrder, Verdict
from crawlpipe.model.orders import Links, Order
from crawlpipe.model.progress import BulkUpdateKind, CrawlCounts
from crawlpipe.model.sessions import Session
from crawlpipe.model.turns import Turn

EXPIRY_SECONDS = 600.0  # How often unused records are looked for.
MAX_AWAITING_VERDICT = 256  # Turns. The cap lets a slow `classify` slow fetching.
STEP = 500  # The most entries or hosts that one call of `turns` works on.


class Frontier:
    """Only `apply`, `configure`, `turns`, `checkpoint` and `commit` write to the store.

    All times are the partition's own, except for the time of day at which it is opened and started.
    """

    def __init__(self, store: Store, partition: int, opened_at: float) -> None:
        self._store, self.partition = store, partition
        self._state, self._in_flight = FrontierState(store, opened_at), InFlight()
        self._position = self._state.position
        self._scheduler = Scheduler(self._state, self._in_flight, opened_at + self.clock_offset)
        self._abandoned: list[str] = []
        self._over_budget: set[str] = set()  # Crawl ids.
        self._wake_all_hosts, self._next_expiry = True, 0.0
        self._saved = self._progress()
        self._hosts_kept = 0  # In memory, at the last checkpoint.
        # Since the last checkpoint, a crawl has run out of work here, and so may have finished; or has used its budget.
        self.has_idle_crawl = self.has_spent_budget = False
        store.unmark_all_dispatched()
        # For reading only.
        self.counts: Mapping[str, CrawlCounts] = self._state.counts
        self.host, self.queues = self._state.host, self._state.queues
        self.prerequisite_result = self._state.prerequisites.result_for
        self.hosts_with_orders, self.crawls_with_orders = store.hosts_with_orders, store.crawls_with_orders
        self.restricted_hosts, self.ready_since = store.restricted_hosts, store.ready_since
        self.pages_allowed = partial(pages_allowed, self._state)

    def start(self, time_of_day: float, elsewhere: CountsElsewhere) -> None:
        """Goes on from the last checkpoint's time, even if the clock has been set back since."""
        position, scheduler = self._position, self._scheduler
        last = position.at + position.clock_offset
        if (behind := position.at - time_of_day) > 0:
            position.clock_offset += behind
            scheduler.opened = last
        scheduler.opened = min(scheduler.opened, time_of_day + position.clock_offset)
        self._state.elsewhere = elsewhere

    @property
    def clock_offset(self) -> float:
        """How far the partition's time is ahead of the time of day."""
        return self._position.clock_offset

    @clock_offset.setter
    def clock_offset(self, seconds: float) -> None:
        self._position.clock_offset = seconds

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
                state.change_counts(message.crawl_id).seeds_seen += message.is_seed_as_sent
                admit_order(state, message)
            case ReplayedOrder() if not is_forgotten(state.crawls, message.order.crawl_id):
                apply_replayed(state, message)
            case PrerequisiteResult():
                self._apply_prerequisite(message)
            case HostCommand():
                politeness.apply_command(state.change_host(message.host), message, self.clock_offset)
                state.queues(message.host).update_all()
                if message.block:
                    state.add_bulk_update(BulkUpdateKind.BLOCK_HOST, message.host)
        self._position.offset = offset + 1

    def _apply_verdict(self, verdict: Verdict) -> None:
        """Applies the first verdict on a turn. Any other still delays the host, and frees only its own slot."""
        self._in_flight.remove(verdict.dispatch_id)
        state, host, entry = self._state, self._state.change_host(verdict.host), self._store.entry(verdict.key)
        politeness.record_request(host, verdict)
        if verdict.hold_until or verdict.miss:  # Either can make any crawl's orders fail.
            state.queues(verdict.host).update_all()
        if entry is None or entry.state is OrderState.DONE or entry.turn != verdict.turn:
            return
        politeness.record_answer(host, state.crawl(entry.order.crawl), entry.order, verdict)
        if verdict.ended is not None:
            state.change_queue(entry.order).last_ended = verdict.ended
            entry = outages.record_request(state, entry, verdict, verdict.ended)
        if change := verdict.session:
            sessions = state.change_queue(entry.order).sessions
            sessions[change.origin] = sessions.get(change.origin, Session(change.origin)).after(change)
        apply_verdict(state, entry, verdict)

    def _apply_prerequisite(self, message: PrerequisiteResult) -> None:
        state, origin = self._state, message.origin
        if (result := state.prerequisites.save(message)) is None:
            return
        host, queues = state.change_host(result.host), state.queues(result.host)
        if result.failure is None:
            politeness.record_asked_delay(host, origin, result.delay)
        for crawl_id, queue in queues.by_crawl.items():
            if origin in queue.awaits:
                queue.awaits.remove(origin)
                state.changed_queues.add((result.host, crawl_id))
                queues.update(crawl_id)
        state.release(origin)

    def configure(self, crawl: Crawl) -> None:
        """Applies a crawl's new settings or state, to the orders that are already queued or cut short too."""
        state, is_new = self._state, crawl.revision > self._position.revision
        state.crawls[crawl.name] = crawl
        if crawl == Crawl(crawl.name, revision=crawl.revision):  # As when its record has been deleted.
            del state.crawls[crawl.name]
        self._position.revision = max(self._position.revision, crawl.revision)
        self._reschedule(crawl.name + SHARED_SUFFIX)
        for crawl_id in (crawl_id_of(crawl.name, incarnation) for incarnation in range(crawl.incarnation + 1)):
            if counts := self.counts.get(crawl_id):
                self._configure_counts(counts, crawl, is_new)

    def _configure_counts(self, counts: CrawlCounts, crawl: Crawl, is_new: bool) -> None:
        state, crawl_id = self._state, counts.crawl_id
        self._over_budget.discard(crawl_id)
        if counts.open:
            self._reschedule(crawl_id)
            self._wake_all_hosts = True
            state.change_counts(crawl_id)
        if is_forgotten(state.crawls, crawl_id):
            state.add_bulk_update(BulkUpdateKind.PURGE, crawl_id)
            return
        for stage in given_up_stages(crawl) if counts.parked else ():
            state.release(stage)
        if counts.pass_number < crawl.latest_pass.number:
            begin_pass(state, crawl_id)
        if crawl.state == "cancelled":
            if counts.open:
                state.add_bulk_update(BulkUpdateKind.CANCEL_CRAWL, crawl_id)
        elif is_new and self._store.first(lists.cut(crawl_id)):
            state.change_counts(crawl_id).reopening = True
            state.add_bulk_update(BulkUpdateKind.REOPEN, crawl_id)

    def _reschedule(self, crawl_id: str) -> None:
        for _, queues in self._state.hosts.values():
            if crawl_id in queues.by_crawl:
                queues.update(crawl_id)

    def check_limits(self, crawl_id: str) -> None:
        """Acts on a change in a crawl's counts, here or on another partition."""
        state, counts = self._state, self.counts.get(crawl_id)
        if counts and counts.shortened and is_cut_by_depth(state, crawl_id):
            state.add_bulk_update(BulkUpdateKind.REVISIT, crawl_id)
        if not (counts and counts.queued and budget_left(state, crawl_id) <= 0):
            self._over_budget.discard(crawl_id)
        elif crawl_id not in self._over_budget:
            self._over_budget.add(crawl_id)
            self._reschedule(crawl_id)
            self._wake_all_hosts = True

    def _check_changed_crawls(self) -> None:
        state = self._state
        while state.just_changed_crawls:
            self.check_limits(crawl_id := state.just_changed_crawls.pop())
            self.has_idle_crawl |= crawl_id in self.counts and not self.counts[crawl_id].open
            self.has_spent_budget |= state.crawl(crawl_id).settings.scope.max_pages is not None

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
        state = self._state
        state.now = now
        while self._abandoned:
            if turn := self._in_flight.remove(self._abandoned.pop()):
                self._store.unmark_dispatched(turn.key)
                state.change_host(turn.host).last_ended = now
                state.queues(turn.host).update(turn.crawl_id)
        if now >= self._next_expiry and not delete_expired(state, now, STEP):
            self._next_expiry = now + EXPIRY_SECONDS
        run_bulk_updates(state, STEP)
        state.requeue_due(now, STEP)
        self._check_changed_crawls()
        if self._wake_all_hosts:
            self._wake_all_hosts = False
            self._store.wake_hosts(math.inf)
        return self._scheduler.pick(now, min(room, MAX_AWAITING_VERDICT - self._in_flight.awaiting_verdict), STEP)

    def next_wake(self, room: int) -> float:
        """Returns when `turns` next has something to do, if nothing else happens first."""
        if self._state.bulk_updates or self._state.hosts_to_schedule or self._abandoned or self._wake_all_hosts:
            return 0.0
        if room <= 0 or self._in_flight.awaiting_verdict >= MAX_AWAITING_VERDICT:
            return self._state.next_due
        ready = self._store.best_ready_host() is not None
        return 0.0 if ready else min(self._state.next_due, self._store.next_wake())

    @property
    def unsaved(self) -> int:
        """About how many records are in memory for the next checkpoint. Zero if none is needed."""
        state = self._state
        changed = self._store.unsaved + len(state.changed_hosts) + len(state.changed_queues) + len(state.changed_crawls)
        read = len(state.hosts) - self._hosts_kept
        return changed + (self._saved != self._progress()) + (read if read > STEP else 0)

    def _progress(self) -> object:
        return self._position.offset, self._position.revision, self._position.clock_offset

    def checkpoint(self, now: float, annotate: Annotate) -> Changes:
        """Returns the changes to write to Kafka, after `annotate` has seen each crawl's counts among them.

        Nothing may write to the store between this and `commit`.
        """
        changes = gather_changes(self._state, self.partition, now, annotate)
        self._saved, self._hosts_kept = self._progress(), len(self._state.hosts)
        self.has_idle_crawl = self.has_spent_budget = False
        return changes

    def commit(self, written: Mapping[str, int]) -> None:
        """Commits the local store, once Kafka has the checkpoint. `written` has its end offsets, by topic."""
        self._store.commit(written)

    def close(self) -> None:
        """Closes the store, and drops what is not committed."""
        self._store.close()
