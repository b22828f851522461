"""What each of the six groups does to an order."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from crawlpipe.frontier import sitemaps
from crawlpipe.frontier.admission import admit_order
from crawlpipe.frontier.contexts import note_context, offer_context, visit_with_context
from crawlpipe.frontier.keys import key_for
from crawlpipe.frontier.limits import charge, depth_left_of, is_charged, undo_cuts
from crawlpipe.frontier.prerequisites import awaited_stage
from crawlpipe.frontier.records import Entry, FinalVerdict, KeyedEntry, OrderState, new_entry
from crawlpipe.frontier.shorter_paths import follow_further, offer_path, path_followed
from crawlpipe.frontier.state import HEAD_RANK, FrontierState, rank_of
from crawlpipe.model.frontier_messages import ReplayedOrder, Verdict
from crawlpipe.model.groups import Group
from crawlpipe.model.latest_results import ResultPlace
from crawlpipe.model.limits import MAX_BYTES
from crawlpipe.model.orders import Purpose
from crawlpipe.model.progress import OTHER_LABELS

MAX_LABELS = 250  # In one group's totals on one partition. They must fit in a message.


def _finish(state: FrontierState, entry: Entry, verdict: Verdict) -> Entry:
    order = entry.order
    is_first = verdict.key == state.first_key(order)
    return replace(
        entry,
        order=order if verdict.cuts else replace(order, cookies=()),  # It may be fetched again, and need them.
        state=OrderState.DONE,
        rank=(verdict.ended or state.position.at) if order.shared else 0.0,
        final_verdict=FinalVerdict(verdict.group, verdict.label, verdict.result),
        last_visit=verdict.last_visit if is_first else None,
        last_miss=None,
        cuts=entry.cuts if verdict.unchanged else verdict.cuts,
        leaf=entry.leaf if verdict.unchanged else verdict.depth_left is None,
        pass_number=0 if order.shared else state.pass_number(order.crawl_id),
        last_success=None if verdict.group is Group.SUCCESSFUL and not verdict.unchanged else entry.last_success,
    )


def _queue_first(state: FrontierState, entry: Entry, verdict: Verdict) -> Entry:
    return replace(entry, rank=min(HEAD_RANK, entry.rank))


def _postpone(state: FrontierState, entry: Entry, verdict: Verdict) -> Entry:
    return replace(entry, state=OrderState.LATER, rank=verdict.retry_at)


def _park(state: FrontierState, entry: Entry, verdict: Verdict) -> Entry:
    """Parks the order. If it waits for a shared prerequisite, the crawl's other orders for that origin wait too."""
    if verdict.awaits_stage and (stage := awaited_stage(state.crawl(entry.order.crawl), verdict.awaits_stage)):
        return replace(entry, state=OrderState.PARKED, rank=0.0, awaits=stage)
    if verdict.prerequisite is None:
        return entry
    if not (awaited := state.prerequisites.awaited(verdict.prerequisite, state.first_key(verdict.prerequisite))):
        return entry
    admit_order(state, verdict.prerequisite)
    if verdict.prerequisite.shared and awaited not in (queue := state.change_queue(entry.order)).awaits:
        queue.awaits.append(awaited)
    return replace(entry, state=OrderState.PARKED, rank=0.0, awaits=awaited)


GROUP_ACTIONS: Mapping[Group, Callable[[FrontierState, Entry, Verdict], Entry]] = {
    Group.SUCCESSFUL: _finish,
    Group.FAILURE: _finish,
    Group.DISREGARD: _finish,
    Group.RETRY_IMMEDIATELY: _queue_first,
    Group.RETRY_AFTER_PREREQUISITE: _park,
    Group.RETRY_LATER: _postpone,
}


def apply_verdict(state: FrontierState, entry: Entry, verdict: Verdict) -> None:
    """Applies the verdict that has won the entry's present turn."""
    requested, rank = verdict.ended is not None, rank_of(entry.order, entry.demotions)
    counters = {"attempts": entry.attempts + requested, "turn": entry.turn + 1}
    if verdict.free and not requested:
        counters["free_deferrals"] = entry.free_deferrals + 1
    elif verdict.free and verdict.miss is None:  # `outages` has counted a miss.
        counters["free_attempts"] = entry.free_attempts + 1
    new = replace(entry, state=OrderState.QUEUED, rank=rank, awaits=None, **counters)
    if verdict.group.final or not state.will_be_skipped(entry.order):
        new = GROUP_ACTIONS[verdict.group](state, new, verdict)
    state.save(verdict.key, entry, new)
    _count(state, entry, verdict)
    if new.state is OrderState.DONE and not new.order.shared:
        state.release(verdict.key)
        _pass_on_to_first(state, new, verdict)
        _catch_up(state, KeyedEntry(verdict.key, new), verdict)


def _pass_on_to_first(state: FrontierState, later: Entry, verdict: Verdict) -> None:
    """Tells the URL's first entry how a later order for that URL ended."""
    key = state.first_key(later.order)
    if key == verdict.key or (first := state.store.entry(key)) is None:
        return
    if verdict.last_visit:
        is_new_success = verdict.group is Group.SUCCESSFUL and verdict.last_visit.reason == verdict.label
        success = later.final_verdict if is_new_success else first.last_success
        state.store.amend(key, first := replace(first, last_visit=verdict.last_visit, last_success=success))
    give_context = note_context if later.attempts else offer_context  # Without a request, no visit has had it.
    first = give_context(state, KeyedEntry(key, first), later.order.context)
    if later.order.repeat and MAX_BYTES in first.cuts and verdict.group is Group.SUCCESSFUL:
        first = _without_byte_cut(state, KeyedEntry(key, first))
    if later.order.follows_links and first.order.follows_links:
        if verdict.depth_left is not None:
            path_followed(state, KeyedEntry(key, first), state.order_of(later))
        elif later.order.purpose is Purpose.PAGE and not later.cuts:
            offer_path(state, KeyedEntry(key, first), state.order_of(later))


def _without_byte_cut(state: FrontierState, first: KeyedEntry) -> Entry:
    """A repeating seed's first round is not fetched again, so a later round's cut stands for it."""
    key, entry = first
    cuts = {setting: value for setting, value in entry.cuts.items() if setting != MAX_BYTES}
    state.save(key, entry, whole := replace(entry, cuts=cuts))
    return whole


def _catch_up(state: FrontierState, finished: KeyedEntry, verdict: Verdict) -> None:
    """Makes up for a context, a shorter path or a higher limit that came while the turn was under way."""
    if finished.entry.order.context is not None and not verdict.had_context:
        visit_with_context(state, finished)
    elif verdict.depth_left is not None and depth_left_of(state, finished.entry.order) > verdict.depth_left:
        follow_further(state, finished)
    elif verdict.cuts and finished.entry.order.purpose is not Purpose.LINKS:
        undo_cuts(state, finished)


def apply_replayed(state: FrontierState, replayed: ReplayedOrder) -> None:
    """Adds an order and finishes it at once. It made no request, so it touches neither politeness nor a budget."""
    order, key = replayed.order, key_for(state.store, replayed.order, state.first_key(replayed.order))
    if state.store.entry(key) is None and replayed.group.final:
        ended = replayed.group, replayed.result, replayed.label
        verdict = Verdict(order.host, key, 0, "", *ended, last_visit=replayed.last_visit, had_context=True)
        entry = state.add(key, new_entry(*state.without_meta(order)))
        apply_verdict(state, replace(entry, attempts=replayed.attempts), verdict)


def _count(state: FrontierState, entry: Entry, verdict: Verdict) -> None:
    counts = state.change_counts(entry.order.crawl_id)
    if verdict.ended is not None and is_charged(entry) and sitemaps.counts_as_page(entry.order, verdict.label):
        charge(state, entry.order, 1)
    if verdict.label is not None:
        labels = counts.totals.setdefault(verdict.group, {})
        label = verdict.label if verdict.label in labels or len(labels) < MAX_LABELS else OTHER_LABELS
        labels[label] = labels.get(label, 0) + 1
        at = round((verdict.ended or state.now) - state.position.clock_offset, 3)
        counts.latest.add(entry.arrival, verdict.group, label, ResultPlace(at, *verdict.result))
    counts.shells += verdict.shell
    counts.partly_rendered += verdict.partly_rendered
    for cause, count in verdict.dropped.items():
        counts.dropped[cause] = counts.dropped.get(cause, 0) + count
