"""Finds the key under which an order is stored, or would be."""

from crawlpipe.frontier import sitemaps
from crawlpipe.frontier.records import OrderState, order_key, round_key
from crawlpipe.frontier.store import Store
from crawlpipe.model.orders import Order, Repeat


def key_for(store: Store, order: Order, first_key: str) -> str:
    if order.shared or not order.is_visit:
        return order_key(order)
    first = store.entry(first_key)
    if first is None:
        return order_key(order) if sitemaps.leaves_url_unseen(order) else first_key
    if order.id in (first.order.id, first.first_id):
        return first_key
    return _key_for_round(store, order, order.repeat) if order.repeat and order.repeat.round else order_key(order)


def _key_for_round(store: Store, order: Order, repeat: Repeat) -> str:
    """Returns the key of the round before the last, unless that is still open: its verdict may be late."""
    if store.entry(own := order_key(order)):
        return own
    earlier = store.entry(key := round_key(order, repeat))
    return own if earlier and earlier.state is not OrderState.DONE and is_later_round(order, earlier.order) else key


def is_later_round(order: Order, other: Order) -> bool:
    return order.repeat is not None and other.repeat is not None and order.repeat.round > other.repeat.round
