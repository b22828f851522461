"""One host's open orders in a crawl, what delays them, and how long they will take."""

from typing import Literal

from msgspec import Struct

DelaySource = Literal["crawl", "robots.txt", "operator", "setbacks"]
HoldCause = Literal["retry_after", "http_429", "processor"]


class HostTimes(Struct, omit_defaults=True, gc=False):
    """Where the time of a host's latest turns went, as averages. Times are in seconds."""

    response: float = 0.0
    fetch: float = 0.0  # In the fetch agent beside the request, as in `before_fetch` processors.
    verdict: float = 0.0  # From the end of the request until the frontier had the verdict.
    in_orders: float = 0.0  # The part of that for which the verdict waited in `orders`.
    hops: float = 0.0  # Redirects that a turn has followed itself, each after a delay.
    pages: int = 0  # Responses in the averages, up to a few. A robots.txt stands in only until there is one.
    fault: str | None = None  # The reason, if the latest request got no answer or an error that may pass.
    login: str | None = None  # The id of its crawl, if the latest turn was a step of a login.


class OtherCrawls(Struct, frozen=True, omit_defaults=True, gc=False):
    """The other crawls that slow a crawl down on a host."""

    name: str  # The one whose delay applies, or else any.
    count: int = 1
    turns: int = 0  # About how many requests they make before its queue is empty.
    strict_turns: int = 0  # If the named one's delay applies: for how many turns,
    own_delay: float = 0.0  # and the delay after those.


class HostBacklog(Struct, frozen=True, omit_defaults=True, gc=False):
    """Its times are times of day."""

    host: str
    open: int
    queued: int
    delay: float
    delay_source: DelaySource
    connections: int
    held_until: float = 0.0
    operator_hold: float = 0.0
    retry_at: float = 0.0
    down_since: float = 0.0  # Of an origin that the crawl waits for.
    offline: bool = False  # That is the fault of the worker's network.
    held_by: HoldCause | None = None
    awaits_robots: bool = False
    awaits_login: bool = False
    times: HostTimes | None = None
    others: OtherCrawls | None = None
    allowed: int | None = None  # The pages that the budgets leave it, if that is fewer than it has open.

    def seconds_left(self, now: float) -> float:
        """Returns how long its orders take at the present pace, once any hold has ended."""
        wait = max(0.0, self.held_until - now, self.operator_hold - now)
        turns = self.open if self.awaits_robots or self.awaits_login else self.queued
        share = min(1.0, self.allowed / max(1, turns)) if self.allowed is not None else 1.0
        turns += self.others.turns if self.others else 0
        seconds = turns * self._turn_seconds(self.delay)
        if self.others and 0 < (strict := self.others.strict_turns) < turns:
            afterwards = (turns - strict) * self._turn_seconds(self.others.own_delay)
            seconds = strict * self._turn_seconds(self.delay) + afterwards
        return max(wait + share * seconds, self.retry_at - now)

    def timed_orders(self, now: float) -> int:
        """Returns how many orders `seconds_left` covers: not those that wait for a render or another page."""
        return self.open if self.awaits_robots or self.awaits_login or self.retry_at > now else self.queued

    def _turn_seconds(self, delay: float) -> float:
        """A connection is taken until the verdict is in, and the delay runs from the end of the request."""
        if (times := self.times) is None:
            return delay
        busy = times.fetch + times.response + times.hops * (delay + times.response)
        if self.connections == 1:
            return busy + max(delay, times.verdict)
        return max(delay * (1 + times.hops), (busy + times.verdict) / self.connections)
