"""Checks one host's events for breaches, in order of time. It shares no code with the frontier, which it checks."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec import Struct

from crawlpipe.model.frontier_messages import HostCommand
from crawlpipe.model.messages import PartitionOffset, rfc3339

TOLERANCE_SECONDS = 0.005  # For the rounding of timers, and for clocks.
MAX_BREACHES_SHOWN = 10
MAX_CRAWLS_SHOWN = 20


class LoggedRequest(Struct, frozen=True, tag="request", array_like=True):
    began: float
    ended: float
    url: str
    crawl: str
    source: PartitionOffset
    assigned_at: float = 0.0  # When the worker that made it was assigned the host's partition.
    delay: float = 0.0
    connections: int = 1
    robots_checked: bool = True  # robots.txt applies to it.
    robots_ignored: bool = False  # It would apply, but for `politeness.robots`.
    forbidden: str | None = None  # Why robots.txt did not allow it.
    audited: bool = True  # Another crawl's request only sets the time for those that are.
    clock_offset: float = 0.0  # How far its times are ahead of the time of day.


class LoggedHold(Struct, frozen=True, tag="hold", array_like=True):
    since: float  # When the response that asked for it ended.
    until: float
    known_at: float  # When the frontier must have known, whatever else it had under way.
    dispatch_id: str
    assigned_at: float = 0.0


class LoggedCommand(Struct, frozen=True, tag="command", array_like=True):
    """An operator's command. What it lifts is lifted at once, and what it imposes binds from `known_at`."""

    command: HostCommand
    known_at: float
    sent_at: float = 0.0  # A time of day.


HostEvent = LoggedRequest | LoggedHold | LoggedCommand


@dataclass(frozen=True)
class Breach:
    kind: str  # delay, connections, hold or robots.
    at: str
    url: str
    crawl: str
    detail: str
    source: dict[str, int]  # Where the response stands in `fetched`.


@dataclass
class HostAudit:
    host: str
    requests: int = 0
    crawls: list[str] = field(default_factory=list)
    first: str | None = None
    last: str | None = None
    shortest_gap: float | None = None  # Seconds,
    delay: float | None = None  # and the delay that was in force then.
    most_connections: int = 0
    holds: int = 0
    holds_lifted: list[str] = field(default_factory=list)  # When an operator lifted a hold of the server's.
    robots_checked: int = 0  # Requests that were checked against robots.txt,
    robots_ignored: int = 0  # and those of crawls that had `politeness.robots` off.
    breaches: dict[str, int] = field(default_factory=dict)  # By kind.
    examples: list[Breach] = field(default_factory=list)


class PolitenessChecker:
    def __init__(self, host: str) -> None:
        self.audit = HostAudit(host)
        self._open: list[LoggedRequest] = []  # Also the latest, even if it has ended.
        self._holds: list[LoggedHold] = []
        self._commands = [LoggedCommand(HostCommand(host), 0.0)]  # What was in force after each of the latest.

    def add(self, event: HostEvent) -> None:
        match event:
            case LoggedRequest():
                if event.audited:
                    self._check(event)
                self._open = [*self._overlapping(event), event]
            case LoggedHold():
                self._holds = [hold for hold in self._holds if hold.until > event.since]
                self.audit.holds += all(hold.dispatch_id != event.dispatch_id for hold in self._holds)
                self._holds.append(event)
            case LoggedCommand(command=command):
                if command.clear and command.force:
                    self._lift_holds(event)
                self.audit.holds += command.block or command.hold_until is not None
                self._commands.append(LoggedCommand(_combine(self._commands[-1].command, command), event.known_at))

    def _lift_holds(self, event: LoggedCommand) -> None:
        if any(hold.until > event.known_at for hold in self._holds):
            self.audit.holds_lifted = [*self.audit.holds_lifted, rfc3339(event.sent_at)][-MAX_BREACHES_SHOWN:]
        self._holds = []

    def _operator_limits(self, now: float) -> HostCommand:
        """Returns the operator's limits: the mildest that the frontier may have known at that time."""
        while len(self._commands) > 1 and self._commands[1].known_at <= now:
            del self._commands[0]
        possible = [logged.command for logged in self._commands]
        delay, until = min(each.delay or 0.0 for each in possible), min(each.hold_until or 0.0 for each in possible)
        return HostCommand(self.audit.host, delay=delay, hold_until=until, block=all(each.block for each in possible))

    def _check(self, request: LoggedRequest) -> None:
        self._count(request)
        limits = self._operator_limits(request.began)
        for kind, detail in (*self._rate_breaches(request, limits), *self._hold_breaches(request, limits)):
            self._add_breach(kind, request, detail)
        if request.forbidden:
            self._add_breach("robots", request, request.forbidden)

    def _count(self, request: LoggedRequest) -> None:
        audit = self.audit
        audit.requests += 1
        audit.robots_checked += request.robots_checked
        audit.robots_ignored += request.robots_ignored
        audit.last = rfc3339(request.began - request.clock_offset)
        audit.first = audit.first or audit.last
        if request.crawl not in audit.crawls and len(audit.crawls) < MAX_CRAWLS_SHOWN:
            audit.crawls.append(request.crawl)

    def _overlapping(self, request: LoggedRequest) -> list[LoggedRequest]:
        return [each for each in self._open if _end_of(each, request) > request.began + TOLERANCE_SECONDS]

    def _rate_breaches(self, request: LoggedRequest, limits: HostCommand) -> Iterator[tuple[str, str]]:
        """Yields breaches of the connection limit and of the delay."""
        audit, at_once = self.audit, len(self._overlapping(request)) + 1
        audit.most_connections = max(audit.most_connections, at_once)
        if at_once > request.connections:
            yield "connections", f"{at_once} requests were open at once, and the limit was {request.connections}."
        if not self._open:
            return
        # With several connections the gap runs from start to start: one can end just as another is dispatched.
        latest = max(_end_of(each, request) if request.connections == 1 else each.began for each in self._open)
        gap, delay = max(0.0, request.began - latest), max(request.delay, limits.delay or 0.0)
        if audit.shortest_gap is None or gap < audit.shortest_gap:
            audit.shortest_gap, audit.delay = round(gap, 4), delay
        if gap < delay - TOLERANCE_SECONDS:
            yield "delay", f"It began {gap:.3f} s after the request before, and the delay was {delay:g} s."

    def _hold_breaches(self, request: LoggedRequest, limits: HostCommand) -> Iterator[tuple[str, str]]:
        began = request.began + TOLERANCE_SECONDS
        self._holds = [hold for hold in self._holds if hold.until > request.began]
        if ends := [hold.until for hold in self._holds if hold.until > began and _hold_applies(hold, request)]:
            yield "hold", f"The host was held until {rfc3339(max(ends) - request.clock_offset)}."
        elif limits.block or (limits.hold_until or 0.0) > began:
            yield "hold", f"An operator had {'blocked' if limits.block else 'held'} the host."

    def _add_breach(self, kind: str, request: LoggedRequest, detail: str) -> None:
        self.audit.breaches[kind] = self.audit.breaches.get(kind, 0) + 1
        if len(self.audit.examples) < MAX_BREACHES_SHOWN:
            at, source = rfc3339(request.began - request.clock_offset), request.source._asdict()
            self.audit.examples.append(Breach(kind, at, request.url, request.crawl, detail, source))


def _end_of(earlier: LoggedRequest, later: LoggedRequest) -> float:
    """Returns the earlier request's end, capped at a handover: a frozen worker records it only when it wakes."""
    handed_over = later.assigned_at > earlier.assigned_at
    return max(earlier.began, min(earlier.ended, later.assigned_at)) if handed_over else earlier.ended


def _hold_applies(hold: LoggedHold, request: LoggedRequest) -> bool:
    """Whether the hold applies. On one connection it does at once, unless its worker had lost the host."""
    owned_host = hold.assigned_at == request.assigned_at or hold.since <= request.assigned_at
    return (request.connections == 1 and owned_host) or hold.known_at <= request.began


def _combine(in_force: HostCommand, command: HostCommand) -> HostCommand:
    kept = HostCommand(command.host) if command.clear else in_force
    delay = kept.delay if command.delay is None else command.delay
    until = kept.hold_until if command.hold_until is None else command.hold_until
    return HostCommand(command.host, delay=delay, hold_until=until, block=kept.block or command.block)
