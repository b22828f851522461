"""Finds the key under which an order is stored, or would be."""

from crawlpipe.frontier.records import OrderState, order_key, round_key, url_key
from crawlpipe.frontier.store import Store
from crawlpipe.model.orders import Order, Purpose, Repeat


def key_for(store: Store, order: Order) -> str:
    if order.shared or order.purpose is Purpose.LINKS:
        return order_key(order)
    first = store.entry(key := url_key(order.crawl_id, order.url))
    if first is None or order.id in (first.order.id, first.first_id):
        return key
    return _key_for_round(store, order, order.repeat) if order.repeat and order.repeat.round else order_key(order)


def _key_for_round(store: Store, order: Order, repeat: Repeat) -> str:
    """Returns the key of the round before the last, unless that is still open: its verdict may be late."""
    if store.entry(own := order_key(order)):
        return own
    earlier = store.entry(key := round_key(order, repeat))
    return own if earlier and earlier.state is not OrderState.DONE and is_later_round(order, earlier.order) else key


def is_later_round(order: Order, other: Order) -> bool:
    return order.repeat is not None and other.repeat is not None and order.repeat.round > other.repeat.round
