"""Which order goes next, and when."""

import math
from typing import NamedTuple

from crawlpipe.frontier.group_actions import is_charged
from crawlpipe.frontier.in_flight import Flight, Flights
from crawlpipe.frontier.politeness import Pace, is_given_up, pace_of, running_lanes
from crawlpipe.frontier.records import Entry, Host, url_key
from crawlpipe.frontier.state import Ledger
from crawlpipe.frontier.store import Stored, queue_line
from crawlpipe.model.turns import Bar, Turn
from crawlpipe.model.urls import origin_of

BUDGET_RECHECK_SECONDS = 0.25


class Plan(NamedTuple):
    """A host's next turn."""

    wake: float
    top: Stored
    pace: Pace
    bar: Bar | None = None


class Scheduler:
    def __init__(self, ledger: Ledger, flights: Flights, now: float) -> None:
        self._ledger, self._store, self._flights = ledger, ledger.store, flights
        self._opened = now  # The last owner may have made a request just before this.
        self._tickets = 0
        self.spent_elsewhere: dict[str, int] = {}

    def pick(self, now: float, room: int, effort: int) -> list[Turn]:
        """Up to `room` turns, from the ready hosts with the best orders. Looks at no more than `effort` hosts."""
        unplanned = self._ledger.unplanned
        while unplanned:
            name = unplanned.pop()
            self._schedule(name, self._plan(name, now), now)
        self._store.wake_hosts(now)
        turns: list[Turn] = []
        while len(turns) < room and effort > 0 and (ready := self._store.best_ready_host()) is not None:
            effort -= 1
            plan = self._plan(ready, now)
            if plan and plan.wake <= now:
                turns.append(self._dispatch(plan))
                plan = self._plan(ready, now)
            self._schedule(ready, plan, now)
        return turns

    def _schedule(self, name: str, plan: Plan | None, now: float) -> None:
        if plan:
            self._store.schedule(name, plan.wake, plan.top.entry.rank, now)
        elif any(lane.queued for lane in self._ledger.host(name).lanes.values()):
            self._store.schedule(name, math.inf, 0.0, now)  # A change of settings wakes every host in the schedule.
        else:
            self._store.unschedule(name)

    def _plan(self, name: str, now: float) -> Plan | None:
        host = self._ledger.host(name)
        lanes = running_lanes(self._ledger, host)
        if not lanes:
            return None
        pace = pace_of(self._ledger, name, host, lanes)
        due, best = self._due(name, host, pace), None
        for lane in lanes:
            for top in self._store.first(queue_line(name, lane)):
                if bar := self._bar(host, top.entry, now):
                    return Plan(now, top, pace, bar)
                wake = max(due, now + BUDGET_RECHECK_SECONDS) if self._may_overspend(host, top.entry) else due
                if best is None or wake < best.wake:
                    best = Plan(wake, top, pace)
        return best

    def _due(self, name: str, host: Host, pace: Pace) -> float:
        """When a connection is free and the delay has passed since the latest request began or ended."""
        slots = self._flights.slots(name)
        if len(slots) >= pace.connections or (pace.delay and any(not f.moment or f.hopping for f in slots)):
            return math.inf
        return self._rested(host, slots, pace)

    def hop_due(self, flight: Flight, now: float) -> float:
        """When a turn that holds a slot may make its next request."""
        host, slots = self._ledger.host(flight.host), self._flights.slots(flight.host)
        if host.blocked or self._ledger.crawl(flight.lane).state in ("paused", "cancelled"):
            return math.inf
        pace = pace_of(self._ledger, flight.host, host, [flight.lane, *running_lanes(self._ledger, host)])
        connecting = pace.delay and any(each.moment is None for each in slots)
        return max(self._rested(host, slots, pace), now + pace.delay if connecting else 0.0)

    def _rested(self, host: Host, slots: list[Flight], pace: Pace) -> float:
        latest = max(self._opened, host.last_ended, *(flight.moment or 0.0 for flight in slots))
        return max(latest + pace.delay, host.held_until, host.operator_hold)

    def _bar(self, host: Host, entry: Entry, now: float) -> Bar | None:
        order = entry.order
        crawl = self._ledger.crawl(order.crawl)
        if not order.host:
            return Bar.NO_HOST
        if crawl.state == "cancelled" and not order.asking:
            return Bar.CANCELLED
        if host.blocked:
            return Bar.BLOCKED
        if is_charged(entry) and min(self._budgets_left(host, entry)) <= 0:
            return Bar.BUDGET
        if host.silences and is_given_up(host, order, now):
            return Bar.SILENT
        return Bar.HELD_TOO_LONG if host.held_until > now + crawl.settings.politeness.max_hold else None

    def budget_left(self, lane: str) -> float:
        limit, tally = self._ledger.crawl(lane).settings.scope.max_pages, self._ledger.tallies.get(lane)
        return math.inf if limit is None else limit - (tally.spent if tally else 0) - self.spent_elsewhere.get(lane, 0)

    def _budgets_left(self, host: Host, entry: Entry) -> tuple[float, float]:
        """For the whole crawl, and on this host."""
        order, lane = entry.order, entry.order.lane
        limit = self._ledger.crawl(lane).settings.max_pages_on(order.host)
        return self.budget_left(lane), math.inf if limit is None else limit - host.lanes[lane].spent

    def _may_overspend(self, host: Host, entry: Entry) -> bool:
        """Whether turns that await a verdict could use up a budget. The order then waits to see if they do."""
        if not is_charged(entry):
            return False
        lane, (in_all, on_host) = entry.order.lane, self._budgets_left(host, entry)
        if in_all <= self._flights.charged[lane]:
            return True
        return on_host <= sum(each.charged and each.lane == lane for each in self._flights.slots(entry.order.host))

    def _dispatch(self, plan: Plan) -> Turn:
        key, entry = plan.top
        order, lane = entry.order, entry.order.lane
        self._tickets += 1
        ticket = f"{self._opened:.6f}/{self._tickets}"
        self._store.take(key)
        self._flights.add(ticket, Flight(key, order.host, lane, not plan.bar and is_charged(entry)), not plan.bar)
        lanes = self._ledger.host(order.host).lanes
        lanes[lane] = lanes.pop(lane)  # To the back, so that crawls take turns.
        first_key = url_key(lane, order.url)
        first = None if key == first_key else self._store.entry(first_key)
        robots = self._store.robots(origin_of(order.url)) if order.host else None
        return Turn(
            order,
            key,
            ticket,
            entry.turn,
            entry.attempts,
            generation=robots.generation if robots else 0,
            earlier=first.note if first else None,
            bar=plan.bar,
            delay=plan.pace.delay,
            connections=plan.pace.connections,
        )
