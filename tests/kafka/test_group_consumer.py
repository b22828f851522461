import asyncio
import struct

import pytest
import uvloop
from aiokafka import TopicPartition
from aiokafka.admin import NewTopic
from aiokafka.client import AIOKafkaClient
from aiokafka.conn import create_conn
from aiokafka.consumer.fetcher import READ_COMMITTED, PartitionRecords
from aiokafka.errors import (
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    KafkaConnectionError,
    NotCoordinatorError,
)
from aiokafka.protocol.commit import OffsetFetchRequest, OffsetFetchResponse_v3
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.record.memory_records import MemoryRecords

from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.group_consumer import GroupConsumer
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.topology import FETCH


class SlowToHandOver(GroupConsumer):
    def __init__(self, tasks):
        super().__init__(Cluster("kafka:9092"), FETCH, tasks)
        self.work, self.handed_over = ["an open request"], asyncio.Event()

    async def revoked(self):
        work, self.work = self.work, []
        if work:
            await self.handed_over.wait()


async def test_a_rebalance_waits_for_the_handover_that_a_stop_has_begun():
    async with TaskGroup() as tasks:
        consumer = SlowToHandOver(tasks)
        steps = [tasks.spawn(consumer.leave()), tasks.spawn(consumer.on_partitions_revoked(()))]
        for _ in range(10):
            await asyncio.sleep(0)
        assert not any(step.done() for step in steps)
        consumer.handed_over.set()
        await asyncio.gather(*steps)


def test_a_write_just_after_a_reset_is_a_connection_error(broker):
    async def write():
        connection = await create_conn(*broker.rsplit(":", 1))
        connection._writer.transport.abort()
        with pytest.raises(KafkaConnectionError):
            await connection.send(MetadataRequest([]))

    uvloop.run(write())


@pytest.mark.parametrize("fault", [CoordinatorLoadInProgressError, CoordinatorNotAvailableError, NotCoordinatorError])
async def test_a_coordinator_that_cannot_answer_yet_is_not_taken_to_know_no_offsets(broker, prefix, monkeypatch, fault):
    """The first answer is the one that a broker gives just after its restart."""
    send, refusals = AIOKafkaClient.send, [OffsetFetchResponse_v3(0, [], fault.errno)]

    async def refuse_once(client, node, request, **options):
        refused = isinstance(request, OffsetFetchRequest) and refusals
        return refusals.pop() if refused else await send(client, node, request, **options)

    cluster = Cluster(broker, prefix)
    partition = cluster.partition("seeds", 0)
    async with cluster.admin() as admin:
        await admin.create_topics([NewTopic(partition.topic, 1, 1)])
    async with cluster.consumer(group_id=cluster.group("admit")) as consumer:
        consumer.assign([partition])
        consumer.seek(partition, 0)
        await consumer.commit({partition: 7})
        monkeypatch.setattr(AIOKafkaClient, "send", refuse_once)
        assert await consumer.committed(partition) == 7
    assert not refusals


def test_a_reader_gets_past_a_marker_that_compaction_has_emptied():
    transactional_control, offset, producer = 0x30, 7, 1000
    batch = struct.pack(">qiibIhiqqqhii", offset, 49, 0, 2, 0, transactional_control, 0, 0, 0, producer, 0, -1, 0)
    records = PartitionRecords(TopicPartition("t", 0), MemoryRecords(batch), [], 0, None, None, False, READ_COMMITTED)
    assert list(records) == []
    assert records.next_fetch_offset == offset + 1
