"""The consumer of an agent whose records may finish in any order."""

import asyncio
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Protocol

from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.at_least_once import AtLeastOnceConsumer
from crawlpipe.kafka.consume.crash_marks import MarksCrashes, Probation
from crawlpipe.kafka.consume.group_consumer import Batch, PartitionBatch
from crawlpipe.kafka.consume.held_records import HeldBytes, HeldRecord, record_size
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.messages import Record
from crawlpipe.model.stages import Stage

MAX_BUSY_SECONDS = 0.05  # After a record that has held the event loop for longer,
PAUSE_SHARE = 0.1  # the loop gets this share of that time for all else, such as the lease.
LOOP_TURNS = 4  # For each record. An exchange with a child or the broker takes many, and would fall behind with one.


class RecordHandler(Protocol):
    def batch(self) -> AbstractContextManager[None]:
        """Spans the start of a batch's records, whose output is best written together."""

    async def wait_for_room(self) -> None:
        """Waits until one more record may start."""

    async def __call__(self, held: HeldRecord) -> None:
        """Handles a record, and returns when all that it wrote is acknowledged."""


class _Position:
    """How far one partition may be committed: up to its oldest unfinished record."""

    def __init__(self) -> None:
        self.unfinished: OrderedDict[asyncio.Task[None], int] = OrderedDict()
        self.next = 0

    @property
    def offset(self) -> int:
        return next(iter(self.unfinished.values()), self.next)


class PerRecordConsumer(MarksCrashes, AtLeastOnceConsumer):
    """Handles each record in a task of its own. It polls only while it holds fewer than `max_bytes` of records."""

    def __init__(
        self, cluster: Cluster, stage: Stage, tasks: TaskGroup, max_bytes: int, probation: Probation | None = None
    ) -> None:
        super().__init__(cluster, stage, tasks)
        self._held, self.probation = HeldBytes(max_bytes), probation
        self._positions: defaultdict[int, _Position] = defaultdict(_Position)
        self._running: set[asyncio.Task[None]] = set()

    def begin(self, polled: list[PartitionBatch]) -> Batch:
        return Batch(polled)

    async def start_each(self, batch: Batch, handler: RecordHandler) -> None:
        """Starts the batch's records one by one, and returns without waiting for them. It empties the batch."""
        with handler.batch():
            for each in batch.partitions:
                await self._start_partition(each, handler)

    async def revoked(self) -> None:
        """Gives running records a moment to finish, and leaves the others to the next owner."""
        await super().revoked()
        self._positions = defaultdict(_Position)
        for task in self._running:
            task.cancel()

    async def _poll(self) -> list[PartitionBatch]:
        await self._held.wait_for_room()
        polled = await super()._poll()
        self._held.add(sum(record_size(record) for each in polled for record in each.records))
        return polled

    async def _start_partition(self, batch: PartitionBatch, handler: RecordHandler) -> None:
        await self.marked()
        batch.records.reverse()
        while batch.records:
            await handler.wait_for_room()
            self._held.add(-record_size(batch.records[-1]))
            if self.is_current(batch):
                self._start(batch.records.pop(), handler)
                await _let_it_start()
            else:
                batch.records.pop()
        if self.is_current(batch):
            position = self._positions[batch.partition]
            position.next = batch.end
            self._acknowledge(self._acked, batch.partition, position)

    def _start(self, record: Record, handle: Callable[[HeldRecord], Coroutine[Any, Any, None]]) -> None:
        (partition, offset), held = record.place, HeldRecord(record, self._held)
        task, position = self._tasks.spawn(handle(held)), self._positions[partition]
        position.unfinished[task], position.next = offset, offset + 1
        self._running.add(task)
        self._idle.clear()
        task.add_done_callback(partial(self._on_done, held, self._acked, partition, position))

    def _on_done(
        self, held: HeldRecord, acked: dict[int, int], partition: int, position: _Position, task: "asyncio.Task[None]"
    ) -> None:
        held.release()
        if not task.cancelled() and task.exception() is None:
            del position.unfinished[task]
            self._acknowledge(acked, partition, position)  # After a rebalance, `acked` is discarded.
        self._running.discard(task)
        if not self._running:
            self._idle.set()

    def _acknowledge(self, acked: dict[int, int], partition: int, position: _Position) -> None:
        if acked.get(partition) != position.offset:
            acked[partition] = position.offset
            self._uncommitted.set()


async def _let_it_start() -> None:
    began = time.monotonic()
    for _ in range(LOOP_TURNS):
        await asyncio.sleep(0)
    if (busy := time.monotonic() - began) > MAX_BUSY_SECONDS:
        await asyncio.sleep(busy * PAUSE_SHARE)
