"""Where topics begin and end, and how far the agents have read them."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import CoordinatorNotAvailableError

from crawlpipe.kafka.admin.topic_ids import topic_identity
from crawlpipe.kafka.admin.topic_layout import TopicLayout
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.retry import with_retries
from crawlpipe.model.stages import Stage

FIRST_POLL_SECONDS = 0.01
MAX_POLL_SECONDS = 0.25

ByPartition = Mapping[int, int]


@dataclass(frozen=True)
class Offsets:
    """Looks up offsets. It has clients of its own, since a consumer's long poll would delay a request behind it."""

    _cluster: Cluster
    _layout: TopicLayout
    _admin: AIOKafkaAdminClient
    _read_committed: AIOKafkaConsumer
    _read_uncommitted: AIOKafkaConsumer

    async def starts(self, topic: str) -> ByPartition:
        return await self._request(self._read_committed.beginning_offsets, topic)

    async def ends(self, topic: str) -> ByPartition:
        """Returns the last stable offsets: how far a reader can get now. An open transaction holds them back."""
        return await self._request(self._read_committed.end_offsets, topic)

    async def high_watermarks(self, topic: str) -> ByPartition:
        """Returns the high watermarks, which include open transactions. Reading this far waits for those to end."""
        return await self._request(self._read_uncommitted.end_offsets, topic)

    async def offsets_at_time(self, topic: str, time: float) -> ByPartition:
        """Returns the first offsets at or after a time."""
        ends, wanted = await self.ends(topic), dict.fromkeys(self._partitions(topic), max(0, int(time * 1000)))
        found = await with_retries(lambda: self._read_committed.offsets_for_times(wanted))
        return {each.partition: hit.offset if hit else ends[each.partition] for each, hit in found.items()}

    async def committed(self, stage: Stage) -> ByPartition:
        """Returns the stage's committed offsets, or the start of a partition for which it has none."""
        partitions = self._partitions(stage.reads)
        found = await with_retries(lambda: self._group_offsets(stage.name, partitions))
        committed = {each.partition: value.offset for each, value in found.items() if value.offset >= 0}
        return committed if len(committed) == len(partitions) else {**await self.starts(stage.reads), **committed}

    async def wait_until_consumed(self, stage: Stage) -> ByPartition:
        """Returns the present end offsets of the stage's topic, once its committed offsets have reached them."""
        ends, pause = await self.ends(stage.reads), FIRST_POLL_SECONDS
        while any(ends.values()) and not has_reached(await self.committed(stage), ends):
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, MAX_POLL_SECONDS)
        return ends

    async def topic_id(self, topic: str) -> str:
        """Returns the id of the topic that the offsets belong to, or "" if the brokers give topics none."""
        found = await with_retries(lambda: topic_identity(self._admin._send_request, self._cluster.topic(topic)))
        return found.id if found else ""

    async def _group_offsets(self, stage: str, partitions: list[TopicPartition]) -> Mapping[TopicPartition, Any]:
        """Returns a group's offsets. A response with no partition is an error that aiokafka has hidden."""
        if found := await self._admin.list_consumer_group_offsets(self._cluster.group(stage), partitions=partitions):
            return dict(found)
        raise CoordinatorNotAvailableError

    async def _request(self, call: Callable[..., Awaitable[Mapping[TopicPartition, int]]], topic: str) -> ByPartition:
        offsets = await with_retries(lambda: call(self._partitions(topic)))
        return dict(sorted((each.partition, offset) for each, offset in offsets.items()))

    def _partitions(self, topic: str) -> list[TopicPartition]:
        return [self._cluster.partition(topic, number) for number in range(self._layout.partitions[topic])]


def has_reached(positions: ByPartition, ends: ByPartition) -> bool:
    return all(positions.get(partition, 0) >= end for partition, end in ends.items())
