"""Finds a partition's local store, and restores it from the checkpoints in Kafka."""

import logging
import time
from contextlib import aclosing, suppress
from pathlib import Path

from crawlpipe.frontier.frontier import Frontier
from crawlpipe.frontier.restore import Restore, begin_restore
from crawlpipe.kafka.consume.topic_reader import read_range
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.messages import Message, Record, rejection_message
from crawlpipe.model.progress import decode_progress

REPORT_SECONDS = 2.0
_MARKER_SUFFIX = ".restored"  # Of a file that shows the health check when a restore last advanced.

log = logging.getLogger(__name__)


async def restore_frontier(pipeline: Pipeline, partition: int, path: Path, assigned_at: float) -> Frontier:
    """Returns the frontier as of its last checkpoint. The caller must have fenced the last owner."""
    progress = await _read_progress(pipeline, partition)
    restore = begin_restore(path, partition, progress, time.time(), max_age=pipeline.layout.tombstone_seconds / 2)
    try:
        for topic in restore.topics:
            await _load(pipeline, topic, partition, restore, path)
        return restore.finish(assigned_at)
    except BaseException:
        restore.close()
        raise


async def _read_progress(pipeline: Pipeline, partition: int) -> dict[str, bytes | None]:
    starts, ends = await pipeline.offsets.starts("progress"), await pipeline.offsets.high_watermarks("progress")
    latest: dict[str, bytes | None] = {}
    async with aclosing(read_range(pipeline.cluster, "progress", {partition: starts[partition]}, ends)) as batches:
        async for records in batches:
            for record in records:
                with suppress(ValueError):  # The progress table reports a stray record.
                    if record.value:
                        decode_progress(record.value)
                    latest[(record.key or b"").decode()] = record.value
    return latest


async def _load(pipeline: Pipeline, topic: str, partition: int, restore: Restore, path: Path) -> None:
    starts, ends = await pipeline.offsets.starts(topic), await pipeline.offsets.high_watermarks(topic)
    start, end = max(starts[partition], restore.loaded_to(topic)), ends[partition]
    reported = time.monotonic()
    async with aclosing(read_range(pipeline.cluster, topic, {partition: start}, ends)) as batches:
        async for records in batches:
            if rejections := [each for record in records if (each := _load_record(pipeline, restore, record))]:
                await pipeline.producer.publish(rejections)
            if time.monotonic() - reported > REPORT_SECONDS:
                reached, reported = records[-1].place.offset + 1, time.monotonic()
                restore.save(topic, reached)  # Every rebalance cancels a restore, and a long one would never end.
                with suppress(OSError):
                    path.with_suffix(_MARKER_SUFFIX).touch()
                share = 100 * (reached - starts[partition]) / (end - starts[partition])
                log.info("Restoring partition %d: %.0f%% of %s.", partition, share, pipeline.cluster.topic(topic))
    restore.save(topic, end)


def _load_record(pipeline: Pipeline, restore: Restore, record: Record) -> Message | None:
    """Loads a record of a state topic. Returns the report for `rejected` if it is not one that a frontier wrote."""
    try:
        restore.load(record.topic, (record.key or b"").decode(), record.value, record.header("v") == b"1")
    except (ValueError, RecursionError) as error:
        topic, (partition, offset) = pipeline.cluster.topic(record.topic), record.place
        log.warning("Offset %d of partition %d of %s is rejected: %s.", offset, partition, topic, error)
        return rejection_message(record, error)
    return None


def store_folders(data_folder: Path) -> list[Path]:
    """Returns the folder of each worker that runs, or has run, in this data folder."""
    return list(data_folder.glob("workers/*/"))


def store_path(pipeline: Pipeline, folder: Path, partition: int) -> Path:
    return folder / f"{pipeline.cluster.topic('frontier')}-{partition}.sqlite"


def last_restore_progress(path: Path) -> float:
    """Returns when a restore of this store last advanced, or 0."""
    try:
        return path.with_suffix(_MARKER_SUFFIX).stat().st_mtime
    except OSError:
        return 0.0
