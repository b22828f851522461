"""Writes a partition's checkpoints. Each is one Kafka transaction, so it is atomic, and fences the last owner."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaProducer

from crawlpipe.kafka.aiokafka_patches import raising_transaction_error
from crawlpipe.kafka.errors import requires_acl
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.produce.producer import KafkaProducer
from crawlpipe.model.messages import VERSION_2_HEADER, Message

TIMEOUT_MS = 30_000  # Of a transaction.


class CheckpointWriter:
    def __init__(self, pipeline: Pipeline, partition: int, producer: AIOKafkaProducer) -> None:
        self._partition, self._producer = partition, producer
        self._writer = KafkaProducer(pipeline.cluster, pipeline.layout, producer, transactional=True)

    async def write(self, changes: Mapping[tuple[str, str], bytes | None]) -> dict[str, int]:
        """Writes a checkpoint, and returns each topic's end offset. After an error, the next producer aborts it."""
        headers = [VERSION_2_HEADER]  # A worker of format 1 would misread the state, and stops at this.
        messages = [Message(topic, key, value, self._partition, headers) for (topic, key), value in changes.items()]
        async with self.transaction() as producer:
            places = await producer.publish(messages)
        return {message.topic: place.offset + 1 for message, place in zip(messages, places, strict=True)}

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[KafkaProducer]:
        with requires_acl("Write"), raising_transaction_error(self._producer):
            await self._producer.begin_transaction()
            yield self._writer
            await self._producer.commit_transaction()


@asynccontextmanager
async def open_checkpoint_writer(
    pipeline: Pipeline, partition: int, feature: str | None = None
) -> AsyncIterator[CheckpointWriter]:
    """Opens the writer, which fences every earlier owner and commits or aborts its last transaction."""
    name = pipeline.cluster.transactional_id(partition, feature)
    async with pipeline.cluster.producer(transactional_id=name, transaction_timeout_ms=TIMEOUT_MS) as producer:
        yield CheckpointWriter(pipeline, partition, producer)
