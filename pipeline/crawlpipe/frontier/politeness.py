"""A host's delay and number of connections. The holds and retry times that it obeys come in verdicts."""

from collections.abc import Mapping
from typing import NamedTuple

from crawlpipe.frontier.records import HostState
from crawlpipe.model.crawls import Crawl, crawl_name_of, crawl_named, is_forgotten, is_shared
from crawlpipe.model.frontier_messages import HostCommand, Verdict
from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Order
from crawlpipe.model.urls import origin_of

RETRIES_BEFORE_SLOWDOWN = 2  # Each further retry later in a row doubles the delay, up to twice `retry.backoff`.
MAX_UNANSWERED = 10  # After this many requests in a row with no answer, an origin counts as unreachable,
UNREACHABLE_SECONDS = 600.0  # until this long has passed. Then one request tries it again.
MAX_UNANSWERED_ORIGINS = 32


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


def runnable_crawls(crawls: Mapping[str, Crawl], host: HostState) -> list[str]:
    """Returns the ids of the crawls that have orders queued on the host and may run, with shared orders first."""
    runnable = [crawl_id for crawl_id, queue in host.queues.items() if queue.queued and _may_run(crawls, crawl_id)]
    return sorted(runnable, key=is_shared, reverse=True) if len(runnable) > 1 else runnable


def _may_run(crawls: Mapping[str, Crawl], crawl_id: str) -> bool:
    paused = crawl_named(crawls, crawl_name_of(crawl_id)).state == "paused"
    return is_shared(crawl_id) or not (paused or is_forgotten(crawls, crawl_id))


def rate_limit(crawls: Mapping[str, Crawl], name: str, host: HostState, crawl_ids: list[str]) -> RateLimit:
    """Returns the strictest of the limits of these crawls, of the host's origins and of the operator."""
    present = [crawl_named(crawls, crawl_name_of(crawl_id)) for crawl_id in crawl_ids]
    settings = [crawl.settings for crawl in present]
    last_is_present = host.last_crawl_id in crawl_ids or any(crawl.id == host.last_crawl_id for crawl in present)
    leftover = 0.0 if last_is_present else host.last_delay  # A crawl's delay also follows its last request.
    configured, slowdown = max([leftover, *(each.delay_on(name) for each in settings)]), 0.0
    if (doublings := min(host.retry_streak - RETRIES_BEFORE_SLOWDOWN, 30)) > 0:
        doubled = max(0.1, configured, host.asked_delay, host.operator_delay) * 2.0**doublings
        slowdown = min(doubled, 2 * max((each.retry.backoff for each in settings), default=0.0))
    asked = Delays(configured, host.asked_delay, host.operator_delay, slowdown)
    return RateLimit(max(asked), min((each.connections_on(name) for each in settings), default=1), asked)


def is_unreachable(host: HostState, order: Order, now: float) -> bool:
    """Whether the order's origin has stopped answering. One dead subdomain says nothing of the others."""
    count, at = host.unanswered.get(origin_of(order.url), (0, 0.0))
    return count >= MAX_UNANSWERED and now < at + UNREACHABLE_SECONDS


def record_request(host: HostState, verdict: Verdict) -> None:
    """Records when a request ended, and its hold. Every verdict does this, even one that has lost its turn."""
    host.last_ended = max(host.last_ended, verdict.ended or 0.0)
    host.held_until = max(host.held_until, verdict.hold_until)


def record_answer(host: HostState, crawl: Crawl, order: Order, verdict: Verdict) -> None:
    """Records how the server answered. Only the verdict that wins its turn does this."""
    origin = origin_of(order.url) if order.host else ""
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
    count, _ = host.unanswered.pop(origin, (0, 0.0))
    if verdict.silent:
        host.unanswered[origin] = (count + 1, verdict.ended)
        if len(host.unanswered) > MAX_UNANSWERED_ORIGINS:
            del host.unanswered[next(iter(host.unanswered))]


def record_asked_delay(host: HostState, origin: str, delay: float) -> None:
    """Keeps the largest delay that the host's origins ask for. Only the origin that asked can lower it."""
    if delay > host.asked_delay or origin == host.asked_by:
        host.asked_delay, host.asked_by = delay, origin if delay else ""


def apply_command(host: HostState, command: HostCommand) -> None:
    """Applies an operator's command. `clear` also resets the failure counts, but not a hold of the server's."""
    if command.clear:
        host.operator_delay, host.operator_hold, host.blocked = 0.0, 0.0, False
        host.retry_streak, host.unanswered = 0, {}
    if command.delay is not None:
        host.operator_delay = command.delay
    if command.hold_until is not None:
        host.operator_hold = command.hold_until
    host.blocked |= command.block
