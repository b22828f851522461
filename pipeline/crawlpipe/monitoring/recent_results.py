"""Results in brief, for lists of what happened lately."""

import asyncio
from contextlib import aclosing, suppress

import msgspec

from crawlpipe.kafka.admin.offsets import ByPartition
from crawlpipe.kafka.consume.topic_reader import OffsetExpired, read_range
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.messages import PartitionOffset, Record

MAX_LATEST = 8


class RecentResult(msgspec.Struct, frozen=True):
    """Some of a result's fields."""

    crawl: str
    url: str
    group: str
    reason: str
    detail: str | None = None
    status: int | None = None
    title: str | None = None
    fetched_at: str | None = None
    elapsed_seconds: float | None = None


class RecentResults:
    """A topic's last results. Each read takes only what is new."""

    def __init__(self, pipeline: Pipeline, topic: str) -> None:
        self._pipeline, self._topic = pipeline, topic
        self._read_to: ByPartition = {}
        self._kept: list[RecentResult] = []
        self._reading = asyncio.Lock()

    async def read(self) -> list[RecentResult]:
        """Newest first."""
        async with self._reading:
            ends = await self._pipeline.offsets.ends(self._topic)
            if ends != self._read_to:
                firsts = await self._pipeline.offsets.starts(self._topic)
                starts = {n: max(firsts[n], self._read_to.get(n, 0), end - MAX_LATEST) for n, end in ends.items()}
                new = await read_results(self._pipeline, self._topic, starts, ends)
                self._kept, self._read_to = [*new[::-1], *self._kept][:MAX_LATEST], ends
            return self._kept


async def read_result(pipeline: Pipeline, topic: str, place: PartitionOffset) -> RecentResult | None:
    found = await read_results(pipeline, topic, {place.partition: place.offset}, {place.partition: place.offset + 1})
    return found[0] if found else None


async def read_results(pipeline: Pipeline, topic: str, starts: ByPartition, ends: ByPartition) -> list[RecentResult]:
    """Oldest first. What has expired, or is no result, is left out."""
    timed: list[tuple[float, RecentResult]] = []
    with suppress(OffsetExpired):
        async with aclosing(read_range(pipeline.cluster, topic, starts, ends)) as batches:
            async for records in batches:
                timed += [(record.time, glance) for record in records if (glance := _read(record))]
    return [glance for _, glance in sorted(timed, key=lambda pair: pair[0])]


def _read(record: Record) -> RecentResult | None:
    try:
        return msgspec.json.decode(record.value or b"", type=RecentResult)
    except (ValueError, RecursionError):
        return None
