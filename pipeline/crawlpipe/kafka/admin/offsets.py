"""Where topics begin and end, and how far the agents have read them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import CoordinatorNotAvailableError

from crawlpipe.kafka.admin.topic_layout import TopicLayout
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.retry import with_retries
from crawlpipe.model.stages import Stage

FIRST_POLL_SECONDS = 0.01
MAX_POLL_SECONDS = 0.25


ByPartition = Mapping[int, int]


class Offsets:
    """It has clients of its own, since a consumer's long poll would hold up a question on the same connection."""

    def __init__(
        self,
        cluster: Cluster,
        layout: TopicLayout,
        admin: AIOKafkaAdminClient,
        committed: AIOKafkaConsumer,
        uncommitted: AIOKafkaConsumer,
    ) -> None:
        self._cluster, self._layout, self._admin = cluster, layout, admin
        self._committed, self._uncommitted = committed, uncommitted

    async def starts(self, topic: str) -> ByPartition:
        return await self._ask(self._committed.beginning_offsets, topic)

    async def ends(self, topic: str) -> ByPartition:
        """How far a reader can get at once: an open transaction holds this back."""
        return await self._ask(self._committed.end_offsets, topic)

    async def written(self, topic: str) -> ByPartition:
        """The ends with open transactions included. To read this far is to wait for them."""
        return await self._ask(self._uncommitted.end_offsets, topic)

    async def at_time(self, topic: str, time: float) -> ByPartition:
        """The first offsets at or after a time."""
        ends, wanted = await self.ends(topic), dict.fromkeys(self._partitions(topic), max(0, int(time * 1000)))
        found = await with_retries(lambda: self._committed.offsets_for_times(wanted))
        return {each.partition: hit.offset if hit else ends[each.partition] for each, hit in found.items()}

    async def committed(self, stage: Stage) -> ByPartition:
        """How far the topic's agent has committed. Where it never has, that is the start."""
        partitions = self._partitions(stage.reads)
        found = await with_retries(lambda: self._group_offsets(stage.name, partitions))
        committed = {each.partition: value.offset for each, value in found.items() if value.offset >= 0}
        return committed if len(committed) == len(partitions) else {**await self.starts(stage.reads), **committed}

    async def wait_until_consumed(self, stage: Stage) -> ByPartition:
        """Notes the topic's ends, and returns them once its agent has passed them."""
        ends, pause = await self.ends(stage.reads), FIRST_POLL_SECONDS
        while any(ends.values()) and not reaches(await self.committed(stage), ends):
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, MAX_POLL_SECONDS)
        return ends

    async def _group_offsets(self, stage: str, partitions: list[TopicPartition]) -> Mapping[TopicPartition, Any]:
        """A real answer names every partition. aiokafka hides the error of one that names none."""
        if found := await self._admin.list_consumer_group_offsets(self._cluster.group(stage), partitions=partitions):
            return dict(found)
        raise CoordinatorNotAvailableError

    async def _ask(
        self, question: Callable[[list[TopicPartition]], Awaitable[Mapping[TopicPartition, int]]], topic: str
    ) -> ByPartition:
        answers = await with_retries(lambda: question(self._partitions(topic)))
        return dict(sorted((each.partition, offset) for each, offset in answers.items()))

    def _partitions(self, topic: str) -> list[TopicPartition]:
        return [self._cluster.partition(topic, number) for number in range(self._layout.partitions[topic])]


def reaches(positions: ByPartition, ends: ByPartition) -> bool:
    return all(positions.get(partition, 0) >= end for partition, end in ends.items())


@asynccontextmanager
async def open_offsets(cluster: Cluster, layout: TopicLayout) -> AsyncIterator[Offsets]:
    async with (
        cluster.admin() as admin,
        cluster.consumer() as committed,
        cluster.consumer(isolation_level="read_uncommitted") as uncommitted,
    ):
        yield Offsets(cluster, layout, admin, committed, uncommitted)
