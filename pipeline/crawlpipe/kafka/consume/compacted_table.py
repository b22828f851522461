"""A small compacted topic, held in memory."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from typing import NoReturn

from crawlpipe.kafka.admin.offsets import ByPartition, Offsets, has_reached
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.topic_reader import open_reader, read_range
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.messages import Record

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
