"""Finds where the changes of `documents` begin, and refuses a position after which a tombstone may have expired."""

import time

from crawlpipe.history.log.positions import LogPosition
from crawlpipe.history.log.reader import LogReader, Span
from crawlpipe.kafka.admin.offsets import ByPartition
from crawlpipe.model.errors import CrawlpipeError

SLACK_SECONDS = 300  # So that `--from 30d` is still good once the broker has started.
EXPORT_AFRESH = "Export the documents afresh, with `--view documents`."


class ChangesUnknown(CrawlpipeError):
    """The topic can no longer tell all that has changed since a position."""


async def changes_start(reader: LogReader, since: LogPosition) -> ByPartition:
    """Returns the position's offsets. Raises if a removal after them may no longer be on the topic."""
    offsets, lifetime = reader.pipeline.offsets, reader.pipeline.layout.tombstones["documents"]
    starts, oldest = await since.resolve(offsets, "documents", "start"), time.time() - lifetime - SLACK_SECONDS
    if isinstance(since.place, tuple):
        if any(offset > starts[partition] for partition, offset in since.place):
            raise ChangesUnknown(f"--from lies beyond the end of the topic, so it is of another one. {EXPORT_AFRESH}")
        is_too_old = await _may_be_older(reader, dict(since.place), oldest)
    else:
        is_too_old = isinstance(since.place, float) and since.place < oldest
    if is_too_old:
        kept = f"{round(lifetime / 86_400, 2):g} days"
        raise ChangesUnknown(f"--from may miss removals, which the topic keeps for only {kept}. {EXPORT_AFRESH}")
    return starts


async def _may_be_older(reader: LogReader, starts: ByPartition, oldest: float) -> bool:
    """Whether records from before that time follow the offsets, or may have until compaction dropped them.

    Whoever stands at offset 0 holds no document to remove. A gap is harmless if a recent record precedes one of the
    offsets, since they were all taken at once.
    """
    recent = await reader.pipeline.offsets.offsets_at_time("documents", oldest)
    behind = {partition: start for partition, start in starts.items() if 0 < start < recent[partition]}
    async with reader.batches(Span("documents", behind, recent)) as batches:
        if await anext(batches, None):
            return True
    return bool(behind) and not any(start > recent[partition] for partition, start in starts.items())
