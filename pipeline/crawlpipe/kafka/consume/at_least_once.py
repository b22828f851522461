"""The consumer of an agent that keeps no state."""

import asyncio
from contextlib import suppress
from typing import NoReturn

from aiokafka.errors import KafkaError

from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.group_consumer import Batch, GroupConsumer, PartitionBatch
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.stages import Stage

COMMIT_SECONDS = 0.1
MAX_DRAIN_SECONDS = 1.0


class AtLeastOnceConsumer(GroupConsumer):
    """Commits a batch's offsets only after the agent has acked it."""

    def __init__(self, cluster: Cluster, stage: Stage, tasks: TaskGroup) -> None:
        super().__init__(cluster, stage, tasks)
        self._acked: dict[int, int] = {}
        self._polled: dict[int, int] = {}
        self._uncommitted, self._idle = asyncio.Event(), asyncio.Event()
        self._idle.set()

    def begin(self, polled: list[PartitionBatch]) -> Batch:
        if not self._idle.is_set():
            raise RuntimeError(f"the {self.stage.name} agent took a batch before it had acked the last one")
        self._idle.clear()
        acked, partitions = self._acked, super().begin(polled).partitions

        def ack() -> None:
            acked.update((each.partition, each.end) for each in partitions)  # After a rebalance, this is discarded.
            self._idle.set()
            self._uncommitted.set()

        return Batch(partitions, ack)

    async def run_in_background(self) -> NoReturn:
        while True:
            await self._uncommitted.wait()
            self._uncommitted.clear()
            if self._acked and not await self.commit(self._acked):
                self._uncommitted.set()
            await asyncio.sleep(COMMIT_SECONDS)

    async def revoked(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(MAX_DRAIN_SECONDS):
                await self._idle.wait()
        acked, self._acked, self._polled = self._acked, {}, {}
        with suppress(TimeoutError):
            async with asyncio.timeout(MAX_DRAIN_SECONDS):
                if acked:
                    await self.commit(acked)

    async def _poll(self) -> list[PartitionBatch]:
        polled = await super()._poll() or (await self._transaction_markers() if self._topic == "seeds" else [])
        self._polled.update((each.partition, each.end) for each in polled)
        return polled

    async def _transaction_markers(self) -> list[PartitionBatch]:
        """Returns empty batches for the offsets of users' transaction markers, which `finished` waits for too."""
        polled = []
        for partition, epoch in list(self._epochs.items()):
            with suppress(KafkaError, TimeoutError):
                async with asyncio.timeout(COMMIT_SECONDS):
                    position = await self._consumer.position(self._cluster.partition(self._topic, partition))
                if position > self._polled.get(partition, 0):
                    polled.append(PartitionBatch(partition, epoch, [], position))
        return polled
