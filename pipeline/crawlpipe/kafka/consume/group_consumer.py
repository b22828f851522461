"""An agent's share of a topic: one consumer in the agent's group, which feeds a channel."""

import asyncio
import itertools
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple, NoReturn

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import KafkaError, NoOffsetForPartitionError, OffsetOutOfRangeError

from crawlpipe.kafka.admin.offsets import READERS
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.sticky_assignor import Assignor
from crawlpipe.kafka.consume.topic_reader import Expired, as_records, batch_size
from crawlpipe.kafka.errors import needing
from crawlpipe.kafka.retry import patiently
from crawlpipe.kafka.task_group import Crew
from crawlpipe.model.messages import Record

SESSION_SECONDS = 6.0
HEARTBEAT_SECONDS = 0.3  # Also how soon the others learn that a worker has come or gone.

_GROUP = {
    "session_timeout_ms": int(SESSION_SECONDS * 1000),
    "heartbeat_interval_ms": int(HEARTBEAT_SECONDS * 1000),
    "rebalance_timeout_ms": 30_000,
    "max_poll_interval_ms": 3_600_000,
    "fetch_max_wait_ms": 300,  # Also how long a partition that is resumed may wait for its first poll.
    "fetch_max_bytes": 8 * 2**20,
}

log = logging.getLogger(__name__)


class Slice(NamedTuple):
    """Records of one partition. They count only while the partition's epoch is the one that they were read in."""

    partition: int
    epoch: int
    records: list[Record]
    end: int


Batch = list[Slice]


class Feed(ConsumerRebalanceListener):  # type: ignore[misc]
    """Subclasses say what is done with a batch, and when partitions come and go."""

    def __init__(self, cluster: Cluster, topic: str, crew: Crew) -> None:
        self.topic, self.stage = topic, READERS[topic]
        self._cluster, self._crew = cluster, crew
        self._consumer: AIOKafkaConsumer
        self._epochs: dict[int, int] = {}
        self._next_epoch = itertools.count()
        self._leaving, self._revoking = False, asyncio.Lock()

    async def handle(self, batch: Batch) -> None:
        raise NotImplementedError

    def stored(self) -> Collection[int]:
        """The partitions that would cost this worker less than another."""
        return ()

    def assigned(self, partitions: Collection[int]) -> None:
        """Must be quick: no heartbeat is sent until it returns."""

    async def revoked(self) -> None:
        raise NotImplementedError

    async def attend(self) -> NoReturn:
        """Runs beside the polling."""
        raise NotImplementedError

    @asynccontextmanager
    async def joined(self) -> AsyncIterator[None]:
        group, topic = self._cluster.group(self.stage), self._cluster.topic(self.topic)
        options = _GROUP | {"group_id": group, "partition_assignment_strategy": [Assignor(topic, self.stored)]}
        async with self._cluster.consumer(**options) as self._consumer:
            self._consumer.subscribe([topic], listener=self)
            yield

    async def pump(self, put: Callable[[Batch], Awaitable[object]]) -> NoReturn:
        while True:
            if batch := await self._poll():
                await put(batch)

    async def leave(self) -> None:
        """Ends the work in hand, so that the next owner repeats none of it."""
        self._leaving = True
        await self.on_partitions_revoked(())

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        if self._leaving:
            return
        self._epochs = {each.partition: next(self._next_epoch) for each in assigned}
        try:
            self.assigned(sorted(self._epochs))
        except Exception as error:  # aiokafka would swallow it.
            self._crew.fail(error)

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        """A stop and a rebalance can meet. Neither may go on while the other still hands the partitions over."""
        self._epochs = {}
        try:
            async with self._revoking:
                await self.revoked()
        except Exception as error:
            self._crew.fail(error)

    def current(self, batch: Batch) -> Batch:
        return [each for each in batch if self._epochs.get(each.partition) == each.epoch]

    def pause(self, partition: int) -> None:
        """Stops reading a partition, and voids what was read of it."""
        if partition in self._epochs:
            self._epochs[partition] = next(self._next_epoch)
            self._consumer.pause(self._cluster.partition(self.topic, partition))
            self._consumer.seek(self._cluster.partition(self.topic, partition), 0)

    def resume(self, partition: int, offset: int) -> None:
        if partition in self._epochs:
            self._consumer.seek(self._cluster.partition(self.topic, partition), offset)
            self._consumer.resume(self._cluster.partition(self.topic, partition))

    async def commit(self, offsets: Mapping[int, int]) -> bool:
        """Whether the group accepted it, which proves that this worker is still a member."""
        try:
            with needing("Read"):
                await self._consumer.commit({self._cluster.partition(self.topic, n): at for n, at in offsets.items()})
        except KafkaError as error:
            log.debug("%s could not commit: %r", self.stage, error)
            return False
        return True

    async def _poll(self) -> Batch:
        try:
            with needing("Read"):
                found = await self._consumer.getmany(timeout_ms=1000, max_records=batch_size(self.topic))
        except NoOffsetForPartitionError as error:
            with suppress(KafkaError):  # The partition may be revoked meanwhile.
                self._consumer.seek(error.args[0], 0)  # Not to the start: what expired before it was never read.
            return []
        except OffsetOutOfRangeError as error:
            if self.topic not in self._cluster.settings.accept_gaps:
                raise Expired(error, f", and `--set kafka.accept_gaps={self.topic}` goes on without it") from None
            return [each for lost in error.args[0].items() for each in await self._pass_gap(*lost)]
        return [
            Slice(each.partition, epoch, as_records(self.topic, records), records[-1].offset + 1)
            for each, records in found.items()
            if (epoch := self._epochs.get(each.partition)) is not None
        ]

    async def _pass_gap(self, partition: TopicPartition, offset: int) -> Batch:
        """Goes on at the nearest offset that exists. After a broker has lost data, that is an earlier one."""
        epoch = self._epochs.get(partition.partition)
        start = (await patiently(lambda: self._consumer.beginning_offsets([partition])))[partition]
        end = (await patiently(lambda: self._consumer.end_offsets([partition])))[partition]
        if epoch is None or epoch != self._epochs.get(partition.partition):
            return []
        nearest = min(max(offset, start), end)
        log.warning("Records of %s are lost: partition %d goes from offset %d to %d.", *partition, offset, nearest)
        self._consumer.seek(partition, nearest)
        return [Slice(partition.partition, epoch, [], nearest)]
