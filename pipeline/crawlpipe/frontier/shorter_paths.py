"""Gives each page the shortest path that leads to it, so that what a crawl gets does not depend on timing.

The frontier keeps no page's links. A finished page is marked as `shortened`, and is fetched again for its links only
if `scope.max_depth` has cut the crawl somewhere.
"""

from msgspec.structs import replace

from crawlpipe.frontier.limits import depth_left_of, undo_cuts, visit_for_links
from crawlpipe.frontier.records import Entry, KeyedEntry, OrderState
from crawlpipe.frontier.state import FrontierState, rank_of
from crawlpipe.model.limits import MAX_DEPTH
from crawlpipe.model.orders import Order


def offer_path(state: FrontierState, known: KeyedEntry, path: Order) -> None:
    """Gives the known order that of another for its URL, if its links can lead further so."""
    key, entry = known
    if depth_left_of(state, path) <= depth_left_of(state, entry.order):
        return
    nearer = _with_path(state, entry, path)
    if entry.state is OrderState.DONE:
        state.save(key, entry, nearer)
        follow_further(state, KeyedEntry(key, nearer))
        return
    rank = min(entry.rank, rank_of(nearer.order, entry.demotions)) if entry.state is OrderState.QUEUED else entry.rank
    state.store.amend(key, replace(nearer, rank=rank))
    state.hosts_to_schedule.add(path.host)


def follow_further(state: FrontierState, finished: KeyedEntry) -> None:
    """Sees to it that a finished order's links lead as far as they now may."""
    key, entry = finished
    if entry.leaf or MAX_DEPTH in entry.cuts:
        undo_cuts(state, finished)
    elif entry.cuts:  # It is in the list of cut orders, and can be in no other.
        visit_for_links(state, finished)
    elif not entry.shortened:
        state.save(key, entry, replace(entry, shortened=True))


def path_followed(state: FrontierState, first: KeyedEntry, path: Order) -> None:
    """Notes that a later order for the URL has followed its links, which makes up for any that the first did not."""
    key, entry = first
    if entry.state is OrderState.DONE and depth_left_of(state, path) >= depth_left_of(state, entry.order):
        nearer = _with_path(state, entry, path) if path.depth < entry.order.depth else entry
        cuts = {name: value for name, value in entry.cuts.items() if name != MAX_DEPTH or not entry.attempts}
        if (updated := replace(nearer, cuts=cuts, shortened=False)) != entry:
            state.save(key, entry, updated)


def _with_path(state: FrontierState, entry: Entry, path: Order) -> Entry:
    """Returns the entry at the path's depth. It keeps its own seed, unless the other has a depth limit of its own."""
    order = entry.order
    nearer = replace(order, depth=path.depth, via=path.via or order.via, priority=max(order.priority, path.priority))
    if path.lineage.max_depth == order.lineage.max_depth:
        return replace(entry, order=nearer)
    if order.answers_seed or order.repeat:
        return replace(entry, order=replace(nearer, lineage=replace(order.lineage, max_depth=path.lineage.max_depth)))
    nearer, meta_key = state.without_meta(replace(nearer, lineage=path.lineage))
    return replace(entry, order=nearer, meta_key=meta_key)
