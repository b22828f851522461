"""What each of the six groups does to an order."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from crawlpipe.frontier.admission import admit_order
from crawlpipe.frontier.records import Ending, Entry, State, url_key
from crawlpipe.frontier.state import HEAD_RANK, Ledger, rank_of
from crawlpipe.model.frontier_messages import Verdict
from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Order, Purpose

MAX_LABELS = 250  # In one group's totals on one partition. They must fit in a message.


def _end(ledger: Ledger, entry: Entry, verdict: Verdict) -> Entry:
    ending = Ending(verdict.group, verdict.label, verdict.result)
    done = replace(entry, order=replace(entry.order, cookies=()), state=State.DONE, rank=0.0, ending=ending)
    first_key = url_key(entry.order.lane, entry.order.url)
    if verdict.key == first_key:
        return replace(done, note=verdict.note)
    if verdict.note and (first := ledger.store.entry(first_key)):
        ledger.store.amend(first_key, replace(first, note=verdict.note))
    return done


def _put_at_head(ledger: Ledger, entry: Entry, verdict: Verdict) -> Entry:
    return replace(entry, rank=min(HEAD_RANK, entry.rank))


def _put_aside(ledger: Ledger, entry: Entry, verdict: Verdict) -> Entry:
    return replace(entry, state=State.LATER, rank=verdict.retry_at)


def _park(ledger: Ledger, entry: Entry, verdict: Verdict) -> Entry:
    awaited = verdict.prerequisite and _queue_prerequisite(ledger, verdict.prerequisite)
    return replace(entry, state=State.PARKED, rank=0.0, awaits=awaited) if awaited else entry


def _queue_prerequisite(ledger: Ledger, order: Order) -> str | None:
    """Returns what its waiters await, or None if that has already ended."""
    if order.asking:
        known = ledger.store.robots(order.asking.origin)
        if known and known.generation >= order.asking.generation:
            return None
        admit_order(ledger, order)
        return order.asking.origin
    key = admit_order(ledger, order)
    entry = ledger.store.entry(key)
    return key if entry and entry.state is not State.DONE else None


DISPOSITIONS: Mapping[Group, Callable[[Ledger, Entry, Verdict], Entry]] = {
    Group.SUCCESSFUL: _end,
    Group.FAILURE: _end,
    Group.DISREGARD: _end,
    Group.RETRY_IMMEDIATELY: _put_at_head,
    Group.RETRY_AFTER_PREREQUISITE: _park,
    Group.RETRY_LATER: _put_aside,
}


def is_charged(entry: Entry) -> bool:
    """Whether its next request counts against the page budgets. A retry or a revisit has been paid for."""
    return entry.attempts == 0 and entry.order.purpose is Purpose.PAGE and not entry.order.chain


def dispose(ledger: Ledger, entry: Entry, verdict: Verdict) -> None:
    """Applies the verdict that has won the entry's present turn."""
    attempts = entry.attempts + (verdict.ended is not None)
    new = replace(
        entry, state=State.QUEUED, rank=rank_of(entry.order), awaits=None, turn=entry.turn + 1, attempts=attempts
    )
    if verdict.group.final or not ledger.is_closed(entry.order):
        new = DISPOSITIONS[verdict.group](ledger, new, verdict)
    ledger.save(verdict.key, entry, new)
    _count(ledger, entry, verdict)
    if new.state is State.DONE:
        ledger.release(verdict.key)


def _count(ledger: Ledger, entry: Entry, verdict: Verdict) -> None:
    tally = ledger.change_tally(entry.order.lane)
    if verdict.ended is not None and is_charged(entry):
        tally.spent += 1
        ledger.change_lane(entry.order).spent += 1
    if verdict.label is not None:
        labels = tally.totals.setdefault(verdict.group, {})
        label = verdict.label if verdict.label in labels or len(labels) < MAX_LABELS else "other_reasons"
        labels[label] = labels.get(label, 0) + 1
    for cause, count in verdict.dropped.items():
        tally.dropped[cause] = tally.dropped.get(cause, 0) + count
