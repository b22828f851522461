"""New orders, and what becomes of those whose URL is known."""

from msgspec.structs import replace

from crawlpipe.frontier.records import Entry, State, own_key, url_key
from crawlpipe.frontier.state import Ledger, rank_of
from crawlpipe.model.orders import Links, Order, Role, derive_id


def admit_order(ledger: Ledger, order: Order) -> str:
    """Admits an order that must get its own answer, such as a seed or a revisit. Returns its key."""
    first_key = url_key(order.lane, order.url)
    first = None if order.asking else ledger.store.entry(first_key)
    if first is None and not order.asking:
        ledger.add(first_key, order)
        return first_key
    if first is not None and first.order.id == order.id:
        return first_key
    key = own_key(order)
    if ledger.store.entry(key) is None:
        ledger.add(key, order, awaits=first_key if first and _must_wait(ledger, order, first) else None)
    return key


def _must_wait(ledger: Ledger, order: Order, first: Entry) -> bool:
    """It waits for the URL's first order, to be handed its note. A prerequisite that waited could close a circle."""
    if first.state is State.DONE or order.not_before or ledger.is_closed(order):
        return False
    return order.role is not Role.PREREQUISITE


def admit_links(ledger: Ledger, links: Links) -> None:
    template, lane = links.template, links.template.lane
    for url in links.urls:
        key = url_key(lane, url)
        known = ledger.store.entry(key)
        if known is None:
            ledger.add(key, replace(template, id=derive_id(key), url=url))
        elif template.leads_to_pages:
            _meet_again(ledger, key, known, template)


def _meet_again(ledger: Ledger, key: str, known: Entry, template: Order) -> None:
    """A link to a known URL is dropped, unless it leads further than the order that is known."""
    order = known.order
    if not order.leads_to_pages:
        admit_order(ledger, replace(template, id=derive_id(key, "as a link"), url=order.url))
    elif known.state is not State.DONE and template.depth < order.depth:
        nearer = replace(order, depth=template.depth, via=template.via, priority=max(order.priority, template.priority))
        rank = min(known.rank, rank_of(nearer)) if known.state is State.QUEUED else known.rank
        ledger.store.amend(key, replace(known, order=nearer, rank=rank))
        ledger.unplanned.add(order.host)
