"""One crawl's orders and their states, copied from the compacted `frontier` topic."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from crawlpipe.frontier.records import Entry, FinalVerdict, KeyedEntry, decode_entry, meta_prefix, with_meta
from crawlpipe.history.log.decode import DUPLICATE_REASONS
from crawlpipe.history.log.reader import LogReader
from crawlpipe.history.log.state_records import decode_state
from crawlpipe.history.log.temp_database import temp_database
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.messages import Record
from crawlpipe.model.seen_keys import seen_key

_SCHEMA = """
CREATE TABLE entries (key TEXT PRIMARY KEY, id TEXT, seen TEXT, weight INTEGER, arrival INTEGER, value BLOB);
CREATE TABLE first_ids (id TEXT PRIMARY KEY, key TEXT) WITHOUT ROWID;
CREATE TABLE metas (key TEXT PRIMARY KEY, value BLOB);
CREATE INDEX by_id ON entries (id);
CREATE INDEX by_url ON entries (seen, weight, arrival);
"""

# Weights: of the orders for one URL, the heaviest is its latest visit. Among equals, the last to arrive is.
_NO_VISIT, _OPEN, _DUPLICATE, _UNREQUESTED, _REQUESTED = range(5)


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

    def current_verdict(self, entry: Entry) -> FinalVerdict | None:
        """Returns how the order has ended in the latest pass. One that the pass has yet to queue is open."""
        is_current = entry.pass_number >= self.crawl.latest_pass.number or entry.order.repeat
        return entry.final_verdict if is_current else None

    def seen_key(self, url: str, request_digest: str | None = None) -> str:
        return seen_key(url, self.crawl.settings.scope, request_digest)

    def for_url(self, url: str) -> Iterator[KeyedEntry]:
        """Yields the URL's orders, POSTs among them, the oldest first."""
        seen = self.seen_key(url)  # A POST's key adds a space and more, and `!` is the character after the space.
        return self._select("WHERE seen >= ? AND seen < ? ORDER BY arrival", seen, f"{seen}!")

    def latest_visit(self, url: str, request_digest: str | None = None) -> Entry | None:
        """Returns the request's last ended order, preferring one that made a request and was no duplicate."""
        return self._latest_visit(self.seen_key(url, request_digest))

    def _latest_visit(self, seen: str) -> Entry | None:
        clause = f"WHERE seen = ? AND weight > {_OPEN} ORDER BY weight DESC, arrival DESC LIMIT 1"
        return next((entry for _, entry in self._select(clause, seen)), None)

    def latest_visits(self) -> Iterator[Entry]:
        keys = self._database.execute("SELECT DISTINCT seen FROM entries")
        return filter(None, (self._latest_visit(seen) for (seen,) in keys))

    def is_open(self, url: str, request_digest: str | None = None) -> bool:
        query = f"SELECT 1 FROM entries WHERE seen = ? AND weight = {_OPEN}"
        return self._database.execute(query, (self.seen_key(url, request_digest),)).fetchone() is not None

    def knows(self, url: str, request_digest: str | None = None) -> bool:
        query = "SELECT 1 FROM entries WHERE seen = ?"
        return self._database.execute(query, (self.seen_key(url, request_digest),)).fetchone() is not None

    def by_id(self, id: str) -> Entry | None:
        """Returns the entry of the order that has this id, or had it before it was reopened or refreshed."""
        clause = "WHERE id = ? OR key = (SELECT key FROM first_ids WHERE id = ?)"
        return next((entry for _, entry in self._select(clause, id, id)), None)

    def by_key(self, key: str) -> Entry | None:
        return next((entry for _, entry in self._select("WHERE key = ?", key)), None)

    def _select(self, clause: str, *parameters: str) -> Iterator[KeyedEntry]:
        rows = self._database.execute(f"SELECT key, value FROM entries {clause}", parameters)
        return (KeyedEntry(key, self._with_meta(decode_entry(value))) for key, value in rows)

    def _with_meta(self, entry: Entry) -> Entry:
        query = "SELECT value FROM metas WHERE key = ?"
        row = entry.meta_key and self._database.execute(query, (entry.meta_key,)).fetchone()
        return replace(entry, order=with_meta(entry, row[0])) if row else entry

    def _add(self, record: Record) -> None:
        if not (record.key and record.key.startswith(self._prefix)):
            return
        if record.value is None:  # A pass has deleted it.
            self._database.execute("DELETE FROM entries WHERE key = ?", (record.key.decode(errors="replace"),))
        decode_state(record, self._store)

    def _store(self, key: str, value: bytes) -> None:
        if key.startswith(meta_prefix(self.crawl.id)):
            self._database.execute("INSERT OR REPLACE INTO metas VALUES (?, ?)", (key, value))
            return
        entry = decode_entry(value)
        row = (
            key,
            entry.order.id,
            self.seen_key(entry.order.url, entry.order.request_digest),
            _weight(entry, self.current_verdict(entry)),
            arrival_of(entry),
            value,
        )
        self._database.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?)", row)
        if entry.first_id:
            self._database.execute("INSERT OR IGNORE INTO first_ids VALUES (?, ?)", (entry.first_id, key))


@contextmanager
def open_frontier_entries(reader: LogReader, crawl: Crawl) -> Iterator[FrontierEntries]:
    with temp_database(_SCHEMA) as database:
        yield FrontierEntries(reader, crawl, database)


def confirmed_success(entry: Entry) -> FinalVerdict | None:
    """Returns the earlier visit that stands for the page, if a pass has found it unchanged."""
    is_unchanged = entry.pass_turn and entry.final_verdict and entry.final_verdict.label == "not_modified"
    return entry.last_success if is_unchanged else None


def arrival_of(entry: Entry) -> int:
    """Returns its place among its URL's orders. A pass queues the first one last, and it is to stay the first."""
    return 0 if entry.pass_turn and entry.last_visit else entry.arrival


def _weight(entry: Entry, final: FinalVerdict | None) -> int:
    if entry.order.resource or not entry.order.is_visit:
        return _NO_VISIT
    if final is None:
        return _OPEN
    if final.label in DUPLICATE_REASONS and not (entry.pass_turn and entry.attempts):  # A pass's 304 is its visit.
        return _DUPLICATE
    return _REQUESTED if entry.attempts else _UNREQUESTED
