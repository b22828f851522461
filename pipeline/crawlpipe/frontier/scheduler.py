"""Picks which order goes next, and when."""

import math
from typing import NamedTuple

from crawlpipe.frontier.group_actions import is_charged
from crawlpipe.frontier.in_flight import InFlight, InFlightTurn
from crawlpipe.frontier.politeness import RateLimit, is_unreachable, rate_limit, runnable_crawls
from crawlpipe.frontier.records import Entry, HostState, KeyedEntry, url_key
from crawlpipe.frontier.state import FrontierState
from crawlpipe.frontier.store import queued_list
from crawlpipe.model.turns import SkipCause, Turn

BUDGET_RECHECK_SECONDS = 0.25


class NextTurn(NamedTuple):
    """When a host's next turn is due, and for which order."""

    wake: float
    top: KeyedEntry
    limit: RateLimit
    skip_cause: SkipCause | None = None


class Scheduler:
    def __init__(self, state: FrontierState, in_flight: InFlight, now: float) -> None:
        self._state, self._store, self._in_flight = state, state.store, in_flight
        self._opened = now  # The last owner may have made a request just before this.
        self._dispatched = 0
        self.spent_elsewhere: dict[str, int] = {}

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
                turns.append(self._dispatch(upcoming))
                upcoming = self._next_turn(ready, now)
            self._schedule(ready, upcoming, now)
        return turns

    def _schedule(self, name: str, upcoming: NextTurn | None, now: float) -> None:
        if upcoming:
            self._store.schedule(name, upcoming.wake, upcoming.top.entry.rank, now)
        elif any(queue.queued for queue in self._state.host(name).queues.values()):
            self._store.schedule(name, math.inf, 0.0, now)  # A change of settings wakes every host in the schedule.
        else:
            self._store.unschedule(name)

    def _next_turn(self, name: str, now: float) -> NextTurn | None:
        host, crawls = self._state.host(name), self._state.crawls
        crawl_ids = runnable_crawls(crawls, host)
        if not crawl_ids:
            return None
        limit = rate_limit(crawls, name, host, crawl_ids)
        due, best = self._due(name, host, limit), None
        for crawl_id in crawl_ids:
            for top in self._store.first(queued_list(name, crawl_id)):
                if skip_cause := self._skip_cause(host, top.entry, now):
                    return NextTurn(now, top, limit, skip_cause)
                wake = max(due, now + BUDGET_RECHECK_SECONDS) if self._may_overspend(host, top.entry) else due
                if best is None or wake < best.wake:
                    best = NextTurn(wake, top, limit)
        return best

    def _due(self, name: str, host: HostState, limit: RateLimit) -> float:
        """Returns when a connection is free and the delay has passed since the latest request began or ended."""
        slots = self._in_flight.slots(name)
        if len(slots) >= limit.connections or (limit.delay and any(not t.active_at or t.awaits_hop for t in slots)):
            return math.inf
        return self._delay_ends(host, slots, limit)

    def hop_due(self, turn: InFlightTurn, now: float) -> float:
        """Returns when a turn that holds a slot may make its next request."""
        host, slots, crawls = self._state.host(turn.host), self._in_flight.slots(turn.host), self._state.crawls
        if host.blocked or self._state.crawl(turn.crawl_id).state in ("paused", "cancelled"):
            return math.inf
        limit = rate_limit(crawls, turn.host, host, [turn.crawl_id, *runnable_crawls(crawls, host)])
        connecting = limit.delay and any(each.active_at is None for each in slots)
        return max(self._delay_ends(host, slots, limit), now + limit.delay if connecting else 0.0)

    def _delay_ends(self, host: HostState, slots: list[InFlightTurn], limit: RateLimit) -> float:
        latest = max(self._opened, host.last_ended, *(turn.active_at or 0.0 for turn in slots))
        return max(latest + limit.delay, host.held_until, host.operator_hold)

    def _skip_cause(self, host: HostState, entry: Entry, now: float) -> SkipCause | None:
        order = entry.order
        if not order.host:
            return SkipCause.NO_HOST
        if self._state.is_cancelled(order):
            return SkipCause.CANCELLED
        if host.blocked:
            return SkipCause.BLOCKED
        if is_charged(entry) and min(self._budgets_left(host, entry)) <= 0:
            return SkipCause.BUDGET
        if host.unanswered and is_unreachable(host, order, now):
            return SkipCause.SILENT
        max_hold = self._state.crawl(order.crawl).settings.politeness.max_hold
        return SkipCause.HELD_TOO_LONG if host.held_until > now + max_hold else None

    def budget_left(self, crawl_id: str) -> float:
        limit, counts = self._state.crawl(crawl_id).settings.scope.max_pages, self._state.counts.get(crawl_id)
        spent = (counts.spent if counts else 0) + self.spent_elsewhere.get(crawl_id, 0)
        return math.inf if limit is None else limit - spent

    def _budgets_left(self, host: HostState, entry: Entry) -> tuple[float, float]:
        """Returns the pages left for the whole crawl, and on this host."""
        order, crawl_id = entry.order, entry.order.crawl_id
        limit = self._state.crawl(crawl_id).settings.max_pages_on(order.host)
        return self.budget_left(crawl_id), math.inf if limit is None else limit - host.queues[crawl_id].spent

    def _may_overspend(self, host: HostState, entry: Entry) -> bool:
        """Whether turns that await a verdict could use up a budget. The order then waits to see if they do."""
        if not is_charged(entry):
            return False
        crawl_id, (in_all, on_host) = entry.order.crawl_id, self._budgets_left(host, entry)
        if in_all <= self._in_flight.charged[crawl_id]:
            return True
        return on_host <= sum(t.charged and t.crawl_id == crawl_id for t in self._in_flight.slots(entry.order.host))

    def _dispatch(self, upcoming: NextTurn) -> Turn:
        (key, entry), requests = upcoming.top, not upcoming.skip_cause
        order, crawl_id = entry.order, entry.order.crawl_id
        self._dispatched += 1
        dispatch_id = f"{self._opened:.6f}/{self._dispatched}"
        self._store.mark_dispatched(key)
        charged = requests and is_charged(entry)
        self._in_flight.add(dispatch_id, InFlightTurn(key, order.host, crawl_id, charged), needs_slot=requests)
        queues = self._state.host(order.host).queues
        queues[crawl_id] = queues.pop(crawl_id)  # To the back, so that crawls alternate.
        first_key = url_key(crawl_id, order.url)
        first = None if key == first_key else self._store.entry(first_key)
        shared = self._state.prerequisites.result_for(order)
        return Turn(
            order,
            key,
            dispatch_id,
            entry.turn,
            entry.attempts,
            generation=shared.generation if shared else 0,
            earlier=first.last_visit if first else None,
            skip_cause=upcoming.skip_cause,
            delay=upcoming.limit.delay,
            connections=upcoming.limit.connections,
        )
