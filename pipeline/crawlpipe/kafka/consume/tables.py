"""The small compacted topics, held in memory: each crawl's settings, and each partition's counts."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import NoReturn

import msgspec
from msgspec.structs import replace

from crawlpipe.kafka.admin.offsets import ByPartition, Offsets, has_reached
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.topic_reader import open_reader, read_range
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.crawl_summary import CrawlSummary, summarize
from crawlpipe.model.crawls import Crawl, crawl_named
from crawlpipe.model.messages import Message, Record
from crawlpipe.model.progress import CrawlCounts, FrontierPosition, LastEvent, decode_progress

log = logging.getLogger(__name__)


class CompactedTable:
    topic: str

    def __init__(self, cluster: Cluster, offsets: Offsets) -> None:
        self._cluster, self._offsets = cluster, offsets
        self._positions: ByPartition = {}
        self._following = False
        self._advanced, self._scanning = asyncio.Event(), asyncio.Lock()

    async def start_following(self, tasks: TaskGroup) -> None:
        """Reads to the end, and then keeps the table up to date in a task of the group."""
        await self.refresh()
        async with self._scanning:
            if not self._following:
                self._following = True
                tasks.spawn(self._follow())

    async def _follow(self) -> NoReturn:
        try:
            async with open_reader(self._cluster, self.topic, self._positions) as reader:
                while True:
                    self._apply_batch(await reader.read(1.0), reader.positions)
        finally:
            self._following = False

    async def refresh(self) -> int:
        """Reads to the end. Returns the sum of the positions, which for `crawls` is its revision."""
        ends = await self._offsets.ends(self.topic)
        async with self._scanning:  # Two scans at once could apply an older record over a newer one.
            if not self._following:
                await self._scan(ends)
        await self.wait_for_offsets(ends)
        return sum(self._positions.values())

    async def _scan(self, ends: ByPartition) -> None:
        starts = self._positions or await self._offsets.starts(self.topic)
        async for records in read_range(self._cluster, self.topic, starts, ends):
            self._apply_batch(records, self._positions)
        self._apply_batch([], {partition: max(end, starts.get(partition, 0)) for partition, end in ends.items()})

    async def wait_for_offsets(self, ends: ByPartition) -> None:
        await self.wait_until(lambda: has_reached(self._positions, ends))

    async def wait_until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self._advanced.wait()

    def _apply_batch(self, records: Iterable[Record], positions: ByPartition) -> None:
        for record in records:
            try:
                self._apply((record.key or b"").decode(), record)
            except ValueError as error:
                log.error("The record at %s of %s is skipped: %s", record.place, self.topic, error)
        if positions != self._positions:
            self._positions, advanced, self._advanced = positions, self._advanced, asyncio.Event()
            advanced.set()

    def _apply(self, key: str, record: Record) -> None:
        raise NotImplementedError


class CrawlTable(CompactedTable):
    topic = "crawls"

    def __init__(self, cluster: Cluster, offsets: Offsets) -> None:
        super().__init__(cluster, offsets)
        self.crawls: dict[str, Crawl] = {}  # In the order of their revisions.

    @property
    def revision(self) -> int:
        return self._positions.get(0, 0)

    def named(self, name: str) -> Crawl:
        return crawl_named(self.crawls, name)

    async def get(self, name: str, revision: int = 0) -> Crawl:
        if revision > self.revision:
            await self.refresh()
        return self.named(name)

    def changed_since(self, revision: int) -> list[Crawl]:
        """Returns the crawls that changed after that revision, oldest change first."""
        changed = takewhile(lambda crawl: crawl.revision > revision, reversed(self.crawls.values()))
        return list(changed)[::-1]

    def _apply(self, key: str, record: Record) -> None:
        crawl = msgspec.json.decode(record.value, type=Crawl) if record.value else Crawl(key)
        self.crawls.pop(key, None)
        self.crawls[key] = replace(crawl, revision=record.place.offset + 1)


def crawl_message(crawl: Crawl) -> Message:
    return Message("crawls", crawl.name, msgspec.json.encode(replace(crawl, revision=0)), 0)


class ProgressTable(CompactedTable):
    topic = "progress"

    def __init__(self, cluster: Cluster, offsets: Offsets) -> None:
        super().__init__(cluster, offsets)
        self.positions: dict[int, FrontierPosition] = {}
        self.counts: dict[str, dict[int, CrawlCounts]] = {}  # By crawl id and partition.
        self.last_events: dict[str, LastEvent] = {}

    @property
    def checkpointed(self) -> ByPartition:
        """How far each partition of `orders` is checkpointed."""
        return {partition: position.offset for partition, position in self.positions.items()}

    def summary(self, crawl_id: str) -> CrawlSummary:
        return summarize(crawl_id, self.counts.get(crawl_id, {}).values())

    def _apply(self, key: str, record: Record) -> None:
        partition = record.place.partition
        match decode_progress(record.value) if record.value else None:
            case FrontierPosition() as position:
                self.positions[partition] = position
            case CrawlCounts() as counts:
                self.counts.setdefault(counts.crawl_id, {})[partition] = counts
            case LastEvent() as event:
                self.last_events[event.crawl_id] = event
            case None:
                self._apply_tombstone(partition, *key.split(" ", 2)[1:])

    def _apply_tombstone(self, partition: int, kind: str = "", crawl_id: str = "") -> None:
        if kind == "announced":
            self.last_events.pop(crawl_id, None)
        elif self.counts.get(crawl_id, {}).pop(partition, None) and not self.counts[crawl_id]:
            del self.counts[crawl_id]
