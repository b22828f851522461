"""One crawl's orders and their states, copied from the compacted `frontier` topic."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from crawlpipe.frontier.records import Entry, KeyedEntry, decode_entry
from crawlpipe.history.log.decode import DUPLICATE_REASONS
from crawlpipe.history.log.reader import LogReader
from crawlpipe.history.log.temp_database import temp_database
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.messages import Record
from crawlpipe.model.traps import seen_key

_SCHEMA = """
CREATE TABLE entries (key TEXT PRIMARY KEY, id TEXT, seen TEXT, weight INTEGER, arrival INTEGER, value BLOB);
CREATE INDEX by_id ON entries (id);
CREATE INDEX by_url ON entries (seen, weight, arrival);
"""

# Weights: of the orders for one URL, the heaviest is its latest visit. Among equals, the last to arrive is.
_OPEN, _DUPLICATE, _UNREQUESTED, _REQUESTED = range(4)


class FrontierEntries:
    """The entries under one crawl id, so none of a forgotten incarnation. It is empty until `load` is called."""

    def __init__(self, reader: LogReader, crawl: Crawl, database: sqlite3.Connection) -> None:
        self.reader, self.crawl, self._database = reader, crawl, database
        self._prefix = f"{crawl.id} ".encode()
        self._loaded: set[int] = set()

    async def load(self, hosts: Iterable[str] | None = None) -> None:
        """Reads the partitions of these hosts, or all. None is read twice."""
        span = await self.reader.retained("frontier")
        wanted = set(span.starts if hosts is None else map(self.reader.partition_of, hosts)) - self._loaded
        self._loaded |= wanted
        await self.reader.for_each(span.only(wanted), self._add)

    def __iter__(self) -> Iterator[KeyedEntry]:
        return self._select("")

    def for_url(self, url: str) -> Iterator[KeyedEntry]:
        """Yields the URL's orders, the oldest first."""
        return self._select("WHERE seen = ? ORDER BY arrival", seen_key(url))

    def latest_visit(self, url: str) -> Entry | None:
        """Returns the URL's last ended order, preferring one that made a request and was no duplicate."""
        clause = f"WHERE seen = ? AND weight > {_OPEN} ORDER BY weight DESC, arrival DESC LIMIT 1"
        return next((entry for _, entry in self._select(clause, seen_key(url))), None)

    def latest_visits(self) -> Iterator[Entry]:
        urls = self._database.execute("SELECT DISTINCT seen FROM entries")
        return filter(None, (self.latest_visit(url) for (url,) in urls))

    def is_open(self, url: str) -> bool:
        query = f"SELECT 1 FROM entries WHERE seen = ? AND weight = {_OPEN}"
        return self._database.execute(query, (seen_key(url),)).fetchone() is not None

    def knows(self, url: str) -> bool:
        return self._database.execute("SELECT 1 FROM entries WHERE seen = ?", (seen_key(url),)).fetchone() is not None

    def by_id(self, id: str) -> Entry | None:
        return next((entry for _, entry in self._select("WHERE id = ?", id)), None)

    def by_key(self, key: str) -> Entry | None:
        return next((entry for _, entry in self._select("WHERE key = ?", key)), None)

    def _select(self, clause: str, *parameters: str) -> Iterator[KeyedEntry]:
        rows = self._database.execute(f"SELECT key, value FROM entries {clause}", parameters)
        return (KeyedEntry(key, decode_entry(value)) for key, value in rows)

    def _add(self, record: Record) -> None:
        if record.key and record.value and record.key.startswith(self._prefix):
            entry = decode_entry(record.value)
            order = entry.order
            row = (record.key.decode(), order.id, seen_key(order.url), _weight(entry), entry.arrival, record.value)
            self._database.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?)", row)


@contextmanager
def open_frontier_entries(reader: LogReader, crawl: Crawl) -> Iterator[FrontierEntries]:
    with temp_database(_SCHEMA) as database:
        yield FrontierEntries(reader, crawl, database)


def _weight(entry: Entry) -> int:
    if entry.final_verdict is None:
        return _OPEN
    if entry.final_verdict.label in DUPLICATE_REASONS:
        return _DUPLICATE
    return _REQUESTED if entry.attempts else _UNREQUESTED
