"""The contexts of a replay of `fetched`. Its processors name them anew, and a page may be read before its link.

So a response without a context waits for one, and is then classified again, in the order in which a crawl would have.
"""

import math
import sqlite3
from collections.abc import Iterable
from typing import Any

import msgspec

from crawlpipe.model.messages import PartitionOffset

RESPONSES_PER_READ = 64

# `at` is a response's time. `ready` is that of the first response to offer it a context.
CONTEXTS_SCHEMA = """
CREATE TABLE offers (seen TEXT, at REAL, part INTEGER, offset INTEGER, value BLOB);
CREATE INDEX offers_by_request ON offers (seen, at);
CREATE INDEX offers_by_source ON offers (part, offset);
CREATE TABLE waiting (part INTEGER, offset INTEGER, seen TEXT, at REAL, state TEXT, ready REAL, UNIQUE (part, offset));
CREATE INDEX waiting_by_request ON waiting (seen);
CREATE INDEX waiting_ready ON waiting (ready) WHERE ready IS NOT NULL;
CREATE INDEX waiting_put_off ON waiting (at) WHERE state = 'put off';
"""


class ReplayContexts:
    """Requests go by their keys in the seen-set, or by their orders' ids."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._run = database.execute

    def of(self, seen: str) -> Any:
        row = self._run("SELECT value FROM offers WHERE seen = ? ORDER BY at LIMIT 1", (seen,)).fetchone()
        return row and msgspec.json.decode(row[0])

    def offer(self, place: PartitionOffset, at: float, contexts: Iterable[tuple[str, Any]]) -> None:
        """Notes the contexts that a response gives to other requests, in place of any that it gave before."""
        self._run("DELETE FROM offers WHERE part = ? AND offset = ?", place)
        for seen, context in contexts:
            self._run("INSERT INTO offers VALUES (?, ?, ?, ?, ?)", (seen, at, *place, msgspec.json.encode(context)))
            self._run("UPDATE waiting SET ready = min(coalesce(ready, ?1), ?1) WHERE seen = ?2", (at, seen))

    def put_off(self, place: PartitionOffset, seen: str, at: float) -> None:
        """Notes a response that is not classified yet, since it had a context in the crawl."""
        self._wait(place, seen, at, "put off")

    def classified_without(self, place: PartitionOffset, seen: str, at: float, passes_on: bool) -> None:
        """Notes a response that had no context. One that redirects or gives contexts may pass one on."""
        self._wait(place, seen, at, "passes on" if passes_on else "ends")

    def _wait(self, place: PartitionOffset, seen: str, at: float, state: str) -> None:
        ready = "SELECT min(at) FROM offers WHERE seen = ?3"
        self._run(f"INSERT INTO waiting VALUES (?1, ?2, ?3, ?4, ?5, ({ready}))", (*place, seen, at, state))

    def take_next(self) -> list[PartitionOffset]:
        """Returns some responses whose context has come. While there are none, some of those that were put off."""
        query = f"SELECT part, offset FROM waiting WHERE state = 'put off' ORDER BY at LIMIT {RESPONSES_PER_READ}"
        places = self._ready() or [PartitionOffset(*row) for row in self._run(query)]
        for place in places:
            self._run("DELETE FROM waiting WHERE part = ? AND offset = ?", place)
        return places

    def _ready(self) -> list[PartitionOffset]:
        """Stops short of any response whose context one of the others may change."""
        query = "SELECT part, offset, at, state, ready FROM waiting WHERE ready IS NOT NULL ORDER BY ready LIMIT ?"
        places, settled_until = [], math.inf
        for part, offset, at, state, ready in self._run(query, (RESPONSES_PER_READ,)).fetchall():
            if ready >= settled_until:
                break
            places.append(PartitionOffset(part, offset))
            settled_until = min(settled_until, at) if state == "passes on" else settled_until
        return places
