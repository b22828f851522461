"""Writes messages to Kafka, and awaits every delivery: `flush` would hide failures."""

import asyncio
import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy

from aiokafka import AIOKafkaProducer
from aiokafka.errors import InvalidTimestampError, KafkaError, KafkaTimeoutError, UnknownTopicOrPartitionError
from aiokafka.structs import RecordMetadata

from crawlpipe.kafka.admin.feature_topics import provide_topics
from crawlpipe.kafka.admin.topic_layout import TopicLayout
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.errors import ClockRefused, requires_acl
from crawlpipe.kafka.produce.record_batches import RecordBatch, group_into_batches
from crawlpipe.kafka.topic_catalog import declared_topics
from crawlpipe.model.messages import Message, PartitionOffset

MAX_UNACKNOWLEDGED_BYTES = 16 * 2**20
WARN_AFTER_SECONDS = 30.0

log = logging.getLogger(__name__)

_Delivery = asyncio.Future[RecordMetadata]


class KafkaProducer:
    def __init__(
        self, cluster: Cluster, layout: TopicLayout, producer: AIOKafkaProducer, transactional: bool = False
    ) -> None:
        self._cluster, self._layout = cluster, layout
        self._topics = frozenset(declared_topics())  # Those that it may write to.
        self._producer, self._transactional = producer, transactional
        self._window = _SendWindow()
        self.limit = layout.limit

    def limited_to(self, topics: Collection[str]) -> "KafkaProducer":
        """Returns a view of this producer that raises KeyError for any other topic."""
        limited = copy(self)
        limited._topics = self._topics.intersection(topics)
        return limited

    async def publish(self, messages: Sequence[Message]) -> list[PartitionOffset]:
        counts = {topic: await self._partition_count(topic) for topic in {message.topic for message in messages}}
        places, batches = [PartitionOffset(-1, -1)] * len(messages), group_into_batches(messages, counts, self.limit)
        with requires_acl("Write"), self._window.naming_clock_error(), self._warning_if_slow(batches):
            sent = [(batch, await self._send(batch, messages)) for batch in batches]
            for batch, delivery in sent:
                for offset, index in enumerate(batch.indexes, (await delivery).offset):
                    places[index] = PartitionOffset(batch.partition, offset)
        return places

    async def _partition_count(self, topic: str) -> int:
        """Returns a topic's count of partitions. For a feature's topic it may raise FeatureUnavailable."""
        if topic not in self._topics:
            raise KeyError(topic)
        if (feature := declared_topics()[topic].feature) and feature not in self._layout.writable:
            await provide_topics(self._cluster, self._layout, feature)
        return self._layout.partitions[topic]

    async def _send(self, batch: RecordBatch, messages: Sequence[Message]) -> _Delivery:
        await self._window.reserve(batch.size)
        try:
            delivery = await self._enqueue(batch, messages)
        except BaseException:
            self._window.release(batch.size)
            raise
        delivery.add_done_callback(lambda _: self._window.release(batch.size, delivery))
        return delivery

    async def _enqueue(self, batch: RecordBatch, messages: Sequence[Message]) -> _Delivery:
        built, topic = batch.build(messages, self._transactional), self._cluster.topic(batch.topic)
        delivery: _Delivery | None = None
        while delivery is None:
            # While the broker is down, the batch before it cannot be sent, nor a topic be looked up.
            with suppress(KafkaTimeoutError, UnknownTopicOrPartitionError):
                delivery = await self._producer.send_batch(built, topic, partition=batch.partition)
        return delivery

    @contextmanager
    def _warning_if_slow(self, batches: Sequence[RecordBatch]) -> Iterator[None]:
        timer: asyncio.TimerHandle

        def warn(seconds: float) -> None:
            nonlocal timer
            topics = ", ".join(sorted({self._cluster.topic(batch.topic) for batch in batches}))
            size = sum(batch.size for batch in batches)
            log.warning("Kafka has not acknowledged %d bytes for %s in %.0f s: still trying.", size, topics, seconds)
            timer = call_later(WARN_AFTER_SECONDS, warn, seconds + WARN_AFTER_SECONDS)

        call_later = asyncio.get_running_loop().call_later
        timer = call_later(WARN_AFTER_SECONDS, warn, WARN_AFTER_SECONDS)
        try:
            yield
        finally:
            timer.cancel()


class _SendWindow:
    """Bounds the bytes that are not yet acknowledged, and so a request: aiokafka puts all that waits into one."""

    def __init__(self) -> None:
        self._bytes = 0
        self._queue, self._released = asyncio.Lock(), asyncio.Event()
        self._clock_refused = False

    async def reserve(self, size: int) -> None:
        """Waits for room, in order of arrival. A batch that is larger than the window goes alone."""
        async with self._queue:
            while self._bytes and self._bytes + size > MAX_UNACKNOWLEDGED_BYTES:
                self._released.clear()
                await self._released.wait()
            self._bytes += size

    def release(self, size: int, delivery: _Delivery | None = None) -> None:
        self._bytes -= size
        self._released.set()
        if delivery and not delivery.cancelled() and isinstance(delivery.exception(), InvalidTimestampError):
            self._clock_refused = True

    @contextmanager
    def naming_clock_error(self) -> Iterator[None]:
        """Raises ClockRefused. Batches that follow a refused one fail as out of sequence, which hides the cause."""
        try:
            yield
        except KafkaError as error:
            if self._clock_refused or isinstance(error, InvalidTimestampError):
                raise ClockRefused from None
            raise
