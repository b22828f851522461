"""Keeps track of origins that have stopped answering. One dead subdomain says nothing of the others.

An origin that has served the crawl has an outage, and is waited for. Any other is given up after a few requests.
"""

from typing import Any

from msgspec.structs import replace

from crawlpipe.frontier import lists
from crawlpipe.frontier.records import Entry, HostQueue, HostState, KeyedEntry, OrderState
from crawlpipe.frontier.state import FrontierState
from crawlpipe.model.crawls import is_forgotten
from crawlpipe.model.frontier_messages import Verdict
from crawlpipe.model.orders import Order
from crawlpipe.model.outages import Outage
from crawlpipe.model.urls import origin_of

MISSES_FOR_OUTAGE = 3  # In a row, each on a URL's first try: a page that has failed before says nothing of its origin.
MAX_UNANSWERED = 10  # After this many requests in a row with no answer, an origin counts as unreachable,
UNREACHABLE_SECONDS = 600.0  # until this long has passed. Then one request tries it again.
MAX_REMEMBERED = 32  # Origins of a host, and orders of an outage.
MAX_SAMPLED_PLACE = 100_000  # In a queue. Finding a place takes a scan up to it.
GOLDEN_RATIO = (5**0.5 - 1) / 2  # Its multiples, less their whole parts, spread evenly however many are taken.


def is_served(queue: HostQueue, order: Order, origin: str) -> bool:
    """Whether the origin has served the order's crawl a page."""
    if origin in queue.served:
        return True
    return not order.shared and order.via is not None and order.via.startswith(f"{origin}/")


def is_unreachable(state: FrontierState, entry: Entry, now: float) -> bool:
    """Whether the order is to fail without a request, since its origin has been given up."""
    order = entry.order
    host, origin = state.host(order.host), origin_of(order.url)
    outage = host.outages.get(origin)
    if is_served(state.queue(order), order, origin):
        return outage is not None and _is_given_up(state, outage, order) and not _may_try_again(outage, entry, now)
    count, at = host.unanswered.get(origin, (0, 0.0))
    return count >= MAX_UNANSWERED and now < at + UNREACHABLE_SECONDS and not (order.shared and outage)


def _is_given_up(state: FrontierState, outage: Outage, order: Order) -> bool:
    return bool(outage.since) and outage.page_seconds >= state.crawl(order.crawl).settings.retry.outage


def _may_try_again(outage: Outage, entry: Entry, now: float) -> bool:
    """Whether time has passed since the latest miss, or the user has since asked for this page again."""
    is_asked_again = entry.order.refetch or entry.pass_turn > 0
    return now >= outage.at + UNREACHABLE_SECONDS or (is_asked_again and entry.arrival > outage.arrivals)


def forget_if_given_up(state: FrontierState, entry: Entry, now: float) -> None:
    """Lets a new page start afresh on an origin that was given up. Retries would do so for ever."""
    order = entry.order
    if entry.attempts or order.shared:
        return
    outage = state.host(order.host).outages.get(origin := origin_of(order.url))
    if outage and _is_given_up(state, outage, order) and _may_try_again(outage, entry, now):
        del state.change_host(order.host).outages[origin]


def other_page_to_try(state: FrontierState, order: Order) -> KeyedEntry | None:
    """Returns a page from elsewhere in the queue, if pages miss although the probes are answered.

    The head of the queue may be a long run of broken pages, which must not pass for an outage.
    """
    outage = state.host(order.host).outages.get(origin := origin_of(order.url))
    if order.shared or not (outage and outage.page_seconds):
        return None
    if not ((probe := state.prerequisites.result_for(order)) and probe.generation > outage.generation):
        return None
    place = int(probe.generation * GOLDEN_RATIO % 1 * min(state.queue(order).queued, MAX_SAMPLED_PLACE))
    other = state.store.at_place(lists.queued(order.host, order.crawl_id), place)
    return other if other and origin_of(other.entry.order.url) == origin else None


def states_of_waiters(state: FrontierState, entry: Entry) -> set[str] | None:
    """Returns the states of the crawls that wait for a probe, or None if the order is no probe."""
    order, target = entry.order, entry.order.robots_target
    if not (target and target.host == order.host):
        return None
    if not (entry.free_attempts or target.origin in state.host(order.host).outages):
        return None
    queues = state.queues(order.host).by_crawl.items()
    waiting = (crawl_id for crawl_id, queue in queues if queue.open and target.origin in queue.awaits)
    return {state.crawl(crawl_id).state for crawl_id in waiting if not is_forgotten(state.crawls, crawl_id)}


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
    outage.offline, outage.arrivals = verdict.offline, state.position.arrivals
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
