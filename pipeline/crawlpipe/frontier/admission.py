"""Adds new orders, and decides what becomes of those whose URL is known."""

from msgspec.structs import replace

from crawlpipe.frontier import sitemaps
from crawlpipe.frontier.contexts import offer_context
from crawlpipe.frontier.keys import is_later_round, key_for
from crawlpipe.frontier.passes import note_link
from crawlpipe.frontier.records import Entry, KeyedEntry, OrderState, new_entry
from crawlpipe.frontier.shorter_paths import offer_path
from crawlpipe.frontier.state import FrontierState
from crawlpipe.model.orders import Links, Order, Role, derive_id
from crawlpipe.model.seen_keys import SAME_SESSION, differ_in_session, is_plainer


def admit_order(state: FrontierState, order: Order) -> None:
    """Adds an order that must get a result of its own, such as a seed or a revisit."""
    first_key = state.first_key(order)
    key = key_for(state.store, order, first_key)
    known = state.store.entry(key)
    if known and not is_later_round(order, known.order):
        return
    if first := None if key == first_key else state.store.entry(first_key):
        first = note_link(state, KeyedEntry(first_key, first))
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
    template, meta_key = state.without_meta(links.template)
    ignored = state.crawl(template.crawl).settings.scope.ignore_parameters
    number = state.pass_number(template.crawl_id)
    for url in links.urls:
        key = state.first_key(template, url)
        known = state.store.entry(key)
        if sitemaps.needs_own_order(template, known.order if known else None):
            admit_order(state, replace(links.template, id=derive_id(key, "as a sitemap"), url=url, refetch=True))
            continue
        if known is None:
            id = derive_id(key, number) if number else derive_id(key)  # A pass may have deleted an order for this URL.
            state.add(key, new_entry(replace(template, id=id, url=url), meta_key))
            continue
        if number:
            known = note_link(state, KeyedEntry(key, known))
        if ignored and not known.plain_url and is_plainer(url, known.order.url, ignored):
            state.store.amend(key, known := replace(known, plain_url=url))
        if url == known.plain_url and not _was_requested(known):
            # robots.txt may forbid only the spelling that came first. If not, this one ends as `already_seen`.
            admit_order(state, replace(links.template, id=derive_id(key, "without parameters"), url=url))
        if differ_in_session(url, known.order.url, ignored):
            dropped = state.change_counts(template.crawl_id).dropped
            dropped[SAME_SESSION] = dropped.get(SAME_SESSION, 0) + 1
        if template.context is not None:
            known = offer_context(state, KeyedEntry(key, known), template.context)
        if template.follows_links:
            _admit_known_link(state, KeyedEntry(key, known), links.template)


def _was_requested(first: Entry) -> bool:
    return first.last_visit is not None and first.last_visit.requested


def _admit_known_link(state: FrontierState, first: KeyedEntry, template: Order) -> None:
    """Drops a link to a known URL, unless it would lead further than the known order does."""
    if first.entry.order.follows_links:
        offer_path(state, first, template)
        return
    link = replace(template, id=derive_id(first.key, "as a link"), url=first.entry.order.url)
    if known := state.store.entry(key := key_for(state.store, link, first.key)):
        offer_path(state, KeyedEntry(key, known), template)
    else:
        admit_order(state, link)
