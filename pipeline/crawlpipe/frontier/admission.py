"""Adds new orders, and decides what becomes of those whose URL is known."""

from msgspec.structs import replace

from crawlpipe.frontier.keys import is_later_round, key_for
from crawlpipe.frontier.records import Entry, KeyedEntry, OrderState, new_entry, url_key
from crawlpipe.frontier.shorter_paths import offer_path
from crawlpipe.frontier.state import FrontierState
from crawlpipe.model.orders import Links, Order, Role, derive_id


def admit_order(state: FrontierState, order: Order) -> None:
    """Adds an order that must get a result of its own, such as a seed or a revisit."""
    key, first_key = key_for(state.store, order), url_key(order.crawl_id, order.url)
    known = state.store.entry(key)
    if known and not is_later_round(order, known.order):
        return
    first = None if key == first_key else state.store.entry(first_key)
    entry = new_entry(*state.without_meta(order), first_key if first and _must_wait(state, order, first) else None)
    if known:  # Its turns go on from the earlier round's, so that a repeated verdict on that round is ignored.
        entry = replace(entry, turn=known.turn, first_turn=known.turn, free_deferrals=known.turn)
    state.add(key, entry, known)


def _must_wait(state: FrontierState, order: Order, first: Entry) -> bool:
    """Whether it waits for the URL's first order, to learn how that ended. A waiting prerequisite could deadlock."""
    if first.state is OrderState.DONE or order.not_before or state.will_be_skipped(order):
        return False
    return order.role is not Role.PREREQUISITE


def admit_links(state: FrontierState, links: Links) -> None:
    (template, meta_key), crawl_id = state.without_meta(links.template), links.template.crawl_id
    for url in links.urls:
        key = url_key(crawl_id, url)
        known = state.store.entry(key)
        if known is None:
            state.add(key, new_entry(replace(template, id=derive_id(key), url=url), meta_key))
        elif template.follows_links:
            _admit_known_link(state, KeyedEntry(key, known), links.template)


def _admit_known_link(state: FrontierState, first: KeyedEntry, template: Order) -> None:
    """Drops a link to a known URL, unless it would lead further than the known order does."""
    if first.entry.order.follows_links:
        offer_path(state, first, template)
        return
    link = replace(template, id=derive_id(first.key, "as a link"), url=first.entry.order.url)
    if known := state.store.entry(key := key_for(state.store, link)):
        offer_path(state, KeyedEntry(key, known), template)
    else:
        admit_order(state, link)
