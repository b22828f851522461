"""Reads single records by their offsets, on connections that stay open."""

import asyncio
from typing import NoReturn

from aiokafka import AIOKafkaConsumer
from aiokafka.errors import OffsetOutOfRangeError

from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.topic_reader import as_records
from crawlpipe.kafka.errors import requires_acl
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.messages import PartitionOffset, Record


class RecordReader:
    """Its errors come out of `tasks`."""

    def __init__(self, cluster: Cluster, topic: str, tasks: TaskGroup) -> None:
        self._cluster, self._topic = cluster, topic
        self._wanted: asyncio.Queue[tuple[PartitionOffset, asyncio.Future[Record | None]]] = asyncio.Queue()
        tasks.spawn(self._serve())

    async def read(self, place: PartitionOffset) -> Record | None:
        """Returns the record, or None if it has expired."""
        found: asyncio.Future[Record | None] = asyncio.get_running_loop().create_future()
        self._wanted.put_nowait((place, found))
        return await asyncio.shield(found)

    async def _serve(self) -> NoReturn:
        # The broker sends at least one batch, however small the limit.
        async with self._cluster.consumer(fetch_max_wait_ms=10, max_partition_fetch_bytes=1) as consumer:
            while True:
                place, found = await self._wanted.get()
                found.set_result(await self._fetch(consumer, place))

    async def _fetch(self, consumer: AIOKafkaConsumer, place: PartitionOffset) -> Record | None:
        partition = self._cluster.partition(self._topic, place.partition)
        if partition not in consumer.assignment():
            consumer.assign([*consumer.assignment(), partition])
            consumer.pause(*consumer.assignment())
            for each in consumer.assignment():
                consumer.seek(each, 0)
        consumer.seek(partition, place.offset)
        consumer.resume(partition)
        try:
            with requires_acl("Read"):
                (record,) = as_records(self._topic, [await consumer.getone(partition)])
        except OffsetOutOfRangeError:
            return None
        finally:
            consumer.pause(partition)
        return record if record.place == place else None
