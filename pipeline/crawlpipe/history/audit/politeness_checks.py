"""Judges what happened on one host, in order of time. It shares no code with the frontier, which it checks."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec import Struct

from crawlpipe.model.frontier_messages import HostCommand
from crawlpipe.model.messages import PartitionOffset, rfc3339

TOLERANCE_SECONDS = 0.005  # For the rounding of timers, and for clocks.
MAX_BREACHES_SHOWN = 10
MAX_CRAWLS_SHOWN = 20


class Request(Struct, frozen=True, tag="request", array_like=True):
    began: float
    ended: float
    url: str
    crawl: str
    source: PartitionOffset
    owner: float = 0.0  # When the worker that made it took the host's partition over.
    delay: float = 0.0
    connections: int = 1
    obeys: bool = True  # robots.txt applies to it.
    ignores: bool = False  # It would, but for `politeness.robots`.
    forbidden: str | None = None  # Why robots.txt did not allow it.
    audited: bool = True  # Another crawl's request only sets the time for those that are.


class Hold(Struct, frozen=True, tag="hold", array_like=True):
    since: float  # When the response that asked for it ended.
    until: float
    known: float  # When the frontier must have known, whatever else it had under way.
    dispatch_id: str
    owner: float = 0.0


class Command(Struct, frozen=True, tag="command", array_like=True):
    """What an operator lifts is lifted at once. What one imposes binds from `known`."""

    said: HostCommand
    known: float


Happening = Request | Hold | Command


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
    robots_checked: int = 0  # Requests that were checked against robots.txt,
    robots_ignored: int = 0  # and those of crawls that had `politeness.robots` off.
    breaches: dict[str, int] = field(default_factory=dict)  # By kind.
    examples: list[Breach] = field(default_factory=list)


class Conduct:
    def __init__(self, host: str) -> None:
        self.audit = HostAudit(host)
        self._open: list[Request] = []  # Also the latest, even if it has ended.
        self._holds: list[Hold] = []
        self._commands = [Command(HostCommand(host), 0.0)]  # All that stood after each of the latest commands.

    def take(self, happening: Happening) -> None:
        match happening:
            case Request():
                if happening.audited:
                    self._examine(happening)
                self._open = [*self._overlapping(happening), happening]
            case Hold():
                self._holds = [hold for hold in self._holds if hold.until > happening.since]
                self.audit.holds += all(hold.dispatch_id != happening.dispatch_id for hold in self._holds)
                self._holds.append(happening)
            case Command(said=said):
                self.audit.holds += said.block or said.hold_until is not None
                self._commands.append(Command(_after(self._commands[-1].said, said), happening.known))

    def _imposed(self, now: float) -> HostCommand:
        """The mildest of what the frontier may have known."""
        while len(self._commands) > 1 and self._commands[1].known <= now:
            del self._commands[0]
        said = [command.said for command in self._commands]
        delay, until = min(each.delay or 0.0 for each in said), min(each.hold_until or 0.0 for each in said)
        return HostCommand(self.audit.host, delay=delay, hold_until=until, block=all(each.block for each in said))

    def _examine(self, request: Request) -> None:
        self._count(request)
        imposed = self._imposed(request.began)
        for kind, detail in (*self._pacing(request, imposed), *self._holding(request, imposed)):
            self._breach(kind, request, detail)
        if request.forbidden:
            self._breach("robots", request, request.forbidden)

    def _count(self, request: Request) -> None:
        audit = self.audit
        audit.requests += 1
        audit.robots_checked += request.obeys
        audit.robots_ignored += request.ignores
        audit.last = rfc3339(request.began)
        audit.first = audit.first or audit.last
        if request.crawl not in audit.crawls and len(audit.crawls) < MAX_CRAWLS_SHOWN:
            audit.crawls.append(request.crawl)

    def _overlapping(self, request: Request) -> list[Request]:
        return [each for each in self._open if _end_of(each, request) > request.began + TOLERANCE_SECONDS]

    def _pacing(self, request: Request, imposed: HostCommand) -> Iterator[tuple[str, str]]:
        """With several connections the gap runs from start to start: one can end just as another is dispatched."""
        audit, at_once = self.audit, len(self._overlapping(request)) + 1
        audit.most_connections = max(audit.most_connections, at_once)
        if at_once > request.connections:
            yield "connections", f"{at_once} requests were open at once, and the limit was {request.connections}."
        if not self._open:
            return
        latest = max(_end_of(each, request) if request.connections == 1 else each.began for each in self._open)
        gap, delay = max(0.0, request.began - latest), max(request.delay, imposed.delay or 0.0)
        if audit.shortest_gap is None or gap < audit.shortest_gap:
            audit.shortest_gap, audit.delay = round(gap, 4), delay
        if gap < delay - TOLERANCE_SECONDS:
            yield "delay", f"It began {gap:.3f} s after the request before, and the delay was {delay:g} s."

    def _holding(self, request: Request, imposed: HostCommand) -> Iterator[tuple[str, str]]:
        began = request.began + TOLERANCE_SECONDS
        self._holds = [hold for hold in self._holds if hold.until > request.began]
        if ends := [hold.until for hold in self._holds if hold.until > began and _binds(hold, request)]:
            yield "hold", f"The host was held until {rfc3339(max(ends))}."
        elif imposed.block or (imposed.hold_until or 0.0) > began:
            yield "hold", f"An operator had {'blocked' if imposed.block else 'held'} the host."

    def _breach(self, kind: str, request: Request, detail: str) -> None:
        self.audit.breaches[kind] = self.audit.breaches.get(kind, 0) + 1
        if len(self.audit.examples) < MAX_BREACHES_SHOWN:
            at, source = rfc3339(request.began), request.source._asdict()
            self.audit.examples.append(Breach(kind, at, request.url, request.crawl, detail, source))


def _end_of(earlier: Request, later: Request) -> float:
    """A worker that was frozen notes an end only when it wakes, long after another has taken over."""
    return max(earlier.began, min(earlier.ended, later.owner)) if later.owner > earlier.owner else earlier.ended


def _binds(hold: Hold, request: Request) -> bool:
    """On one connection a hold binds the very next request, unless it came from a worker that had lost the host."""
    at_once = request.connections == 1 and (hold.owner == request.owner or hold.since <= request.owner)
    return at_once or hold.known <= request.began


def _after(standing: HostCommand, command: HostCommand) -> HostCommand:
    kept = HostCommand(command.host) if command.clear else standing
    return HostCommand(
        command.host,
        delay=kept.delay if command.delay is None else command.delay,
        hold_until=kept.hold_until if command.hold_until is None else command.hold_until,
        block=kept.block or command.block,
    )
