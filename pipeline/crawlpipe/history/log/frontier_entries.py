"""One crawl's orders and their states, copied from the compacted `frontier` topic."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import msgspec

from crawlpipe.frontier.records import Entry, KeyedEntry
from crawlpipe.history.log.decode import ECHOES
from crawlpipe.history.log.reader import LogReader, scratch
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.messages import Record
from crawlpipe.model.traps import seen_key

_SCHEMA = """
CREATE TABLE entries (key TEXT PRIMARY KEY, id TEXT, seen TEXT, weight INTEGER, arrival INTEGER, value BLOB);
CREATE INDEX by_id ON entries (id);
CREATE INDEX by_url ON entries (seen, weight, arrival);
"""
_decode = msgspec.json.Decoder(Entry).decode

# How much an order says about its URL. Among equals, the latest says most.
_OPEN, _ECHO, _UNREQUESTED, _REQUESTED = range(4)


class FrontierEntries:
    """Only the keys of the crawl's lane are taken, so nothing of a forgotten incarnation is."""

    def __init__(self, reading: LogReader, crawl: Crawl, database: sqlite3.Connection) -> None:
        self._reading, self._database = reading, database
        self._prefix = f"{crawl.id} ".encode()
        self._loaded: set[int] = set()

    async def load(self, hosts: Iterable[str] | None = None) -> None:
        """Reads the partitions of these hosts, or all, unless it has before."""
        span = await self._reading.whole("frontier")
        wanted = set(span.starts if hosts is None else map(self._reading.partition_of, hosts)) - self._loaded
        self._loaded |= wanted
        await self._reading.each(span.only(wanted), self._take)

    def __iter__(self) -> Iterator[KeyedEntry]:
        return self._select("")

    def of_url(self, url: str) -> Iterator[KeyedEntry]:
        """The oldest first."""
        return self._select("WHERE seen = ? ORDER BY arrival", seen_key(url))

    def latest(self, url: str) -> Entry | None:
        """The ended order that says how the URL stands: the last that made a request and was no echo, if any."""
        clause = f"WHERE seen = ? AND weight > {_OPEN} ORDER BY weight DESC, arrival DESC LIMIT 1"
        return next((entry for _, entry in self._select(clause, seen_key(url))), None)

    def all_latest(self) -> Iterator[Entry]:
        urls = self._database.execute("SELECT DISTINCT seen FROM entries")
        return filter(None, (self.latest(url) for (url,) in urls))

    def is_open(self, url: str) -> bool:
        query = f"SELECT 1 FROM entries WHERE seen = ? AND weight = {_OPEN}"
        return self._database.execute(query, (seen_key(url),)).fetchone() is not None

    def knows(self, url: str) -> bool:
        return self._database.execute("SELECT 1 FROM entries WHERE seen = ?", (seen_key(url),)).fetchone() is not None

    def with_id(self, id: str) -> Entry | None:
        return next((entry for _, entry in self._select("WHERE id = ?", id)), None)

    def with_key(self, key: str) -> Entry | None:
        return next((entry for _, entry in self._select("WHERE key = ?", key)), None)

    def _select(self, clause: str, *parameters: str) -> Iterator[KeyedEntry]:
        rows = self._database.execute(f"SELECT key, value FROM entries {clause}", parameters)
        return (KeyedEntry(key, _decode(value)) for key, value in rows)

    def _take(self, record: Record) -> None:
        if record.key and record.value and record.key.startswith(self._prefix):
            entry = _decode(record.value)
            order = entry.order
            row = (record.key.decode(), order.id, seen_key(order.url), _weight(entry), entry.arrival, record.value)
            self._database.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?)", row)


@contextmanager
def open_entries(reading: LogReader, crawl: Crawl) -> Iterator[FrontierEntries]:
    """They are empty until they are loaded."""
    with scratch(_SCHEMA) as database:
        yield FrontierEntries(reading, crawl, database)


def _weight(entry: Entry) -> int:
    if entry.final_verdict is None:
        return _OPEN
    if entry.final_verdict.label in ECHOES:
        return _ECHO
    return _REQUESTED if entry.attempts else _UNREQUESTED
