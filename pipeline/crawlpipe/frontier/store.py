"""One partition's state on disk: a cache of the compacted topics, indexed for scheduling.

Writes stay in one open SQLite transaction, which is committed only after Kafka has accepted the checkpoint.
"""

import math
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from crawlpipe.frontier import records
from crawlpipe.frontier.records import Entry, HostRecord, HostState, KeyedEntry, OrderState
from crawlpipe.model.orders import Order
from crawlpipe.model.progress import CrawlCounts, FrontierPosition, ProgressRecord, decode_progress

SCHEMA_VERSION = 1
LATER_LIST = "later"

# An open entry is in one list, which the column `line` names: a host's queue for one crawl, the orders that are parked
# on one thing, or all that wait for a time. A "!" before the name takes it out of its list while it is dispatched.
_SCHEMA = f"""
CREATE TABLE entries (key TEXT NOT NULL UNIQUE, host TEXT, line TEXT, rank REAL, arrival INTEGER, value BLOB);
CREATE INDEX lines ON entries (line, rank, arrival) WHERE line IS NOT NULL;
CREATE TABLE records (topic TEXT, key TEXT, value BLOB, UNIQUE (topic, key));
CREATE TABLE schedule (host TEXT PRIMARY KEY, ready INTEGER, wake REAL, rank REAL) WITHOUT ROWID;
CREATE INDEX asleep ON schedule (wake) WHERE NOT ready;
CREATE INDEX ready ON schedule (rank, wake) WHERE ready;
PRAGMA user_version = {SCHEMA_VERSION};
"""
_PRAGMAS = """
PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
PRAGMA cache_size = -8000; PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 67108864;
"""
_PUT_ENTRY = """INSERT INTO entries VALUES (?1, ?2, ?3, ?4, ?5, ?6)
ON CONFLICT (key) DO UPDATE SET line = ?3, rank = ?4, arrival = ?5, value = ?6"""
_PUT_RECORD = "INSERT INTO records VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = ?3"
_WAITING = "SELECT key, value FROM entries INDEXED BY lines WHERE line >= 'later' AND line < 'parked!'"

_encode = msgspec.json.Encoder().encode
_decode_host = msgspec.json.Decoder(HostState).decode


Changes = dict[tuple[str, str], bytes | None]  # By topic and key. None is a tombstone.


def queued_list(host: str, crawl_id: str) -> str:
    return f"queued {host} {crawl_id}"


def parked_list(awaited: str | None) -> str:
    return f"parked {awaited}"


def _list_of(entry: Entry) -> str | None:
    if entry.state is OrderState.QUEUED:
        return queued_list(entry.order.host, entry.order.crawl_id)
    if entry.state is OrderState.PARKED:
        return parked_list(entry.awaits)
    return LATER_LIST if entry.state is OrderState.LATER else None


class Store:
    """A SQLite file. Opening it raises `sqlite3.DatabaseError` if it is damaged, or has another schema."""

    def __init__(self, path: Path | None = None) -> None:
        self._db = sqlite3.connect(path or ":memory:")
        self._run = self._db.cursor().execute
        self._changes: Changes = {}
        try:
            self._prepare()
        except sqlite3.DatabaseError:
            self._db.close()
            raise

    def _prepare(self) -> None:
        self._db.executescript(_PRAGMAS)
        (version,) = self._run("PRAGMA user_version").fetchone()
        if version == 0:
            self._db.executescript(f"BEGIN; {_SCHEMA} COMMIT;")
        elif version != SCHEMA_VERSION:
            raise sqlite3.DatabaseError(f"the store has schema {version}")

    # Entries

    def entry(self, key: str) -> Entry | None:
        row = self._run("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
        return records.decode_entry(row[0]) if row else None

    def key_for(self, order: Order) -> str:
        """Returns the key under which the order is stored, or would be."""
        if order.shared:
            return records.order_key(order)
        first = self.entry(key := records.url_key(order.crawl_id, order.url))
        return key if first is None or first.order.id == order.id else records.order_key(order)

    def put(self, key: str, entry: Entry | None) -> None:
        value = self._changes["frontier", key] = _encode(entry) if entry else None
        self._write_entry(key, entry, value)

    def amend(self, key: str, entry: Entry) -> None:
        """Changes an entry but not its state. If it is dispatched, it stays so."""
        value = self._changes["frontier", key] = _encode(entry)
        self._run("UPDATE entries SET rank = ?, value = ? WHERE key = ?", (entry.rank, value, key))

    def _write_entry(self, key: str, entry: Entry | None, value: bytes | None) -> None:
        if entry is None:
            self._run("DELETE FROM entries WHERE key = ?", (key,))
        else:
            self._run(_PUT_ENTRY, (key, entry.order.host, _list_of(entry), entry.rank, entry.arrival, value))

    def _select(self, query: str, *parameters: object) -> list[KeyedEntry]:
        return [KeyedEntry(key, records.decode_entry(value)) for key, value in self._run(query, parameters).fetchall()]

    def first(self, list_name: str, count: int = 1, up_to: float = math.inf) -> list[KeyedEntry]:
        query = "SELECT key, value FROM entries WHERE line = ? AND rank <= ? ORDER BY rank, arrival LIMIT ?"
        return self._select(query, list_name, up_to, count)

    def in_crawl(self, crawl_id: str, count: int) -> list[KeyedEntry]:
        query = "SELECT key, value FROM entries WHERE key > ? AND key < ? LIMIT ?"
        return self._select(query, f"{crawl_id} ", f"{crawl_id}!", count)

    def waiting_in_crawl(self, crawl_id: str, count: int) -> list[KeyedEntry]:
        return self._select(f"{_WAITING} AND key > ? AND key < ? LIMIT ?", f"{crawl_id} ", f"{crawl_id}!", count)

    def waiting_on_host(self, host: str, count: int) -> list[KeyedEntry]:
        return self._select(f"{_WAITING} AND host = ? LIMIT ?", host, count)

    def mark_dispatched(self, key: str) -> None:
        self._run("UPDATE entries SET line = '!' || line WHERE key = ?", (key,))

    def unmark_dispatched(self, key: str) -> None:
        self._run("UPDATE entries SET line = ltrim(line, '!') WHERE key = ?", (key,))

    def unmark_all_dispatched(self) -> None:
        self._run("UPDATE entries SET line = ltrim(line, '!') WHERE line > '!' AND line < '#'")

    # Records of `hosts` and `progress`

    def record(self, topic: str, key: str) -> bytes | None:
        row = self._run("SELECT value FROM records WHERE topic = ? AND key = ?", (topic, key)).fetchone()
        return row[0] if row else None

    def _write_record(self, topic: str, key: str, value: bytes | None) -> None:
        if value is None:
            self._run("DELETE FROM records WHERE topic = ? AND key = ?", (topic, key))
        else:
            self._run(_PUT_RECORD, (topic, key, value))

    def drop_records(self, topic: str) -> None:
        self._run("DELETE FROM records WHERE topic = ?", (topic,))

    def put_record(self, topic: str, key: str, record: HostRecord | ProgressRecord | None) -> None:
        value = self._changes[topic, key] = _encode(record) if record else None
        self._write_record(topic, key, value)

    def host(self, name: str) -> HostState:
        value = self.record("hosts", name)
        return _decode_host(value) if value else HostState()

    def progress(self) -> Iterator[FrontierPosition | CrawlCounts]:
        for (value,) in self._run("SELECT value FROM records WHERE topic = 'progress'").fetchall():
            if isinstance(record := decode_progress(value), FrontierPosition | CrawlCounts):
                yield record

    def position(self) -> FrontierPosition | None:
        return next((record for record in self.progress() if isinstance(record, FrontierPosition)), None)

    # Two heaps of hosts: asleep by wake time, and ready by their best order's rank.

    def schedule(self, host: str, wake: float, rank: float, now: float) -> None:
        self._run("INSERT OR REPLACE INTO schedule VALUES (?, ?, ?, ?)", (host, wake <= now, wake, rank))

    def unschedule(self, host: str) -> None:
        self._run("DELETE FROM schedule WHERE host = ?", (host,))

    def wake_hosts(self, now: float) -> None:
        self._run("UPDATE schedule INDEXED BY asleep SET ready = 1 WHERE NOT ready AND wake <= ?", (now,))

    def best_ready_host(self) -> str | None:
        row = self._run("SELECT host FROM schedule WHERE ready ORDER BY rank, wake LIMIT 1").fetchone()
        return row[0] if row else None

    def next_wake(self) -> float:
        row = self._run("SELECT wake FROM schedule WHERE NOT ready ORDER BY wake LIMIT 1").fetchone()
        return row[0] if row else math.inf

    # Checkpoints

    @property
    def unsaved(self) -> int:
        return len(self._changes)

    def drain_changes(self) -> Changes:
        changes, self._changes = self._changes, {}
        return changes

    def load(self, topic: str, key: str, value: bytes | None) -> None:
        """Applies a record that was read from a compacted topic."""
        if topic == "frontier":
            self._write_entry(key, records.decode_entry(value) if value else None, value)
            return
        self._write_record(topic, key, value)
        host = records.decode_host_record(value) if topic == "hosts" and value else None
        if isinstance(host, HostState) and any(queue.queued for queue in host.queues.values()):
            self.schedule(key, 0.0, 0.0, 0.0)

    def committed_offset(self, topic: str) -> int:
        """Returns the offset of a compacted topic up to which the store holds its records."""
        return int(self.record("written", topic) or 0)

    def commit(self, offsets: Mapping[str, int]) -> None:
        """Commits the open transaction, with the offsets that it reaches in the compacted topics."""
        for topic, offset in offsets.items():
            self._write_record("written", topic, _encode(offset))
        self._db.commit()

    def close(self) -> None:
        """Closes the file, and drops what is not committed."""
        self._db.close()
