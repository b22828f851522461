"""Picks which order goes next, and when."""

import math
from typing import NamedTuple

from msgspec.structs import replace

from crawlpipe.frontier import lists, outages
from crawlpipe.frontier.contexts import with_first_context
from crawlpipe.frontier.host_queues import HostQueues
from crawlpipe.frontier.in_flight import InFlight, InFlightTurn
from crawlpipe.frontier.limits import budget_left, host_budget_left, is_charged
from crawlpipe.frontier.politeness import RateLimit
from crawlpipe.frontier.records import Entry, HostState, KeyedEntry, OrderState
from crawlpipe.frontier.state import FrontierState
from crawlpipe.model.sessions import WHOLE_HOST
from crawlpipe.model.turns import SkipCause, Turn
from crawlpipe.model.urls import origin_of

BUDGET_RECHECK_SECONDS = 0.25
PAUSED_PROBE_SECONDS = 60.0  # How long a probe is put off while all that wait for it are paused.
MAX_CLOCK_SKEW_SECONDS = 5.0  # A request that ended further in the future was timed by a wrong clock.


class NextTurn(NamedTuple):
    """When a host's next turn is due, and for which order."""

    wake: float
    top: KeyedEntry
    limit: RateLimit
    skip_cause: SkipCause | None = None


def _rank_among_hosts(top: Entry) -> float:
    """An order that has waited already goes before its equals, or a broad crawl would read every robots.txt first."""
    return math.nextafter(top.rank, -math.inf) if top.turn > top.pass_turn else top.rank


class Scheduler:
    def __init__(self, state: FrontierState, in_flight: InFlight, now: float) -> None:
        self._state, self._store, self._in_flight = state, state.store, in_flight
        self.opened = now  # The last owner may have made a request just before this.
        self._dispatched = 0

    def pick(self, now: float, room: int, max_hosts: int) -> list[Turn]:
        """Returns up to `room` turns, from the ready hosts with the best orders."""
        outdated = self._state.hosts_to_schedule
        while outdated:
            name = outdated.pop()
            self._schedule(name, self._next_turn(name, now), now)
        self._store.wake_hosts(now)
        turns: list[Turn] = []
        while len(turns) < room and max_hosts > 0 and (ready := self._store.best_ready_host()) is not None:
            max_hosts -= 1
            upcoming = self._next_turn(ready, now)
            if upcoming and upcoming.wake <= now:
                if upcoming.skip_cause:
                    turns.append(self._dispatch(upcoming))
                elif not (self._park_if_awaiting(upcoming.top) or self._put_off_if_paused(upcoming.top, now)):
                    turns.append(self._dispatch(self._for_outage(upcoming, now)))
                upcoming = self._next_turn(ready, now)
            self._schedule(ready, upcoming, now)
        return turns

    def _schedule(self, name: str, upcoming: NextTurn | None, now: float) -> None:
        if upcoming:
            self._store.schedule(name, upcoming.wake, _rank_among_hosts(upcoming.top.entry), now)
        elif self._state.queues(name).any_queued:
            self._store.schedule(name, math.inf, 0.0, now)  # A change of settings wakes every host in the schedule.
        else:
            self._store.unschedule(name)

    def _next_turn(self, name: str, now: float) -> NextTurn | None:
        queues = self._state.queues(name)
        if not queues.any_runnable:
            return None
        host = self._current_host(name, now)
        limit, tops = queues.rate_limit(host), dict[str, KeyedEntry | None]()
        if skipped := self._first_to_skip(name, queues, tops, now):
            return NextTurn(now, skipped[0], limit, skipped[1])
        due, waiting = self._due(name, host, limit), None
        for crawl_id in queues.in_turn():
            if (top := tops[crawl_id] if crawl_id in tops else self._top(name, crawl_id)) is None:
                continue
            if crawl_id not in tops and (skip_cause := self._skip_cause(top.entry, now)):
                return NextTurn(now, top, limit, skip_cause)
            if not self._may_overspend(top.entry):
                return NextTurn(due, top, limit)
            waiting = waiting or NextTurn(max(due, now + BUDGET_RECHECK_SECONDS), top, limit)
        return waiting

    def _current_host(self, name: str, now: float) -> HostState:
        """Returns the host, without a Crawl-delay whose robots.txt has expired, or a request in the future."""
        state, host = self._state, self._state.host(name)
        if host.asked_delay and now > state.prerequisites.expiry_of(host.asked_by) + host.asked_delay:
            host.asked_delay, host.asked_by = 0.0, ""
            state.changed_hosts.add(name)
        if host.last_ended > now + MAX_CLOCK_SKEW_SECONDS:
            host.last_ended = now
            state.changed_hosts.add(name)
        return host

    def _top(self, name: str, crawl_id: str) -> KeyedEntry | None:
        return next(iter(self._store.first(lists.queued(name, crawl_id))), None)

    def _first_to_skip(
        self, name: str, queues: HostQueues, tops: dict[str, KeyedEntry | None], now: float
    ) -> tuple[KeyedEntry, SkipCause] | None:
        """Looks at the queues that have changed, since a skipped turn waits for no other crawl. Fills in `tops`."""
        while queues.unchecked:
            crawl_id = next(iter(queues.unchecked))
            top = tops[crawl_id] = self._top(name, crawl_id)
            if top and (skip_cause := self._skip_cause(top.entry, now)):
                return top, skip_cause
            del queues.unchecked[crawl_id]
        return None

    def _park_if_awaiting(self, top: KeyedEntry) -> bool:
        """Parks an order, with no turn, whose crawl waits for its origin. Orders for the host's other origins go on."""
        key, entry = top
        awaits = self._state.queue(entry.order).awaits
        if not awaits or (origin := origin_of(entry.order.url)) not in awaits:
            return False
        self._state.save(key, entry, replace(entry, state=OrderState.PARKED, rank=0.0, awaits=origin))
        return True

    def _put_off_if_paused(self, top: KeyedEntry, now: float) -> bool:
        """Puts off a probe for which only paused crawls wait."""
        key, entry = top
        if paused := outages.states_of_waiters(self._state, entry) == {"paused"}:
            self._state.save(key, entry, replace(entry, state=OrderState.LATER, rank=now + PAUSED_PROBE_SECONDS))
        return paused

    def _for_outage(self, upcoming: NextTurn, now: float) -> NextTurn:
        """Returns the turn to dispatch, which in an outage may be for another page than the first."""
        state, entry = self._state, upcoming.top.entry
        if not state.host(entry.order.host).outages:
            return upcoming
        outages.forget_if_given_up(state, entry, now)
        other = outages.other_page_to_try(state, entry.order)
        if other and not (self._skip_cause(other.entry, now) or self._may_overspend(other.entry)):
            return upcoming._replace(top=other)
        return upcoming

    def _due(self, name: str, host: HostState, limit: RateLimit) -> float:
        """Returns when a connection is free and the delay has passed since the latest request began or ended."""
        slots = self._in_flight.slots(name)
        if len(slots) >= limit.connections or (limit.delay and any(not t.active_at or t.awaits_hop for t in slots)):
            return math.inf
        return self._delay_ends(host, slots, limit)

    def hop_due(self, turn: InFlightTurn, now: float) -> float:
        """Returns when a turn that holds a slot may make its next request."""
        host, slots = self._state.host(turn.host), self._in_flight.slots(turn.host)
        if host.blocked or self._state.crawl(turn.crawl_id).state in ("paused", "cancelled"):
            return math.inf
        limit = self._state.queues(turn.host).rate_limit(host, also=[turn.crawl_id])
        connecting = limit.delay and any(each.active_at is None for each in slots)
        return max(self._delay_ends(host, slots, limit), now + limit.delay if connecting else 0.0)

    def _delay_ends(self, host: HostState, slots: list[InFlightTurn], limit: RateLimit) -> float:
        latest = max(self.opened, host.last_ended, *(turn.active_at or 0.0 for turn in slots))
        return max(latest + limit.delay, host.held_until, host.operator_hold)

    def _skip_cause(self, entry: Entry, now: float) -> SkipCause | None:
        state, order = self._state, entry.order
        if not order.host:
            return SkipCause.NO_HOST
        if state.is_cancelled(order):
            return SkipCause.CANCELLED
        if (host := state.host(order.host)).blocked:
            return SkipCause.BLOCKED
        if is_charged(entry) and budget_left(state, order.crawl_id) <= 0:
            return SkipCause.BUDGET
        if is_charged(entry) and host_budget_left(state, order) <= 0:
            return SkipCause.HOST_BUDGET
        if (host.unanswered or host.outages) and outages.is_unreachable(state, entry, now):
            return SkipCause.SILENT
        if order.shared and outages.states_of_waiters(state, entry) == set():
            return SkipCause.SILENT
        max_hold = state.crawl(order.crawl).settings.politeness.max_hold
        return SkipCause.HELD_TOO_LONG if host.held_until > now + max_hold else None

    def _may_overspend(self, entry: Entry) -> bool:
        """Whether turns that await a verdict could use up a budget. The order then waits to see if they do."""
        order, crawl_id = entry.order, entry.order.crawl_id
        if not (is_charged(entry) and (charged := self._in_flight.charged[crawl_id])):
            return False
        on_host = sum(turn.charged and turn.crawl_id == crawl_id for turn in self._in_flight.slots(order.host))
        return budget_left(self._state, crawl_id) <= charged or host_budget_left(self._state, order) <= on_host

    def _dispatch(self, upcoming: NextTurn) -> Turn:
        (key, entry), requests = upcoming.top, not upcoming.skip_cause
        order, crawl_id = entry.order, entry.order.crawl_id
        self._dispatched += 1
        dispatch_id = f"{self.opened:.6f}/{self._dispatched}"
        self._store.mark_dispatched(key)
        charged = requests and is_charged(entry)
        self._in_flight.add(dispatch_id, InFlightTurn(key, order.host, crawl_id, charged), needs_slot=requests)
        self._state.queues(order.host).to_back(crawl_id)
        return self._turn(upcoming, dispatch_id)

    def _turn(self, upcoming: NextTurn, dispatch_id: str) -> Turn:
        state, (key, entry) = self._state, upcoming.top
        order = entry.order
        origin = order.origin
        outage = state.host(order.host).outages.get(origin)
        first_key = state.first_key(order)
        first = None if key == first_key else self._store.entry(first_key)
        shared, queue = state.prerequisites.result_for(order), state.queue(order)
        counts, refreshes = state.counts.get(order.crawl_id), key == first_key and entry.pass_turn > 0
        return Turn(
            with_first_context(state.order_of(entry), first) if first else state.order_of(entry),
            key,
            dispatch_id,
            entry.turn,
            entry.attempts,
            generation=shared.generation if shared else 0,
            earlier=first.last_visit if first else entry.last_visit if refreshes else None,
            skip_cause=upcoming.skip_cause,
            delay=upcoming.limit.delay,
            connections=upcoming.limit.connections,
            served=outages.is_served(queue, order, origin),
            outage=outage and replace(outage, spent={}),
            last_miss=entry.last_miss,
            free_attempts=entry.free_attempts,
            free_deferrals=entry.free_deferrals,
            session=queue.sessions.get(order.login_origin or origin) or queue.sessions.get(WHOLE_HOST),
            pass_number=counts.pass_number if counts else 0,
            pass_began=counts.pass_began if counts else 0.0,
            pass_turn=entry.pass_turn,
            refreshes=refreshes,
        )
