"""A host's delay and number of connections. The holds and retry times that it obeys come in verdicts."""

from collections.abc import Collection
from typing import NamedTuple

from crawlpipe.frontier.records import HostState
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.frontier_messages import HostCommand, Verdict
from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Order
from crawlpipe.model.partition_time import shifted
from crawlpipe.model.settings import CrawlSettings

RETRIES_BEFORE_SLOWDOWN = 2  # Each further retry later in a row doubles the delay, up to twice `retry.backoff`.


class Delays(NamedTuple):
    """The delay that each party asks for on a host. The largest applies."""

    crawls: float
    origin: float
    operator: float
    slowdown: float


class RateLimit(NamedTuple):
    delay: float
    connections: int
    asked: Delays


class Pace(NamedTuple):
    """What a crawl's settings ask for on a host."""

    delay: float = 0.0
    connections: int = 1
    backoff: float = 0.0


def pace_of(settings: CrawlSettings, host: str) -> Pace:
    return Pace(settings.delay_on(host), settings.connections_on(host), settings.retry.backoff)


def strictest(paces: Collection[Pace]) -> Pace:
    if len(paces) <= 1:
        return next(iter(paces), Pace())
    delays, connections, backoffs = zip(*paces, strict=True)
    return Pace(max(delays), min(connections), max(backoffs))


def rate_limit(host: HostState, pace: Pace, last_crawl_is_present: bool) -> RateLimit:
    """Returns the strictest of the limits of the crawls, of the host's origins and of the operator."""
    leftover = 0.0 if last_crawl_is_present else host.last_delay  # A crawl's delay also follows its last request.
    configured, slowdown = max(leftover, pace.delay), 0.0
    if (doublings := min(host.retry_streak - RETRIES_BEFORE_SLOWDOWN, 30)) > 0:
        doubled = max(0.1, configured, host.asked_delay, host.operator_delay) * 2.0**doublings
        slowdown = min(doubled, 2 * pace.backoff)
    asked = Delays(configured, host.asked_delay, host.operator_delay, slowdown)
    return RateLimit(max(asked), pace.connections, asked)


def record_request(host: HostState, verdict: Verdict) -> None:
    """Records when a request ended, and its hold. Every verdict does this, even one that has lost its turn."""
    host.last_ended = max(host.last_ended, verdict.ended or 0.0)
    if verdict.hold_until > host.held_until:
        host.held_until, host.held_by = verdict.hold_until, verdict.held_by


def record_answer(host: HostState, crawl: Crawl, order: Order, verdict: Verdict) -> None:
    """Records how the server answered. Only the verdict that wins its turn does this."""
    origin = order.origin
    if verdict.asked_delay is not None and verdict.asked_delay > host.asked_delay:
        record_asked_delay(host, origin, verdict.asked_delay)
    if verdict.ended is None:
        return
    host.last_crawl_id = crawl.id if order.shared else order.crawl_id
    host.last_delay = crawl.settings.delay_on(order.host)
    if verdict.group is Group.RETRY_LATER:
        host.retry_streak += 1
    elif not verdict.silent:
        host.retry_streak = 0


def record_asked_delay(host: HostState, origin: str, delay: float) -> None:
    """Keeps the largest delay that the host's origins ask for. Only the origin that asked can lower it."""
    if delay > host.asked_delay or origin == host.asked_by:
        host.asked_delay, host.asked_by = delay, origin if delay else ""


def apply_command(host: HostState, command: HostCommand, clock_offset: float) -> None:
    """Applies an operator's command. `clear` also resets the failure counts, but a server's hold only by force."""
    if command.clear:
        host.operator_delay, host.operator_hold, host.blocked = 0.0, 0.0, False
        host.retry_streak, host.unanswered, host.outages = 0, {}, {}
        host.held_until = 0.0 if command.force else host.held_until
    if command.delay is not None:
        host.operator_delay = command.delay
    if command.hold_until is not None:
        host.operator_hold = shifted(command.hold_until, clock_offset)
    host.blocked |= command.block
