"""What each of the six groups does to an order."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from crawlpipe.frontier.admission import admit_order
from crawlpipe.frontier.records import Entry, FinalVerdict, OrderState, url_key
from crawlpipe.frontier.state import HEAD_RANK, FrontierState, rank_of
from crawlpipe.model.frontier_messages import ReplayedOrder, Verdict
from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Purpose

MAX_LABELS = 250  # In one group's totals on one partition. They must fit in a message.


def _finish(state: FrontierState, entry: Entry, verdict: Verdict) -> Entry:
    order, final = replace(entry.order, cookies=()), FinalVerdict(verdict.group, verdict.label, verdict.result)
    done = replace(entry, order=order, state=OrderState.DONE, rank=0.0, final_verdict=final)
    first_key = url_key(order.crawl_id, order.url)
    if verdict.key == first_key:
        return replace(done, last_visit=verdict.last_visit)
    if verdict.last_visit and (first := state.store.entry(first_key)):
        state.store.amend(first_key, replace(first, last_visit=verdict.last_visit))
    return done


def _queue_first(state: FrontierState, entry: Entry, verdict: Verdict) -> Entry:
    return replace(entry, rank=min(HEAD_RANK, entry.rank))


def _postpone(state: FrontierState, entry: Entry, verdict: Verdict) -> Entry:
    return replace(entry, state=OrderState.LATER, rank=verdict.retry_at)


def _park(state: FrontierState, entry: Entry, verdict: Verdict) -> Entry:
    if verdict.prerequisite is None or not (awaited := state.prerequisites.awaited(verdict.prerequisite)):
        return entry
    admit_order(state, verdict.prerequisite)
    return replace(entry, state=OrderState.PARKED, rank=0.0, awaits=awaited)


GROUP_ACTIONS: Mapping[Group, Callable[[FrontierState, Entry, Verdict], Entry]] = {
    Group.SUCCESSFUL: _finish,
    Group.FAILURE: _finish,
    Group.DISREGARD: _finish,
    Group.RETRY_IMMEDIATELY: _queue_first,
    Group.RETRY_AFTER_PREREQUISITE: _park,
    Group.RETRY_LATER: _postpone,
}


def is_charged(entry: Entry) -> bool:
    """Whether its next request counts against the page budgets. A retry or a revisit has been counted already."""
    return entry.attempts == 0 and entry.order.purpose is Purpose.PAGE and not entry.order.chain


def apply_verdict(state: FrontierState, entry: Entry, verdict: Verdict) -> None:
    """Applies the verdict that has won the entry's present turn."""
    attempts, rank = entry.attempts + (verdict.ended is not None), rank_of(entry.order)
    new = replace(entry, state=OrderState.QUEUED, rank=rank, awaits=None, turn=entry.turn + 1, attempts=attempts)
    if verdict.group.final or not state.will_be_skipped(entry.order):
        new = GROUP_ACTIONS[verdict.group](state, new, verdict)
    state.save(verdict.key, entry, new)
    _count(state, entry, verdict)
    if new.state is OrderState.DONE:
        state.release(verdict.key)


def apply_replayed(state: FrontierState, replayed: ReplayedOrder) -> None:
    """Adds an order and finishes it at once. It made no request, so it touches neither politeness nor a budget."""
    order, key = replayed.order, state.store.key_for(replayed.order)
    if state.store.entry(key) is None and replayed.group.final:
        ended = replayed.group, replayed.result, replayed.label
        verdict = Verdict(order.host, key, 0, "", *ended, last_visit=replayed.last_visit)
        apply_verdict(state, replace(state.add(key, order), attempts=replayed.attempts), verdict)


def _count(state: FrontierState, entry: Entry, verdict: Verdict) -> None:
    counts = state.change_counts(entry.order.crawl_id)
    if verdict.ended is not None and is_charged(entry):
        counts.spent += 1
        state.change_queue(entry.order).spent += 1
    if verdict.label is not None:
        labels = counts.totals.setdefault(verdict.group, {})
        label = verdict.label if verdict.label in labels or len(labels) < MAX_LABELS else "other_reasons"
        labels[label] = labels.get(label, 0) + 1
    for cause, count in verdict.dropped.items():
        counts.dropped[cause] = counts.dropped.get(cause, 0) + count
