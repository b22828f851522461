"""Gives each page the first context that is named for it, so that what a crawl gets does not depend on timing."""

from typing import Any

from msgspec.structs import replace

from crawlpipe.frontier.limits import reopen
from crawlpipe.frontier.records import Entry, KeyedEntry, OrderState
from crawlpipe.frontier.state import FrontierState
from crawlpipe.model.orders import Order


def note_context(state: FrontierState, first: KeyedEntry, context: Any) -> Entry:
    """Gives a URL's first order the context, unless it has one. Returns its entry."""
    key, entry = first
    if context is not None and entry.order.context is None:
        state.store.amend(key, entry := replace(entry, order=replace(entry.order, context=context)))
    return entry


def offer_context(state: FrontierState, first: KeyedEntry, context: Any) -> Entry:
    """Gives it the context as `note_context` does, and queues the order again if it has finished without one."""
    entry = note_context(state, first, context)
    if entry is not first.entry and entry.state is OrderState.DONE:
        return visit_with_context(state, KeyedEntry(first.key, entry))
    return entry


def visit_with_context(state: FrontierState, finished: KeyedEntry) -> Entry:
    """Queues an order that has finished without its context. A repeating seed's next round brings it instead."""
    key, entry = finished
    if not (entry.order.repeat or state.is_cancelled(entry.order)):
        return reopen(state, finished)
    if visit := entry.last_visit:  # That round must not end in a 304.
        state.store.amend(key, entry := replace(entry, last_visit=replace(visit, etag=None, last_modified=None)))
    return entry


def with_first_context(later: Order, first: Entry) -> Order:
    """Returns a later order for a URL with the URL's context. A series that only passes through keeps its own."""
    passes_through = later.chain and first.last_visit and first.last_visit.redirected
    return later if first.order.context is None or passes_through else replace(later, context=first.order.context)
