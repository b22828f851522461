"""Adds new orders, and decides what becomes of those whose URL is known."""

from msgspec.structs import replace

from crawlpipe.frontier.records import Entry, OrderState, url_key
from crawlpipe.frontier.state import FrontierState, rank_of
from crawlpipe.model.orders import Links, Order, Role, derive_id


def admit_order(state: FrontierState, order: Order) -> None:
    """Adds an order that must get a result of its own, such as a seed or a revisit."""
    key, first_key = state.store.key_for(order), url_key(order.crawl_id, order.url)
    if state.store.entry(key) is None:
        first = None if key == first_key else state.store.entry(first_key)
        state.add(key, order, awaits=first_key if first and _must_wait(state, order, first) else None)


def _must_wait(state: FrontierState, order: Order, first: Entry) -> bool:
    """Whether it waits for the URL's first order, to learn how that ended. A waiting prerequisite could deadlock."""
    if first.state is OrderState.DONE or order.not_before or state.will_be_skipped(order):
        return False
    return order.role is not Role.PREREQUISITE


def admit_links(state: FrontierState, links: Links) -> None:
    template, crawl_id = links.template, links.template.crawl_id
    for url in links.urls:
        key = url_key(crawl_id, url)
        known = state.store.entry(key)
        if known is None:
            state.add(key, replace(template, id=derive_id(key), url=url))
        elif template.follows_links:
            _admit_known_link(state, key, known, template)


def _admit_known_link(state: FrontierState, key: str, known: Entry, template: Order) -> None:
    """Drops a link to a known URL, unless it would lead further than the known order does."""
    order = known.order
    if not order.follows_links:
        admit_order(state, replace(template, id=derive_id(key, "as a link"), url=order.url))
    elif known.state is not OrderState.DONE and template.depth < order.depth:
        nearer = replace(order, depth=template.depth, via=template.via, priority=max(order.priority, template.priority))
        rank = min(known.rank, rank_of(nearer)) if known.state is OrderState.QUEUED else known.rank
        state.store.amend(key, replace(known, order=nearer, rank=rank))
        state.hosts_to_schedule.add(order.host)
