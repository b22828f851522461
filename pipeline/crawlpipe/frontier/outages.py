"""Keeps track of origins that have stopped answering. One dead subdomain says nothing of the others.

An origin that has served the crawl has an outage, and is waited for. Any other is given up after a few requests.
"""

from typing import Any

from msgspec.structs import replace

from crawlpipe.frontier.records import Entry, HostQueue, HostState, OrderState
from crawlpipe.frontier.state import FrontierState
from crawlpipe.model.frontier_messages import Verdict
from crawlpipe.model.orders import Order
from crawlpipe.model.outages import Outage
from crawlpipe.model.urls import origin_of

MISSES_FOR_OUTAGE = 3  # In a row, each on a URL's first try: a page that has failed before says nothing of its origin.
MAX_UNANSWERED = 10  # After this many requests in a row with no answer, an origin counts as unreachable,
UNREACHABLE_SECONDS = 600.0  # until this long has passed. Then one request tries it again.
MAX_REMEMBERED = 32  # Origins of a host, and orders of an outage.


def is_served(queue: HostQueue, order: Order, origin: str) -> bool:
    """Whether the origin has served the order's crawl a page."""
    if origin in queue.served:
        return True
    return not order.shared and order.via is not None and order.via.startswith(f"{origin}/")


def is_unreachable(state: FrontierState, order: Order, now: float) -> bool:
    """Whether the order is to fail without a request, since its origin has been given up."""
    host, origin = state.host(order.host), origin_of(order.url)
    outage = host.outages.get(origin)
    if is_served(state.queue(order), order, origin):
        limit = state.crawl(order.crawl).settings.retry.outage
        return bool(outage and outage.since and outage.page_seconds >= limit and now < outage.at + UNREACHABLE_SECONDS)
    count, at = host.unanswered.get(origin, (0, 0.0))
    return count >= MAX_UNANSWERED and now < at + UNREACHABLE_SECONDS and not (order.shared and outage)


def record_request(state: FrontierState, entry: Entry, verdict: Verdict, ended: float) -> Entry:
    """Records whether the origin answered. Returns the entry, which the caller saves, with what the try has cost it."""
    order, host, origin = entry.order, state.change_host(entry.order.host), origin_of(entry.order.url)
    _count_unanswered(host, origin, verdict, ended)
    if verdict.miss is None:
        if not order.shared:
            _record_served(state, order, origin)
        return replace(entry, last_miss=None) if entry.last_miss else entry
    if origin not in host.outages and is_served(state.queue(order), order, origin):
        _remember(host.outages, origin, Outage(ended))
    outage = host.outages.get(origin)
    if outage:
        _extend(state, outage, entry, verdict, ended)
    if not (verdict.free or (outage and _spares_attempts(state, outage, order))):
        return replace(entry, last_miss=verdict.miss)
    given_back = outage.spent.pop(verdict.key, 0) if outage and outage.since else 0
    demoted = verdict.free and not (verdict.offline or order.shared)
    free = entry.free_attempts + max(1, given_back)
    return replace(entry, free_attempts=free, last_miss=None, demotions=entry.demotions + demoted)


def _spares_attempts(state: FrontierState, outage: Outage, order: Order) -> bool:
    return bool(outage.since) and outage.seconds < state.crawl(order.crawl).settings.retry.outage


def _count_unanswered(host: HostState, origin: str, verdict: Verdict, ended: float) -> None:
    count, _ = host.unanswered.pop(origin, (0, 0.0))
    if verdict.silent and not verdict.free:
        _remember(host.unanswered, origin, (count + 1, ended))


def _record_served(state: FrontierState, order: Order, origin: str) -> None:
    queue = state.queue(order)
    state.host(order.host).outages.pop(origin, None)
    if origin not in queue.served:
        queue.served = [*queue.served[1 - MAX_REMEMBERED :], origin]


def _extend(state: FrontierState, outage: Outage, entry: Entry, verdict: Verdict, ended: float) -> None:
    """Adds a miss. One of robots.txt, or several of new pages, show that the origin is at fault."""
    order, first_try = entry.order, entry.attempts == 0
    outage.offline = verdict.offline
    outage.seconds, outage.at = outage.seconds_at(ended), ended
    if not order.shared:
        outage.page_seconds, outage.first_tries = outage.seconds, outage.first_tries + first_try
        if outage.since or first_try or verdict.offline or not outage.generation:
            known = state.prerequisites.result_for(order)
            outage.generation = known.generation if known else 0
        if not (outage.since or verdict.free):
            _remember(outage.spent, verdict.key, outage.spent.get(verdict.key, 0) + 1)
    if not outage.since and (order.shared or outage.first_tries >= MISSES_FOR_OUTAGE):
        outage.since = ended
        _give_attempts_back(state, outage, verdict.key)


def _give_attempts_back(state: FrontierState, outage: Outage, except_for: str) -> None:
    for key in [key for key in outage.spent if key != except_for]:
        attempts, entry = outage.spent.pop(key), state.store.entry(key)
        if entry and entry.state is not OrderState.DONE:
            state.store.amend(key, replace(entry, free_attempts=entry.free_attempts + attempts, last_miss=None))


def _remember(known: dict[str, Any], key: str, value: object) -> None:
    known[key] = value
    if len(known) > MAX_REMEMBERED:
        del known[next(iter(known))]
