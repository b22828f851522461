"""Page budgets, and going on with what a limit cut short once the settings allow it."""

import math

from msgspec.structs import replace

from crawlpipe.frontier import sitemaps
from crawlpipe.frontier.records import Entry, KeyedEntry, new_entry, order_key
from crawlpipe.frontier.state import FrontierState
from crawlpipe.model.limits import MAX_BYTES, MAX_DEPTH, MAX_PAGES, MAX_PAGES_PER_HOST
from crawlpipe.model.orders import Order, Purpose, derive_id
from crawlpipe.model.progress import OTHER_LABELS
from crawlpipe.model.scope import depth_left


def is_charged(entry: Entry) -> bool:
    """Whether its next request counts against the page budgets. A retry or a revisit has been counted already."""
    return entry.attempts == 0 and entry.order.purpose is Purpose.PAGE and not (entry.order.chain or entry.paid)


def was_charged(entry: Entry) -> bool:
    """Whether a finished order has cost the budgets a page, in this pass or an earlier one."""
    is_page = sitemaps.counts_as_page(entry.order, entry.final_verdict.label if entry.final_verdict else None)
    return entry.charged or (entry.attempts > 0 and is_page and is_charged(replace(entry, attempts=0)))


def charge(state: FrontierState, order: Order, pages: int) -> None:
    """Counts pages against the crawl's budget and its host's. A negative number gives them back."""
    for counts in (state.change_counts(order.crawl_id), state.change_queue(order)):
        counts.spent = max(counts.spent + pages, 0)


def budget_left(state: FrontierState, crawl_id: str) -> float:
    if (limit := state.crawl(crawl_id).settings.scope.max_pages) is None:
        return math.inf
    own = state.counts.get(crawl_id)
    return limit - (own.spent if own else 0) - sum(counts.spent for counts in state.elsewhere(crawl_id))


def host_budget_left(state: FrontierState, order: Order) -> float:
    limit = state.crawl(order.crawl).settings.max_pages_on(order.host)
    return math.inf if limit is None else limit - state.queue(order).spent


def pages_allowed(state: FrontierState, crawl_id: str, host: str) -> float:
    """Returns how many more pages the budgets let a crawl fetch from a host. A later pass's are paid for already."""
    if state.pass_number(crawl_id):
        return math.inf
    limit = state.crawl(crawl_id).settings.max_pages_on(host) or math.inf
    return min(budget_left(state, crawl_id), limit - state.queues(host).by_crawl[crawl_id].spent)


def depth_left_of(state: FrontierState, order: Order) -> int:
    return depth_left(order, state.crawl(order.crawl).settings.scope)


def is_cut_by_depth(state: FrontierState, crawl_id: str) -> bool:
    """Whether `scope.max_depth` has cut the crawl on any partition."""
    return any(MAX_DEPTH in counts.cuts for counts in (state.counts[crawl_id], *state.elsewhere(crawl_id)))


def undo_cuts(state: FrontierState, finished: KeyedEntry) -> None:
    """Goes on with a finished order, if the limit that cut it short no longer would."""
    entry = finished.entry
    if not entry.cuts or state.is_cancelled(entry.order):
        return
    if _needs_new_result(state, entry):
        reopen(state, finished)
    elif MAX_DEPTH in entry.cuts and not _was_never_fetched(entry) and depth_left_of(state, entry.order) > 0:
        visit_for_links(state, finished)


def _was_never_fetched(entry: Entry) -> bool:
    return entry.attempts == 0 and entry.leaf and entry.order.purpose is Purpose.PAGE


def _needs_new_result(state: FrontierState, entry: Entry) -> bool:
    order, cuts = entry.order, entry.cuts
    if MAX_PAGES in cuts or MAX_PAGES_PER_HOST in cuts:
        return min(budget_left(state, order.crawl_id), host_budget_left(state, order)) > 0
    if MAX_DEPTH in cuts and _was_never_fetched(entry):
        return depth_left_of(state, order) >= 0
    # A repeating seed's next round reads the whole body anyway.
    return (
        MAX_BYTES in cuts and not order.repeat and state.crawl(order.crawl).settings.fetch.max_bytes > cuts[MAX_BYTES]
    )


def reopen(state: FrontierState, finished: KeyedEntry) -> Entry:
    """Queues the order again. Its next result replaces the last, and has a new id, or it would pass for a duplicate."""
    key, entry = finished
    _uncount_result(state, entry)
    id, revision = derive_id(entry.order.id, "reopened"), state.crawl(entry.order.crawl).revision
    order = replace(entry.order, id=id, revision=revision, conditional=False, not_before=0.0)
    again = replace(new_entry(order, entry.meta_key), turn=entry.turn, attempts=entry.attempts)
    free = {"free_attempts": entry.attempts, "free_deferrals": entry.turn - entry.attempts}
    kept = {"first_id": entry.first_id or entry.order.id, "first_turn": entry.first_turn}
    again = replace(again, linked_in=entry.linked_in, paid=entry.paid, last_success=entry.latest_success)
    again = replace(again, charged=entry.charged, plain_url=entry.plain_url)
    return state.add(key, replace(again, last_visit=entry.last_visit, **free, **kept), entry)


def _uncount_result(state: FrontierState, entry: Entry) -> None:
    if (final := entry.final_verdict) and final.label and entry.pass_number == state.pass_number(entry.order.crawl_id):
        labels = (counts := state.change_counts(entry.order.crawl_id)).totals[final.group]
        label = final.label if final.label in labels else OTHER_LABELS
        counts.latest.remove(final.result, final.group, label)
        labels[label] -= 1
        if not labels[label]:
            del labels[label]


def visit_for_links(state: FrontierState, finished: KeyedEntry) -> None:
    """Queues an order that fetches a finished page again, only to follow its links. The page's result stands."""
    key, entry = finished
    cuts = {setting: value for setting, value in entry.cuts.items() if setting != MAX_DEPTH}
    state.save(key, entry, replace(entry, cuts=cuts, shortened=False))
    old, revision = entry.order, state.crawl(entry.order.crawl).revision
    seed = old.lineage.moved_to or old.lineage.seed
    id = derive_id(state.first_key(old), "links", depth_left_of(state, old), revision, seed)
    child = old.child(id, old.url, old.host, old.role, old.lineage.priority / (1 + old.depth), old.depth)
    order = replace(child, purpose=Purpose.LINKS, via=old.via, revision=revision, refetch=True)
    order = replace(order, cookies=old.cookies, post=old.post, posted=old.posted, context=old.context)
    if state.store.entry(order_key(order)) is None:
        state.add(order_key(order), new_entry(order, entry.meta_key))
