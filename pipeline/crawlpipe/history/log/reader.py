"""Reads stretches of the log, and single records, for one command."""

import sqlite3
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from contextlib import aclosing, closing, contextmanager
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
    """From `starts` up to `ends`, on the partitions that `starts` names."""

    topic: str
    starts: ByPartition
    ends: ByPartition

    def only(self, partitions: Iterable[int]) -> "Span":
        return self._replace(starts={number: self.starts[number] for number in partitions})

    def holds(self, place: PartitionOffset) -> bool:
        end = self.ends.get(place.partition, 0)
        return self.starts.get(place.partition, end) <= place.offset < end


@dataclass(frozen=True)
class LogReader:
    pipeline: Pipeline
    partial: bool = False  # Go on where needed records have expired.
    report: Callable[[str, float], None] = lambda topic, share: None  # How much of a topic has been read.

    async def whole(self, topic: str) -> Span:
        """All that the topic holds now. To read it is to wait for the transactions that are open."""
        offsets = self.pipeline.offsets
        return Span(topic, await offsets.starts(topic), await offsets.written(topic))

    def partition_of(self, host: str) -> int:
        """Where `orders`, `frontier` and `hosts` hold the host."""
        return partition_of(host, self.pipeline.layout.partitions["orders"])

    def batches(self, span: Span) -> aclosing[AsyncGenerator[list[Record]]]:
        return aclosing(self._scan(span))

    async def each(self, span: Span, take: Callable[[Record], object]) -> None:
        async with self.batches(span) as batches:
            async for records in batches:
                for record in records:
                    take(record)

    async def at(self, topic: str, places: Iterable[PartitionOffset]) -> dict[PartitionOffset, Record]:
        """A few records, without those that have expired."""
        held, found = await self.whole(topic), dict[PartitionOffset, Record]()
        wanted = set(filter(held.holds, places))
        for number, start, end in _runs(sorted(wanted)):
            run = Span(topic, {number: start}, {number: end})
            async with aclosing(read_range(self.pipeline.cluster, *run, MAX_BYTES_AHEAD)) as batches:
                async for records in batches:
                    found.update((record.place, record) for record in records if record.place in wanted)
        return found

    def miss(self, topic: str) -> None:
        """To be called when records that are needed have expired."""
        if not self.partial:
            raise CrawlpipeError(
                f"Retention or pruning has deleted records of {self.pipeline.cluster.topic(topic)} that this needs: "
                "--partial goes on without them."
            )

    async def _scan(self, span: Span) -> AsyncGenerator[list[Record]]:
        total = sum(max(0, span.ends[number] - start) for number, start in span.starts.items())
        read: dict[int, int] = {}
        async with aclosing(read_range(self.pipeline.cluster, *span, MAX_BYTES_AHEAD)) as batches:
            async for records in batches:
                yield records
                read.update((number, at + 1 - span.starts[number]) for number, at in (each.place for each in records))
                self.report(span.topic, sum(read.values()) / total)
        self.report(span.topic, 1.0)


@contextmanager
def scratch(schema: str) -> Iterator[sqlite3.Connection]:
    """A database in a temporary file, for whatever grows with the crawl."""
    try:
        with closing(sqlite3.connect("")) as database:
            database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -1000; {schema}")
            yield database
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN")):
            raise
        raise CrawlpipeError(
            f"A temporary file cannot be written ({error}): set TMPDIR to a folder with room."
        ) from None


def _runs(places: list[PartitionOffset]) -> list[tuple[int, int, int]]:
    runs: list[tuple[int, int, int]] = []
    for number, offset in places:
        near = runs and runs[-1][0] == number and offset - runs[-1][2] <= MAX_SKIPPED_RECORDS
        runs.append((number, runs.pop()[1] if near else offset, offset + 1))
    return runs
