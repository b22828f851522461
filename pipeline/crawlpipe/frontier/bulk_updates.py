"""Work on any number of entries, a little at a time."""

from crawlpipe.frontier.state import Ledger
from crawlpipe.frontier.store import Stored, parked_line
from crawlpipe.model.progress import Chore


def do_chores(ledger: Ledger, most: int) -> None:
    """Handles up to `most` entries. Chores take turns, so that a long one holds up no other."""
    chores = ledger.position.chores
    while chores and most > 0:
        chore = chores.pop(0)
        batch = _entries_of(chore, ledger, most)
        for stored in batch:
            if chore.kind == "purge":
                ledger.save(stored.key, stored.entry, None)
            else:
                ledger.put_back(stored)
        if len(batch) == most:
            chores.append(chore)
        elif chore.kind == "purge":
            ledger.tallies.pop(chore.subject, None)
            ledger.changed_lanes.add(chore.subject)
        most -= len(batch) or 1


def _entries_of(chore: Chore, ledger: Ledger, most: int) -> list[Stored]:
    store = ledger.store
    match chore.kind:
        case "release":
            return store.first(parked_line(chore.subject), most)
        case "recall_lane":
            still_wanted = ledger.crawl(chore.subject).state == "cancelled"
            return store.aside_in_lane(chore.subject, most) if still_wanted else []
        case "recall_host":
            return store.aside_on_host(chore.subject, most) if ledger.host(chore.subject).blocked else []
        case "purge":
            return store.in_lane(chore.subject, most)
