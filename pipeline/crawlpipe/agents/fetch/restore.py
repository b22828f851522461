"""Brings a partition's local store up to its last checkpoint. The store is a cache: deleting it loses nothing."""

import logging
import sqlite3
import time
from collections.abc import Mapping
from contextlib import aclosing
from pathlib import Path

import msgspec
import orjson

from crawlpipe.agents.fetch.store_files import mark_restore_progress
from crawlpipe.frontier.store import Store
from crawlpipe.kafka.consume.topic_reader import scan
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.progress import Position, decode_progress

REPORT_SECONDS = 2.0


log = logging.getLogger(__name__)


async def restore(pipeline: Pipeline, partition: int, path: Path) -> Store:
    """The caller must have fenced the last owner."""
    progress = await _read_progress(pipeline, partition)
    value = progress.get(f"{partition} position")
    position = decode_progress(value) if value else None
    assert position is None or isinstance(position, Position)
    store = _usable_store(path, position, pipeline.layout.deletions_kept / 2)
    try:
        if position and store.position() != position:
            if store.position() is None:  # It is saved as it goes, so the store must say whose cache it is.
                start = Position(position.born, at=time.time())
                store.write_record("progress", f"{partition} position", msgspec.json.encode(start))
            await _catch_up(pipeline, partition, store, progress, path)
    except BaseException:
        store.close()
        raise
    return store


def note_written(store: Store, ends: Mapping[str, int]) -> None:
    """Keeps, with the state, how much of each topic it stands for."""
    for topic, end in ends.items():
        store.write_record("written", topic, orjson.dumps(end))


def delete_store(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def is_damage(error: sqlite3.Error) -> bool:
    """Raises CrawlpipeError for a fault that a new store would meet as well."""
    if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY")):
        raise CrawlpipeError(f"The local store cannot be written: {error}.") from None
    return isinstance(error, sqlite3.DatabaseError) and not isinstance(error, sqlite3.ProgrammingError)


def _usable_store(path: Path, position: Position | None, max_age: float) -> Store:
    path.parent.mkdir(parents=True, exist_ok=True)
    store = Store(path)
    try:
        if can_catch_up(store.position(), position, time.time() - max_age):
            return store
    except BaseException:
        store.close()
        raise
    store.close()
    delete_store(path)
    return Store(path)


def can_catch_up(local: Position | None, latest: Position | None, oldest: float) -> bool:
    """A store from before `oldest` could miss a deletion that compaction has dropped since."""
    if local is None or local == latest:
        return True
    if latest is None or local.born != latest.born:
        return False
    return local.serial < latest.serial and local.offset <= latest.offset and local.at > oldest


async def _read_progress(pipeline: Pipeline, partition: int) -> dict[str, bytes | None]:
    starts, ends = await pipeline.offsets.starts("progress"), await pipeline.offsets.written("progress")
    async with aclosing(scan(pipeline.cluster, "progress", {partition: starts[partition]}, ends)) as batches:
        return {(record.key or b"").decode(): record.value async for records in batches for record in records}


async def _catch_up(
    pipeline: Pipeline, partition: int, store: Store, progress: Mapping[str, bytes | None], path: Path
) -> None:
    for topic in ("hosts", "frontier"):
        await _load(pipeline, topic, partition, store, path)
    store.drop_records("progress")
    for key, value in progress.items():
        store.load("progress", key, value)
    store.commit()


async def _load(pipeline: Pipeline, topic: str, partition: int, store: Store, path: Path) -> None:
    starts, ends = await pipeline.offsets.starts(topic), await pipeline.offsets.written(topic)
    start, end = max(starts[partition], int(store.record("written", topic) or 0)), ends[partition]
    reported = time.monotonic()
    async with aclosing(scan(pipeline.cluster, topic, {partition: start}, ends)) as batches:
        async for records in batches:
            for record in records:
                store.load(topic, (record.key or b"").decode(), record.value)
            if time.monotonic() - reported > REPORT_SECONDS:
                reached, reported = records[-1].place.offset + 1, time.monotonic()
                note_written(store, {topic: reached})
                store.commit()  # Every rebalance cancels a restore, and a long one would otherwise never end.
                mark_restore_progress(path)
                share = 100 * (reached - starts[partition]) / (end - starts[partition])
                log.info("Restoring partition %d: %.0f%% of %s.", partition, share, pipeline.cluster.topic(topic))
    note_written(store, {topic: end})
