"""One member of an agent's consumer group."""

import asyncio
import itertools
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple, NoReturn

from aiokafka import ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError, NoOffsetForPartitionError, OffsetOutOfRangeError

from crawlpipe.kafka.aiokafka_patches import PatchedConsumer
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.connection import REBALANCE_SECONDS
from crawlpipe.kafka.consume.sticky_assignor import StickyAssignor
from crawlpipe.kafka.consume.topic_reader import OffsetExpired, as_records, max_poll_records
from crawlpipe.kafka.consume.topic_watch import TopicWatch
from crawlpipe.kafka.errors import requires_acl
from crawlpipe.kafka.retry import with_retries
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.messages import Record
from crawlpipe.model.stages import Stage

SESSION_SECONDS = 6.0
HEARTBEAT_SECONDS = 0.3  # Also how soon the others learn that a worker has come or gone.
TOPIC_CHECK_SECONDS = 1.0
_GROUP_OPTIONS = {
    "session_timeout_ms": int(SESSION_SECONDS * 1000),
    "heartbeat_interval_ms": int(HEARTBEAT_SECONDS * 1000),
    "rebalance_timeout_ms": int(REBALANCE_SECONDS * 1000),
    "max_poll_interval_ms": 3_600_000,
    "fetch_max_wait_ms": 300,  # Also how long a partition that is resumed may wait for its first poll.
    "fetch_max_bytes": 8 * 2**20,
}

log = logging.getLogger(__name__)


class PartitionBatch(NamedTuple):
    """Records of one partition. They are void once the partition's epoch has changed."""

    partition: int
    epoch: int
    records: list[Record]
    end: int


class Batch(NamedTuple):
    """What an agent handles at once. It calls `ack` when all that it wrote for the batch is acknowledged."""

    partitions: list[PartitionBatch]
    ack: Callable[[], None] = lambda: None

    @property
    def records(self) -> list[Record]:
        return [record for each in self.partitions for record in each.records]


class GroupConsumer(ConsumerRebalanceListener):  # type: ignore[misc]
    """Polls a stage's topic. Subclasses say when offsets are committed, and what happens in a rebalance."""

    def __init__(self, cluster: Cluster, stage: Stage, tasks: TaskGroup) -> None:
        self.stage, self._topic = stage, stage.reads
        self._cluster, self._tasks = cluster, tasks
        self._consumer: PatchedConsumer
        self._watch: TopicWatch
        self._epochs: dict[int, int] = {}
        self._next_epoch = itertools.count()
        self._leaving, self._revoking = False, asyncio.Lock()

    def begin(self, polled: list[PartitionBatch]) -> Batch:
        """Returns the batch that the agent is about to handle, without what has become void in its channel."""
        return Batch([each for each in polled if self.is_current(each)])

    def stored(self) -> Collection[int]:
        """Returns the partitions of which this worker has a local store."""
        return ()

    def assigned(self, partitions: Collection[int]) -> None:
        """Takes partitions on. It must be quick: no heartbeat is sent until it returns."""

    async def revoked(self) -> None:
        """Gives all partitions up."""
        raise NotImplementedError

    async def run_in_background(self) -> NoReturn:
        """Runs beside the polling, for as long as the consumer is in its group."""
        raise NotImplementedError

    @asynccontextmanager
    async def joined(self, deliver: Callable[[list[PartitionBatch]], Awaitable[None]]) -> AsyncIterator[None]:
        """Joins the group, and passes each poll to `deliver`."""
        group, topic = self._cluster.group(self.stage.name), self._cluster.topic(self._topic)
        member = {"group_id": group, "partition_assignment_strategy": [StickyAssignor(topic, self.stored)]}
        async with self._cluster.consumer(**_GROUP_OPTIONS | member) as self._consumer:
            self._watch = TopicWatch(self._consumer, topic, replaceable=self._topic != "orders")
            self._consumer.subscribe([topic], listener=self)
            loops = self._poll_forever(deliver), self._watch_topic(), self.run_in_background()
            running = [self._tasks.spawn(each) for each in loops]
            try:
                yield
            finally:
                for task in running:
                    task.cancel()

    async def leave(self) -> None:
        """Finishes the work in progress, so that the next owner repeats none of it."""
        self._leaving = True
        await self.on_partitions_revoked(())

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        if self._leaving:
            return
        self._watch.outdated = False
        self._epochs = {each.partition: next(self._next_epoch) for each in assigned}
        try:
            self.assigned(sorted(self._epochs))
        except Exception as error:  # aiokafka would swallow it.
            self._tasks.fail(error)

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self._epochs = {}
        try:
            async with self._revoking:  # A stop and a rebalance can coincide, and each must wait for the handover.
                await self.revoked()
        except Exception as error:
            self._tasks.fail(error)

    def is_current(self, batch: PartitionBatch) -> bool:
        return self._epochs.get(batch.partition) == batch.epoch

    def pause(self, partition: int) -> None:
        """Stops reading a partition, and voids what was read of it."""
        if partition in self._epochs:
            self._epochs[partition] = next(self._next_epoch)
            self._consumer.pause(self._cluster.partition(self._topic, partition))
            self._consumer.seek(self._cluster.partition(self._topic, partition), 0)

    def resume(self, partition: int, offset: int) -> None:
        if partition in self._epochs:
            self._consumer.seek(self._cluster.partition(self._topic, partition), offset)
            self._consumer.resume(self._cluster.partition(self._topic, partition))

    async def commit(self, offsets: Mapping[int, int]) -> bool:
        """Commits offsets. Returns whether the group accepted them, which proves that this worker is a member."""
        if self._topic == "seeds" and not await self._watch.check():  # An old offset would skip a new topic's seeds.
            return False
        try:
            with requires_acl("Read"):
                await self._consumer.commit({self._cluster.partition(self._topic, n): at for n, at in offsets.items()})
        except KafkaError as error:
            log.debug("%s could not commit: %r", self.stage.name, error)
            return False
        return True

    async def _poll_forever(self, deliver: Callable[[list[PartitionBatch]], Awaitable[None]]) -> NoReturn:
        while True:
            if polled := await self._poll():
                await deliver(polled)

    async def _watch_topic(self) -> NoReturn:
        while True:
            await self._watch.check()
            await asyncio.sleep(TOPIC_CHECK_SECONDS)

    async def _poll(self) -> list[PartitionBatch]:
        try:
            found = await self._next_records()
        except OffsetOutOfRangeError as error:
            if not await self._watch.check():
                return []
            if self._topic not in self._cluster.settings.accept_gaps:
                remedy = f", and `--set kafka.accept_gaps={self._topic}` goes on without it"
                raise OffsetExpired(error, remedy) from None
            return [each for lost in error.args[0].items() for each in await self._skip_gap(*lost)]
        return [
            PartitionBatch(each.partition, epoch, as_records(self._topic, records), records[-1].offset + 1)
            for each, records in found.items()
            if (epoch := self._epochs.get(each.partition)) is not None
        ]

    async def _next_records(self) -> Mapping[TopicPartition, list[ConsumerRecord]]:
        """Polls. aiokafka raises once for each partition with no committed offset, and reads none meanwhile."""
        while True:
            try:
                with requires_acl("Read"):
                    return dict(
                        await self._consumer.getmany(timeout_ms=1000, max_records=max_poll_records(self._topic))
                    )
            except NoOffsetForPartitionError as error:
                with suppress(KafkaError):  # The partition may be revoked meanwhile.
                    self._consumer.seek(error.args[0], 0)  # Not to the start: what expired before it was never read.

    async def _skip_gap(self, partition: TopicPartition, offset: int) -> list[PartitionBatch]:
        """Seeks to the nearest offset that exists. After a broker has lost data, that is an earlier one."""
        epoch = self._epochs.get(partition.partition)
        start = (await with_retries(lambda: self._consumer.beginning_offsets([partition])))[partition]
        end = (await with_retries(lambda: self._consumer.end_offsets([partition])))[partition]
        if epoch is None or epoch != self._epochs.get(partition.partition):
            return []
        nearest = min(max(offset, start), end)
        log.warning("Records of %s are lost: partition %d goes from offset %d to %d.", *partition, offset, nearest)
        self._consumer.seek(partition, nearest)
        return [PartitionBatch(partition.partition, epoch, [], nearest)]
