"""The feed of an agent that keeps no state."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import NoReturn

from aiokafka.errors import KafkaError

from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.group_consumer import Batch, Feed, Slice
from crawlpipe.kafka.task_group import Crew
from crawlpipe.model.messages import Record

COMMIT_SECONDS = 0.1
MAX_DRAIN_SECONDS = 1.0


class StatelessFeed(Feed):
    """Commits an offset only when the agent has returned, and so when all that it wrote is acknowledged."""

    def __init__(
        self, cluster: Cluster, topic: str, crew: Crew, agent: Callable[[Sequence[Record]], Awaitable[None]]
    ) -> None:
        super().__init__(cluster, topic, crew)
        self._agent = agent
        self._handled: dict[int, int] = {}
        self._polled: dict[int, int] = {}
        self._uncommitted, self._idle = asyncio.Event(), asyncio.Event()
        self._idle.set()

    async def handle(self, batch: Batch) -> None:
        handled, batch = self._handled, self.current(batch)
        self._idle.clear()
        if records := [record for each in batch for record in each.records]:
            await self._agent(records)
        handled.update((each.partition, each.end) for each in batch)
        self._idle.set()
        self._uncommitted.set()

    async def attend(self) -> NoReturn:
        while True:
            await self._uncommitted.wait()
            self._uncommitted.clear()
            if self._handled and not await self.commit(self._handled):
                self._uncommitted.set()
            await asyncio.sleep(COMMIT_SECONDS)

    async def revoked(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(MAX_DRAIN_SECONDS):
                await self._idle.wait()
        handled, self._handled, self._polled = self._handled, {}, {}
        with suppress(TimeoutError):
            async with asyncio.timeout(MAX_DRAIN_SECONDS):
                if handled:
                    await self.commit(handled)

    async def _poll(self) -> Batch:
        batch = await super()._poll() or (await self._markers() if self.topic == "seeds" else [])
        self._polled.update((each.partition, each.end) for each in batch)
        return batch

    async def _markers(self) -> Batch:
        """A user's transactions leave offsets that hold no record, and the end of a crawl waits for those too."""
        batch = []
        for partition, epoch in list(self._epochs.items()):
            with suppress(KafkaError, TimeoutError):
                async with asyncio.timeout(COMMIT_SECONDS):
                    position = await self._consumer.position(self._cluster.partition(self.topic, partition))
                if position > self._polled.get(partition, 0):
                    batch.append(Slice(partition, epoch, [], position))
        return batch
