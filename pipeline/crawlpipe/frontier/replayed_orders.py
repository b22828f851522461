"""Orders that arrive with their ending, and so never get a turn."""

from msgspec.structs import replace

from crawlpipe.frontier.group_actions import dispose
from crawlpipe.frontier.records import own_key, url_key
from crawlpipe.frontier.state import Ledger
from crawlpipe.model.frontier_messages import Judged, Verdict


def admit_judged(ledger: Ledger, judged: Judged) -> None:
    """It made no request here, so it touches neither its host's politeness nor a budget."""
    order, store = judged.order, ledger.store
    first = store.entry(key := url_key(order.lane, order.url))
    if first is not None and first.order.id != order.id:
        key = own_key(order)
    if store.entry(key) is not None or not judged.group.final:
        return
    ledger.add(key, order)
    entry = store.entry(key)
    assert entry is not None
    verdict = Verdict(order.host, key, entry.turn, "", judged.group, judged.result, judged.label, note=judged.note)
    dispose(ledger, replace(entry, attempts=judged.attempts), verdict)
