"""The contexts of a replay of `fetched`. Its processors name them anew, and a page may come before its link."""

import sqlite3
from typing import Any

import msgspec

from crawlpipe.model.messages import PartitionOffset

CONTEXTS_SCHEMA = """
CREATE TABLE contexts (seen TEXT PRIMARY KEY, at REAL, value BLOB) WITHOUT ROWID;
CREATE TABLE waiting (part INTEGER, at INTEGER, seen TEXT, put_off INTEGER, PRIMARY KEY (part, at)) WITHOUT ROWID;
"""


class ReplayContexts:
    """Holds the first context for each request, and the places of the responses that have not had one."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def offer(self, seen: str, context: Any, at: float) -> None:
        """Notes a link's context. The one from the page that was fetched first wins, as it did in the crawl."""
        self._database.execute(
            "INSERT INTO contexts VALUES (?, ?, ?) ON CONFLICT (seen) DO UPDATE "
            "SET at = excluded.at, value = excluded.value WHERE excluded.at < at",
            (seen, at, msgspec.json.encode(context)),
        )

    def of(self, seen: str) -> Any:
        row = self._database.execute("SELECT value FROM contexts WHERE seen = ?", (seen,)).fetchone()
        return row and msgspec.json.decode(row[0])

    def wait(self, place: PartitionOffset, seen: str, put_off: bool) -> None:
        """Notes a response that was classified with no context, or is `put_off` since it had one in the crawl."""
        self._database.execute("INSERT INTO waiting VALUES (?, ?, ?, ?)", (*place, seen, put_off))

    def take_ready(self) -> list[PartitionOffset]:
        """Returns the responses whose context has come. Once there are none, those that were put off."""
        for condition in ("seen IN (SELECT seen FROM contexts)", "put_off"):
            if rows := self._database.execute(f"SELECT part, at FROM waiting WHERE {condition}").fetchall():
                self._database.execute(f"DELETE FROM waiting WHERE {condition}")
                return [PartitionOffset(*row) for row in rows]
        return []
