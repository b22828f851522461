"""One partition's state on disk: a cache of the compacted topics, indexed for scheduling.

Writes stay in one open SQLite transaction, which is committed only after Kafka has accepted the checkpoint.
"""

import math
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import msgspec

from crawlpipe.frontier import lists, records
from crawlpipe.frontier.format_1 import with_implied_cuts
from crawlpipe.frontier.records import Entry, HostQueue, HostRecord, HostState, KeyedEntry, QueueRecord
from crawlpipe.model.frontier_messages import PrerequisiteResult
from crawlpipe.model.partition_time import UNTIL_CLEARED
from crawlpipe.model.progress import CrawlCounts, FrontierPosition, ProgressRecord, decode_progress

SCHEMA_VERSION = 3
IDLE_HOST_SECONDS = 7 * 86_400.0  # How long a host's records outlive their use.

# An entry is in at most one list, which the column `line` names. A "!" before the name takes it out of its list while
# it is dispatched. A record has a `host` if it is an open queue, `expires` if it may be deleted one day, and
# `restricted` for the time until which its host is held, blocked or delayed by an operator.
_SCHEMA = f"""
CREATE TABLE entries (key TEXT NOT NULL UNIQUE, host TEXT, line TEXT, rank REAL, arrival INTEGER, value BLOB);
CREATE INDEX lines ON entries (line, rank, arrival) WHERE line IS NOT NULL;
CREATE TABLE records (topic TEXT, key TEXT, value BLOB, host TEXT, expires REAL, restricted REAL, UNIQUE (key, topic));
CREATE INDEX open_queues ON records (host) WHERE host IS NOT NULL;
CREATE INDEX open_queues_by_crawl ON records (key) WHERE host IS NOT NULL;
CREATE INDEX expiring ON records (expires) WHERE expires IS NOT NULL;
CREATE INDEX restricted ON records (restricted) WHERE restricted IS NOT NULL;
CREATE TABLE schedule (host TEXT PRIMARY KEY, ready INTEGER, wake REAL, rank REAL) WITHOUT ROWID;
CREATE INDEX asleep ON schedule (wake) WHERE NOT ready;
CREATE INDEX ready ON schedule (rank, wake) WHERE ready;
PRAGMA user_version = {SCHEMA_VERSION};
"""
# The system caches the file too, and a larger cache of its own made a store no faster.
_PRAGMAS = """
PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
PRAGMA cache_size = -1000; PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 67108864;
"""
_PUT_ENTRY = """INSERT INTO entries VALUES (?1, ?2, ?3, ?4, ?5, ?6)
ON CONFLICT (key) DO UPDATE SET line = ?3, rank = ?4, arrival = ?5, value = ?6"""
_PUT_RECORD = """INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?5, ?6)
ON CONFLICT DO UPDATE SET value = ?3, host = ?4, expires = ?5, restricted = ?6"""
_WAITING = "SELECT key, value FROM entries INDEXED BY lines WHERE line >= 'later' AND line < 'parked!'"
_OPEN_QUEUES_OF_CRAWL = """SELECT host FROM records INDEXED BY open_queues_by_crawl
WHERE key > ? AND key < ? AND host IS NOT NULL LIMIT ?"""

_encode = msgspec.json.Encoder().encode
_decode_host = msgspec.json.Decoder(HostState).decode
_decode_queue = msgspec.json.Decoder(QueueRecord).decode
_DECODERS: Mapping[str, Callable[[str, bytes], object]] = {
    "frontier": lambda _, meta: msgspec.json.decode(meta),
    "hosts": records.decode_host_record,
    "progress": lambda _, value: decode_progress(value),
}

Changes = dict[tuple[str, str], bytes | None]  # By topic and key. None is a tombstone.


class OtherSchema(sqlite3.DatabaseError):
    """Another version of crawlpipe wrote the file."""


def _expiry_of(record: object) -> float | None:
    if isinstance(record, HostState) and not (record.blocked or record.operator_delay):
        return max(record.next_allowed, record.last_ended) + IDLE_HOST_SECONDS
    return record.expires + IDLE_HOST_SECONDS if isinstance(record, PrerequisiteResult) else None


def _restricted_until(record: object) -> float | None:
    if not isinstance(record, HostState):
        return None
    until = UNTIL_CLEARED if record.blocked or record.operator_delay else max(record.held_until, record.operator_hold)
    return until if until > record.last_ended else None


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
            raise OtherSchema(f"the store has schema {version}")

    # Entries

    def entry(self, key: str) -> Entry | None:
        row = self._run("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
        return records.decode_entry(row[0]) if row else None

    def put(self, key: str, entry: Entry | None) -> None:
        value = self._changes["frontier", key] = _encode(entry) if entry else None
        self._write_entry(key, entry, value)

    def amend(self, key: str, entry: Entry) -> None:
        """Changes an entry, but not its state or its list. If it is dispatched, it stays so."""
        value = self._changes["frontier", key] = _encode(entry)
        self._run("UPDATE entries SET rank = ?, value = ? WHERE key = ?", (entry.rank, value, key))

    def _write_entry(self, key: str, entry: Entry | None, value: bytes | None) -> None:
        if entry is None:
            self._run("DELETE FROM entries WHERE key = ?", (key,))
        else:
            self._run(_PUT_ENTRY, (key, entry.order.host, lists.list_of(entry), entry.rank, entry.arrival, value))

    def _select(self, query: str, *parameters: object) -> list[KeyedEntry]:
        return [KeyedEntry(key, records.decode_entry(value)) for key, value in self._run(query, parameters).fetchall()]

    def first(self, list_name: str, count: int = 1, up_to: float = math.inf) -> list[KeyedEntry]:
        query = "SELECT key, value FROM entries WHERE line = ? AND rank <= ? ORDER BY rank, arrival LIMIT ?"
        return self._select(query, list_name, up_to, count)

    def at_place(self, list_name: str, place: int) -> KeyedEntry | None:
        """Returns the entry that has that many before it."""
        row = "SELECT rowid FROM entries WHERE line = ? ORDER BY rank, arrival LIMIT 1 OFFSET ?"
        return next(iter(self._select(f"SELECT key, value FROM entries WHERE rowid = ({row})", list_name, place)), None)

    def arrived_after(self, list_name: str, arrival: int, count: int) -> list[KeyedEntry]:
        """Returns the next entries of a list of finished orders."""
        query = "SELECT key, value FROM entries WHERE line = ? AND rank = 0 AND arrival > ? ORDER BY arrival LIMIT ?"
        return self._select(query, list_name, arrival, count)

    def in_crawl(self, crawl_id: str, count: int, after_key: str = "") -> list[KeyedEntry]:
        query = "SELECT key, value FROM entries WHERE key > ? AND key < ? ORDER BY key LIMIT ?"
        return self._select(query, after_key or f"{crawl_id} ", f"{crawl_id}!", count)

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

    # Records of `hosts` and `progress`, and the seeds' `meta`

    def record(self, topic: str, key: str) -> bytes | None:
        row = self._run("SELECT value FROM records WHERE topic = ? AND key = ?", (topic, key)).fetchone()
        return row[0] if row else None

    def _write_record(self, topic: str, key: str, value: bytes | None, record: object = None) -> None:
        if value is None:
            self._run("DELETE FROM records WHERE topic = ? AND key = ?", (topic, key))
        else:
            host = record.host if isinstance(record, QueueRecord) and record.queue.open else None
            self._run(_PUT_RECORD, (topic, key, value, host, _expiry_of(record), _restricted_until(record)))

    def drop_records(self, topic: str) -> None:
        self._run("DELETE FROM records WHERE topic = ?", (topic,))

    def put_record(self, topic: str, key: str, record: HostRecord | ProgressRecord | msgspec.Raw | None) -> None:
        value = self._changes[topic, key] = None if record is None else _encode(record)
        self._write_record(topic, key, value, record)

    def records_of_crawl(self, crawl_id: str, count: int) -> list[tuple[str, str]]:
        """Returns the topics and keys of a crawl's queues and `meta`."""
        query = "SELECT topic, key FROM records WHERE key > ? AND key < ? LIMIT ?"
        return self._run(query, (f"{crawl_id} meta ", f"{crawl_id} queue!", count)).fetchall()

    def expired(self, now: float, count: int) -> list[tuple[str, bytes]]:
        """Returns the keys and values of records of `hosts` that are long unused."""
        return self._run("SELECT key, value FROM records WHERE expires <= ? LIMIT ?", (now, count)).fetchall()

    def postpone_expiry(self, key: str, until: float) -> None:
        self._run("UPDATE records SET expires = ? WHERE topic = 'hosts' AND key = ?", (until, key))

    def queue(self, host: str, crawl_id: str) -> HostQueue:
        value = self.record("hosts", records.queue_key(host, crawl_id))
        return _decode_queue(value).queue if value else HostQueue()

    def open_queues(self, host: str) -> dict[str, HostQueue]:
        rows = self._run("SELECT value FROM records WHERE host = ?", (host,)).fetchall()
        return {record.crawl_id: record.queue for record in (_decode_queue(value) for (value,) in rows)}

    def host(self, name: str) -> HostState:
        value = self.record("hosts", name)
        return _decode_host(value) if value else HostState()

    def hosts_with_orders(self, crawl_id: str, count: int) -> list[str]:
        rows = self._run(_OPEN_QUEUES_OF_CRAWL, (f"{crawl_id} queue ", f"{crawl_id} queue!", count)).fetchall()
        return [host for (host,) in rows]

    def crawls_with_orders(self, host: str, count: int) -> list[str]:
        rows = self._run("SELECT value FROM records WHERE host = ? LIMIT ?", (host, count)).fetchall()
        return [_decode_queue(value).crawl_id for (value,) in rows]

    def restricted_hosts(self, now: float, count: int) -> tuple[dict[str, HostState], int]:
        """Returns the hosts that stay held, blocked or delayed longest, and how many there are in all."""
        query = "SELECT key, value FROM records WHERE restricted > ? ORDER BY restricted DESC LIMIT ?"
        hosts = {name: _decode_host(value) for name, value in self._run(query, (now, count)).fetchall()}
        return hosts, self._run("SELECT count(*) FROM records WHERE restricted > ?", (now,)).fetchone()[0]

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

    def ready_since(self) -> float | None:
        """Returns when the best ready host became due."""
        row = self._run("SELECT wake FROM schedule WHERE ready ORDER BY rank, wake LIMIT 1").fetchone()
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

    def load(self, topic: str, key: str, value: bytes | None, is_format_1: bool = False) -> None:
        """Applies a record that was read from a compacted topic. Raises ValueError if it is not in that format."""
        if topic == "frontier" and not records.is_meta_key(key):
            entry = records.decode_entry(value) if value else None
            if entry and is_format_1 and (upgraded := with_implied_cuts(entry)) is not entry:
                entry, value = upgraded, _encode(upgraded)
            self._write_entry(key, entry, value)
            return
        record = _DECODERS[topic](key, value) if value else None
        self._write_record(topic, key, value or None, record)
        if isinstance(record, QueueRecord) and record.queue.queued:
            self.schedule(record.host, 0.0, 0.0, 0.0)
        elif isinstance(record, HostState) and record.format_1_queues:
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
