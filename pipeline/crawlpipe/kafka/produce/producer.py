"""Writes messages to Kafka, and awaits every delivery: `flush` would hide failures."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from copy import copy

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaTimeoutError
from aiokafka.structs import RecordMetadata

from crawlpipe.kafka.admin.topic_layout import TopicLayout
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.errors import requires_acl
from crawlpipe.kafka.produce.record_batches import RecordBatch, group_into_batches
from crawlpipe.model.messages import Message, PartitionOffset


class KafkaProducer:
    def __init__(
        self, cluster: Cluster, layout: TopicLayout, producer: AIOKafkaProducer, transactional: bool = False
    ) -> None:
        self._cluster, self._partitions = cluster, layout.partitions
        self._producer, self._transactional = producer, transactional
        self.limit = layout.limit

    def limited_to(self, topics: Collection[str]) -> "KafkaProducer":
        """Returns a view of this producer that raises KeyError for any other topic."""
        limited = copy(self)
        limited._partitions = {topic: self._partitions[topic] for topic in topics}
        return limited

    async def publish(self, messages: Sequence[Message]) -> list[PartitionOffset]:
        places = [PartitionOffset(-1, -1)] * len(messages)
        with requires_acl("Write"):
            sent = [
                (batch, await self._send(batch, messages)) for batch in group_into_batches(messages, self._partitions)
            ]
            for batch, delivery in sent:
                for offset, index in enumerate(batch.indexes, (await delivery).offset):
                    places[index] = PartitionOffset(batch.partition, offset)
        return places

    async def _send(self, batch: RecordBatch, messages: Sequence[Message]) -> "asyncio.Future[RecordMetadata]":
        built, topic = batch.build(messages, self._transactional), self._cluster.topic(batch.topic)
        delivery: asyncio.Future[RecordMetadata] | None = None
        while delivery is None:
            with suppress(KafkaTimeoutError):  # The batch before it cannot be sent while the broker is down.
                delivery = await self._producer.send_batch(built, topic, partition=batch.partition)
        return delivery
