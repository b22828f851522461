"""Reads entries of format 1, which did not say which limit had cut an order short."""

from msgspec.structs import replace

from crawlpipe.frontier.records import Entry
from crawlpipe.model.limits import MAX_DEPTH, MAX_PAGES


def with_implied_cuts(entry: Entry) -> Entry:
    """Returns the entry with the cuts that its ending implies. The counts do not include them."""
    final, visit = entry.final_verdict, entry.last_visit
    if final and final.label == "over_budget":
        return replace(entry, cuts={MAX_PAGES: 0})
    if final and visit and visit.links_unfollowed and entry.order.follows_links:
        return replace(entry, cuts={MAX_DEPTH: entry.order.depth})
    return entry
