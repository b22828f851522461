"""Reads offset ranges of a topic, and single records, for one command."""

from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from dataclasses import dataclass
from typing import NamedTuple

from crawlpipe.kafka.admin.offsets import ByPartition
from crawlpipe.kafka.consume.topic_reader import read_range
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.produce.record_batches import partition_of
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.messages import PartitionOffset, Record

MAX_BYTES_AHEAD = 128 * 1024  # Of each partition, compressed. A larger batch still comes whole.
MAX_SKIPPED_RECORDS = 100  # To read past more than this costs more than to seek.


class Span(NamedTuple):
    """A topic's offsets from `starts` up to `ends`, on the partitions that `starts` names."""

    topic: str
    starts: ByPartition
    ends: ByPartition

    def only(self, partitions: Iterable[int]) -> "Span":
        return self._replace(starts={partition: self.starts[partition] for partition in partitions})

    def contains(self, place: PartitionOffset) -> bool:
        end = self.ends.get(place.partition, 0)
        return self.starts.get(place.partition, end) <= place.offset < end


@dataclass(frozen=True)
class LogReader:
    pipeline: Pipeline
    partial: bool = False  # Go on where needed records have expired.
    on_progress: Callable[[str, float], None] = lambda topic, share: None  # Gets the share that has been read.

    async def retained(self, topic: str, host: str | None = None) -> Span:
        """Returns all that the topic, or one host's partition, holds now. Reading it waits for open transactions."""
        offsets = self.pipeline.offsets
        span = Span(topic, await offsets.starts(topic), await offsets.high_watermarks(topic))
        return span if host is None else span.only([self.partition_of(host)])

    def partition_of(self, host: str) -> int:
        """Returns the host's partition of `orders`, `frontier` and `hosts`."""
        return partition_of(host, self.pipeline.layout.partitions["orders"])

    def batches(self, span: Span) -> aclosing[AsyncGenerator[list[Record]]]:
        return aclosing(self._scan(span))

    async def for_each(self, span: Span, handle: Callable[[Record], object]) -> None:
        async with self.batches(span) as batches:
            async for records in batches:
                for record in records:
                    handle(record)

    async def read_at(self, topic: str, places: Iterable[PartitionOffset]) -> dict[PartitionOffset, Record]:
        """Returns the records at a few offsets, without those that have expired."""
        retained, found = await self.retained(topic), dict[PartitionOffset, Record]()
        wanted = set(filter(retained.contains, places))
        for partition, start, end in _nearby_ranges(sorted(wanted)):
            span = Span(topic, {partition: start}, {partition: end})
            async with aclosing(read_range(self.pipeline.cluster, *span, MAX_BYTES_AHEAD)) as batches:
                async for records in batches:
                    found.update((record.place, record) for record in records if record.place in wanted)
        return found

    def fail_unless_partial(self, topic: str) -> None:
        """Raises the error for needed records that have expired, unless the command may go on without them."""
        if not self.partial:
            raise CrawlpipeError(
                f"Retention or pruning has deleted records of {self.pipeline.cluster.topic(topic)} that this needs: "
                "--partial goes on without them."
            )

    async def _scan(self, span: Span) -> AsyncGenerator[list[Record]]:
        total = sum(max(0, span.ends[partition] - start) for partition, start in span.starts.items())
        read: dict[int, int] = {}
        async with aclosing(read_range(self.pipeline.cluster, *span, MAX_BYTES_AHEAD)) as batches:
            async for records in batches:
                yield records
                read.update((number, at + 1 - span.starts[number]) for number, at in (each.place for each in records))
                self.on_progress(span.topic, sum(read.values()) / total)
        self.on_progress(span.topic, 1.0)


def _nearby_ranges(places: list[PartitionOffset]) -> list[tuple[int, int, int]]:
    """Joins sorted offsets that lie close together into ranges, as (partition, start, end)."""
    ranges: list[tuple[int, int, int]] = []
    for partition, offset in places:
        near = ranges and ranges[-1][0] == partition and offset - ranges[-1][2] <= MAX_SKIPPED_RECORDS
        ranges.append((partition, ranges.pop()[1] if near else offset, offset + 1))
    return ranges
