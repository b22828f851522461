"""The lists that index a store's entries. Each is ordered by rank, and then by arrival."""

from crawlpipe.frontier.records import Entry, OrderState

LATER = "later"  # Orders that wait for a time.
EXPIRING = "expiring"  # Finished shared orders, which belong to no crawl that could be forgotten.


def queued(host: str, crawl_id: str) -> str:
    return f"queued {host} {crawl_id}"


def parked(awaited: str | None) -> str:
    return f"parked {awaited}"


def cut(crawl_id: str) -> str:
    """Returns the list of a crawl's finished orders that a limit cut short."""
    return f"cut {crawl_id}"


def shortened(crawl_id: str) -> str:
    return f"shortened {crawl_id}"


def list_of(entry: Entry) -> str | None:
    order = entry.order
    if entry.state is OrderState.QUEUED:
        return queued(order.host, order.crawl_id)
    if entry.state is OrderState.PARKED:
        return parked(entry.awaits)
    if entry.state is OrderState.LATER:
        return LATER
    if order.shared:
        return EXPIRING
    return cut(order.crawl_id) if entry.cuts else shortened(order.crawl_id) if entry.shortened else None
