"""Reads the main fields of recent results, for the status page and `crawlpipe host`."""

import asyncio
from contextlib import aclosing, suppress

import msgspec

from crawlpipe.kafka.admin.offsets import ByPartition
from crawlpipe.kafka.consume.topic_reader import OffsetExpired, read_range
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.messages import Record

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
        self._latest: list[RecentResult] = []
        self._lock = asyncio.Lock()

    async def read(self) -> list[RecentResult]:
        """Returns them, newest first."""
        async with self._lock:
            ends = await self._pipeline.offsets.ends(self._topic)
            if ends != self._read_to:
                firsts = await self._pipeline.offsets.starts(self._topic)
                starts = {n: max(firsts[n], self._read_to.get(n, 0), end - MAX_LATEST) for n, end in ends.items()}
                new = await read_results(self._pipeline, self._topic, starts, ends)
                self._latest, self._read_to = [*new[::-1], *self._latest][:MAX_LATEST], ends
            return self._latest


async def read_results(pipeline: Pipeline, topic: str, starts: ByPartition, ends: ByPartition) -> list[RecentResult]:
    """Returns the results in that range, oldest first. Expired and undecodable records are skipped."""
    timed: list[tuple[float, RecentResult]] = []
    with suppress(OffsetExpired):
        async with aclosing(read_range(pipeline.cluster, topic, starts, ends)) as batches:
            async for records in batches:
                timed += [(record.time, result) for record in records if (result := _decode(record))]
    return [result for _, result in sorted(timed, key=lambda pair: pair[0])]


def _decode(record: Record) -> RecentResult | None:
    try:
        return msgspec.json.decode(record.value or b"", type=RecentResult)
    except (ValueError, RecursionError):
        return None
