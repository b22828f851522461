"""Updates of any number of entries, a limited number a step, so that the event loop stays free."""

from msgspec.structs import replace

from crawlpipe.frontier import lists
from crawlpipe.frontier.limits import undo_cuts, visit_for_links
from crawlpipe.frontier.passes import take_into_pass
from crawlpipe.frontier.records import KeyedEntry
from crawlpipe.frontier.state import FrontierState
from crawlpipe.model.crawls import is_forgotten
from crawlpipe.model.progress import BulkUpdate, BulkUpdateKind


def run_bulk_updates(state: FrontierState, limit: int) -> None:
    """Updates up to `limit` entries. The updates run round-robin, so that a long one delays no other."""
    updates = state.bulk_updates
    while updates and limit > 0:
        update = next(iter(updates))
        del updates[update]
        done = _STEPS[update.kind](state, update, limit)
        if done == limit and update.kind not in (BulkUpdateKind.REOPEN, BulkUpdateKind.REFRESH):
            updates[update] = None
        limit -= done or 1


def _requeue(state: FrontierState, waiting: list[KeyedEntry]) -> int:
    for each in waiting:
        state.requeue(each)
    return len(waiting)


def _release(state: FrontierState, update: BulkUpdate, limit: int) -> int:
    """Stops early if the origin is awaited again, since its orders would only be parked again."""
    waiting = state.store.first(lists.parked(update.subject), limit)
    if waiting and all(update.subject in state.queue(entry.order).awaits for _, entry in waiting):
        return 0
    return _requeue(state, waiting)


def _cancel_crawl(state: FrontierState, update: BulkUpdate, limit: int) -> int:
    cancelled = state.crawl(update.subject).state == "cancelled"
    return _requeue(state, state.store.waiting_in_crawl(update.subject, limit)) if cancelled else 0


def _block_host(state: FrontierState, update: BulkUpdate, limit: int) -> int:
    blocked = state.host(update.subject).blocked
    return _requeue(state, state.store.waiting_on_host(update.subject, limit)) if blocked else 0


def _purge(state: FrontierState, update: BulkUpdate, limit: int) -> int:
    crawl_id, store = update.subject, state.store
    entries = store.in_crawl(crawl_id, limit)
    for key, entry in entries:
        state.save(key, entry, None)
    records = store.records_of_crawl(crawl_id, limit - len(entries))
    for topic, key in records:
        store.put_record(topic, key, None)
    if (done := len(entries) + len(records)) < limit:
        state.counts.pop(crawl_id, None)
        state.changed_crawls.add(crawl_id)
    return done


def _reopen(state: FrontierState, update: BulkUpdate, limit: int) -> int:
    """Orders that are still cut stay in their list, so this one goes on from an arrival."""
    if is_forgotten(state.crawls, crawl_id := update.subject):
        return 0
    entries = state.store.arrived_after(lists.cut(crawl_id), update.after, limit)
    for each in entries:
        undo_cuts(state, each)
    if len(entries) == limit:
        state.bulk_updates[replace(update, after=entries[-1].entry.arrival)] = None
    elif _is_last(state, update):
        state.change_counts(crawl_id).reopening = False
    return len(entries)


def _refresh(state: FrontierState, update: BulkUpdate, limit: int) -> int:
    if is_forgotten(state.crawls, crawl_id := update.subject):
        return 0
    counts, entries = state.change_counts(crawl_id), state.store.in_crawl(crawl_id, limit, update.after_key)
    counts.pass_began = counts.pass_began or state.now
    for each in entries:
        take_into_pass(state, each)
    if len(entries) == limit:
        state.bulk_updates[replace(update, after_key=entries[-1].key)] = None
    elif _is_last(state, update):
        counts.refreshing = False
    return len(entries)


def _is_last(state: FrontierState, ended: BulkUpdate) -> bool:
    return not any((each.kind, each.subject) == (ended.kind, ended.subject) for each in state.bulk_updates)


def _revisit(state: FrontierState, update: BulkUpdate, limit: int) -> int:
    forgotten = is_forgotten(state.crawls, update.subject)
    entries = [] if forgotten else state.store.first(lists.shortened(update.subject), limit)
    for each in entries:
        visit_for_links(state, each)
    return len(entries)


_STEPS = {
    BulkUpdateKind.RELEASE: _release,
    BulkUpdateKind.CANCEL_CRAWL: _cancel_crawl,
    BulkUpdateKind.BLOCK_HOST: _block_host,
    BulkUpdateKind.PURGE: _purge,
    BulkUpdateKind.REOPEN: _reopen,
    BulkUpdateKind.REVISIT: _revisit,
    BulkUpdateKind.REFRESH: _refresh,
}
