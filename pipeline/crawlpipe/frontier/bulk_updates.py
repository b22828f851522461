"""Bulk release, cancel and purge, a limited number of entries a step, so that the event loop stays free."""

from crawlpipe.frontier.records import KeyedEntry
from crawlpipe.frontier.state import FrontierState
from crawlpipe.frontier.store import parked_list
from crawlpipe.model.progress import BulkUpdate, BulkUpdateKind


def run_bulk_updates(state: FrontierState, limit: int) -> None:
    """Updates up to `limit` entries. The updates run round-robin, so that a long one delays no other."""
    updates = state.position.bulk_updates
    while updates and limit > 0:
        update = updates.pop(0)
        batch = _entries_of(update, state, limit)
        for each in batch:
            if update.kind is BulkUpdateKind.PURGE:
                state.save(each.key, each.entry, None)
            else:
                state.requeue(each)
        if len(batch) == limit:
            updates.append(update)
        elif update.kind is BulkUpdateKind.PURGE:
            state.counts.pop(update.subject, None)
            state.changed_crawls.add(update.subject)
        limit -= len(batch) or 1


def _entries_of(update: BulkUpdate, state: FrontierState, limit: int) -> list[KeyedEntry]:
    store, subject = state.store, update.subject
    match update.kind:
        case BulkUpdateKind.RELEASE:
            return store.first(parked_list(subject), limit)
        case BulkUpdateKind.CANCEL_CRAWL:
            return store.waiting_in_crawl(subject, limit) if state.crawl(subject).state == "cancelled" else []
        case BulkUpdateKind.BLOCK_HOST:
            return store.waiting_on_host(subject, limit) if state.host(subject).blocked else []
        case BulkUpdateKind.PURGE:
            return store.in_crawl(subject, limit)
