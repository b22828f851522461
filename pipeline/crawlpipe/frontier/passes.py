"""Begins a new pass: queues each of a crawl's finished orders again, under the key that it has.

So a pass adds no state, and needs no links to reach a page that is known.
"""

from msgspec.structs import replace

from crawlpipe.frontier import sitemaps
from crawlpipe.frontier.limits import charge, was_charged
from crawlpipe.frontier.records import Entry, KeyedEntry, OrderState, new_entry
from crawlpipe.frontier.state import FrontierState
from crawlpipe.model.latest_results import LatestResults
from crawlpipe.model.orders import Order, derive_id
from crawlpipe.model.progress import BulkUpdateKind
from crawlpipe.model.seen_keys import without_session_ids


def begin_pass(state: FrontierState, crawl_id: str) -> None:
    counts = state.change_counts(crawl_id)
    counts.pass_number, counts.pass_began, counts.refreshing = state.crawl(crawl_id).latest_pass.number, 0.0, True
    counts.totals, counts.dropped, counts.shells, counts.partly_rendered = {}, {}, 0, 0
    counts.latest = LatestResults(retrying=counts.latest.retrying)
    state.add_bulk_update(BulkUpdateKind.REFRESH, crawl_id)


def note_link(state: FrontierState, known: KeyedEntry) -> Entry:
    """Notes that something has named the order's URL in this pass. Returns its entry."""
    key, entry = known
    if entry.linked_in < (number := state.pass_number(entry.order.crawl_id)):
        state.store.amend(key, entry := replace(entry, linked_in=number))
    return entry


def take_into_pass(state: FrontierState, known: KeyedEntry) -> None:
    """Queues an order that finished in an earlier pass, or deletes it if it is of no more use."""
    key, entry = known
    order = entry.order
    if entry.state is not OrderState.DONE or entry.pass_number >= state.pass_number(order.crawl_id) or order.repeat:
        return
    is_first = key == state.first_key(order)
    if order.resource or _is_abandoned(state, entry) or not (is_first or _is_needed_beside_first(state, order)):
        state.save(key, entry, None)
        if was_charged(entry) and entry.last_visit and not entry.last_visit.redirected:  # Its target keeps the charge.
            charge(state, order, -1)
    else:
        state.add(key, _next_entry(entry, _next_order(state, entry, is_first), is_first), entry)


def _is_needed_beside_first(state: FrontierState, later: Order) -> bool:
    """Whether a later order for a URL answers a seed or reads more. A redirect makes its revisit anew."""
    return later.is_visit and not later.chain and (later.answers_seed or _reads_more_than_first(state, later))


def _is_abandoned(state: FrontierState, entry: Entry) -> bool:
    """Whether it is no seed and led to nothing worth a visit, and no page had a link to it when all were read."""
    is_seed, visit = entry.order.is_seed_as_sent, entry.last_visit
    unlinked = entry.linked_in < state.crawl(entry.order.crawl).latest_pass.last_whole
    return unlinked and not is_seed and visit is not None and visit.expendable


def _next_order(state: FrontierState, entry: Entry, is_first: bool) -> Order:
    """Returns the order with a new id, and apart from the redirects and the session that once led to it."""
    order, crawl, url = entry.order, state.crawl(entry.order.crawl), entry.plain_url or entry.order.url
    is_seed = order.is_seed_as_sent
    return replace(
        order,
        id=derive_id(order.id, "pass", crawl.latest_pass.number),
        url=url if is_seed or not crawl.settings.scope.traps else without_session_ids(url),
        revision=crawl.revision,
        chain=(),
        cookies=(),
        answers_seed=is_seed,
        refetch=not is_first and _reads_more_than_first(state, order),
        conditional=False,
        not_before=0.0,
    )


def _reads_more_than_first(state: FrontierState, later: Order) -> bool:
    """Whether a later order for a URL needs a request of its own: as a sitemap, or for links."""
    first = state.store.entry(state.first_key(later))
    return first is None or sitemaps.needs_own_request(later) or later.follows_links > first.order.follows_links


def _next_entry(entry: Entry, order: Order, is_first: bool) -> Entry:
    """Its turns go on from the last pass's, so that a repeated verdict of that pass is ignored."""
    return replace(
        new_entry(order, entry.meta_key),
        turn=entry.turn,
        pass_turn=entry.turn,
        first_id=entry.first_id or entry.order.id,
        last_visit=entry.last_visit,
        last_success=entry.latest_success,
        linked_in=entry.linked_in,
        paid=entry.paid or bool(entry.attempts or (entry.last_visit and entry.last_visit.requested)) or not is_first,
        charged=was_charged(entry),
        cuts=entry.cuts,
        leaf=entry.leaf,
    )
