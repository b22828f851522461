"""One partition's state on disk: a cache of the compacted topics, indexed for scheduling.

Writes stay in one open SQLite transaction, which is committed only after Kafka has accepted the checkpoint.
"""

import math
import sqlite3
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from crawlpipe.frontier.records import Entry, Host, HostRecord, State
from crawlpipe.model.frontier_messages import Robots
from crawlpipe.model.progress import Position, ProgressRecord, Tally, decode_progress

SCHEMA_VERSION = 1
LATER_LINE = "later"

# An open entry stands in one line: a queue, the waiters for one thing, or those put aside.
# A "!" before the name takes it out of its line while it is dispatched.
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
_ASIDE = "SELECT key, value FROM entries INDEXED BY lines WHERE line >= 'later' AND line < 'parked!'"

_encode = msgspec.json.Encoder().encode
decode_entry = msgspec.json.Decoder(Entry).decode
decode_host_record = msgspec.json.Decoder(HostRecord).decode
_decode_host = msgspec.json.Decoder(Host).decode


class Stored(NamedTuple):
    key: str
    entry: Entry


def queue_line(host: str, lane: str) -> str:
    return f"queued {host} {lane}"


def parked_line(awaited: str | None) -> str:
    return f"parked {awaited}"


def _line_of(entry: Entry) -> str | None:
    if entry.state is State.QUEUED:
        return queue_line(entry.order.host, entry.order.lane)
    if entry.state is State.PARKED:
        return parked_line(entry.awaits)
    return LATER_LINE if entry.state is State.LATER else None


class Store:
    """Raises `sqlite3.DatabaseError` if the file is damaged, or was written with another schema."""

    def __init__(self, path: Path | None = None) -> None:
        self._db = sqlite3.connect(path or ":memory:")
        self._run = self._db.cursor().execute
        self._changes: dict[tuple[str, str], bytes | None] = {}
        self.robots = lru_cache(maxsize=64)(self._robots)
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
        return decode_entry(row[0]) if row else None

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
            self._run(_PUT_ENTRY, (key, entry.order.host, _line_of(entry), entry.rank, entry.arrival, value))

    def _select(self, query: str, *parameters: object) -> list[Stored]:
        return [Stored(key, decode_entry(value)) for key, value in self._run(query, parameters).fetchall()]

    def first(self, line: str, count: int = 1, up_to: float = math.inf) -> list[Stored]:
        query = "SELECT key, value FROM entries WHERE line = ? AND rank <= ? ORDER BY rank, arrival LIMIT ?"
        return self._select(query, line, up_to, count)

    def in_lane(self, lane: str, count: int) -> list[Stored]:
        query = "SELECT key, value FROM entries WHERE key > ? AND key < ? LIMIT ?"
        return self._select(query, f"{lane} ", f"{lane}!", count)

    def aside_in_lane(self, lane: str, count: int) -> list[Stored]:
        return self._select(f"{_ASIDE} AND key > ? AND key < ? LIMIT ?", f"{lane} ", f"{lane}!", count)

    def aside_on_host(self, host: str, count: int) -> list[Stored]:
        return self._select(f"{_ASIDE} AND host = ? LIMIT ?", host, count)

    def take(self, key: str) -> None:
        self._run("UPDATE entries SET line = '!' || line WHERE key = ?", (key,))

    def give_back(self, key: str) -> None:
        self._run("UPDATE entries SET line = ltrim(line, '!') WHERE key = ?", (key,))

    def give_back_all(self) -> None:
        self._run("UPDATE entries SET line = ltrim(line, '!') WHERE line > '!' AND line < '#'")

    # Hosts, robots.txt and counts

    def record(self, topic: str, key: str) -> bytes | None:
        row = self._run("SELECT value FROM records WHERE topic = ? AND key = ?", (topic, key)).fetchone()
        return row[0] if row else None

    def write_record(self, topic: str, key: str, value: bytes | None) -> None:
        """Local only: no checkpoint will carry it."""
        if value is None:
            self._run("DELETE FROM records WHERE topic = ? AND key = ?", (topic, key))
        else:
            self._run(
                "INSERT INTO records VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = ?3", (topic, key, value)
            )

    def drop_records(self, topic: str) -> None:
        self._run("DELETE FROM records WHERE topic = ?", (topic,))

    def put_record(self, topic: str, key: str, record: HostRecord | ProgressRecord | None) -> None:
        value = self._changes[topic, key] = _encode(record) if record else None
        self.write_record(topic, key, value)
        if isinstance(record, Robots):
            self.robots.cache_clear()

    def host(self, name: str) -> Host:
        value = self.record("hosts", name)
        return _decode_host(value) if value else Host()

    def _robots(self, origin: str) -> Robots | None:
        value = self.record("hosts", origin)
        record = decode_host_record(value) if value else None
        return record if isinstance(record, Robots) else None

    def progress(self) -> Iterator[Position | Tally]:
        for (value,) in self._run("SELECT value FROM records WHERE topic = 'progress'").fetchall():
            if isinstance(record := decode_progress(value), Position | Tally):
                yield record

    def position(self) -> Position | None:
        return next((record for record in self.progress() if isinstance(record, Position)), None)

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

    def drain_changes(self) -> dict[tuple[str, str], bytes | None]:
        """What has changed, by topic and key. None is a deletion."""
        changes, self._changes = self._changes, {}
        return changes

    def load(self, topic: str, key: str, value: bytes | None) -> None:
        """Applies a record that was read from a compacted topic."""
        if topic == "frontier":
            self._write_entry(key, decode_entry(value) if value else None, value)
            return
        self.write_record(topic, key, value)
        host = decode_host_record(value) if topic == "hosts" and value else None
        if isinstance(host, Host) and any(lane.queued for lane in host.lanes.values()):
            self.schedule(key, 0.0, 0.0, 0.0)
        self.robots.cache_clear()

    def commit(self) -> None:
        self._db.commit()

    def close(self) -> None:
        """Drops whatever has not been committed."""
        self._db.close()
