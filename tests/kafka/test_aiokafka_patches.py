"""Each patch works in our clients and in no others. When a test of a plain client fails, its patch can go."""

import asyncio
import struct
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import uvloop
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.client import AIOKafkaClient
from aiokafka.conn import AIOKafkaConnection
from aiokafka.errors import (
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    IllegalOperation,
    KafkaConnectionError,
    KafkaError,
    NotCoordinatorError,
    ProducerFenced,
)
from aiokafka.protocol.commit import OffsetFetchRequest, OffsetFetchResponse_v3
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.record.util import calc_crc32c

from crawlpipe.kafka.aiokafka_patches import raising_transaction_error
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.errors import BrokerUnreachable


class PlainCluster(Cluster):
    """Opens aiokafka's own clients, as a user's program does."""

    @asynccontextmanager
    async def admin(self):
        client = AIOKafkaAdminClient(bootstrap_servers=self.address)
        try:
            await client.start()
            yield client
        finally:
            await client.close()

    def consumer(self, **options):
        strict = {"enable_auto_commit": False, "isolation_level": "read_committed"}
        return AIOKafkaConsumer(bootstrap_servers=self.address, **strict | options)

    def producer(self, **options):
        return AIOKafkaProducer(bootstrap_servers=self.address, **options)


@pytest.fixture
async def partition(broker, prefix):
    cluster = Cluster(broker, prefix)
    async with cluster.admin() as admin:
        await admin.create_topics([NewTopic(cluster.topic("seeds"), 1, 1)])
    return cluster.partition("seeds", 0)


def changes_to_aiokafka(*arguments):
    command = [sys.executable, "-m", "tests.kafka.aiokafka_changes", *arguments]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout.split()


def test_importing_crawlpipe_changes_nothing_in_aiokafka():
    assert changes_to_aiokafka() == []


def test_using_our_clients_changes_nothing_in_aiokafka(broker, prefix):
    assert changes_to_aiokafka(broker, prefix) == []


@pytest.mark.parametrize("kind", ["admin", "consumer", "producer"])
@pytest.mark.parametrize(("cluster", "error"), [(Cluster, KafkaConnectionError), (PlainCluster, RuntimeError)])
def test_a_write_just_after_a_reset_is_a_connection_error_only_for_us(broker, kind, cluster, error):
    async def write():
        async with getattr(cluster(broker), kind)() as opened:
            client = opened.client if kind == "producer" else opened._client
            connection = await client._get_conn(client.get_random_node())
            connection._writer.transport.abort()
            with pytest.raises(error):
                await connection.send(MetadataRequest([]))

    uvloop.run(write())


@pytest.mark.parametrize(("cluster", "error"), [(Cluster, BrokerUnreachable), (PlainCluster, RuntimeError)])
def test_a_reset_before_the_first_request_is_a_connection_error_only_for_us(broker, monkeypatch, cluster, error):
    look_up_versions = AIOKafkaConnection._do_version_lookup

    async def reset_first(connection):
        connection._writer.transport.abort()
        await look_up_versions(connection)

    async def connect():
        async with cluster(broker).admin():
            pass

    monkeypatch.setattr(AIOKafkaConnection, "_do_version_lookup", reset_first)
    with pytest.raises(error):
        uvloop.run(connect())


@pytest.mark.parametrize("error", [CoordinatorLoadInProgressError, CoordinatorNotAvailableError, NotCoordinatorError])
@pytest.mark.parametrize(("cluster", "committed"), [(Cluster, 7), (PlainCluster, None)])
async def test_only_we_retry_a_coordinator_that_cannot_give_offsets_yet(
    broker, partition, monkeypatch, error, cluster, committed
):
    """The first answer is the one that a broker gives just after its restart."""
    send, refusals = AIOKafkaClient.send, [OffsetFetchResponse_v3(0, [], error.errno)]

    async def refuse_once(client, node, request, **options):
        refused = isinstance(request, OffsetFetchRequest) and refusals
        return refusals.pop() if refused else await send(client, node, request, **options)

    async with cluster(broker).consumer(group_id=partition.topic) as consumer:
        consumer.assign([partition])
        consumer.seek(partition, 0)
        await consumer.commit({partition: 7})
        monkeypatch.setattr(AIOKafkaClient, "send", refuse_once)
        assert await consumer.committed(partition) == committed
    assert not refusals


@asynccontextmanager
async def reading_an_emptied_marker(cluster, partition, monkeypatch):
    """Yields a consumer whose first fetch finds, at offset 0, a control batch with no record."""
    transactional_control, producer = 0x30, 1000
    checked = struct.pack(">hiqqqhii", transactional_control, 0, 0, 0, producer, 0, -1, 0)
    send, batches = AIOKafkaClient.send, [struct.pack(">qiibI", 0, 49, 0, 2, calc_crc32c(checked)) + checked]

    async def answer_with_marker(client, node, request, **options):
        response = await send(client, node, request, **options)
        if isinstance(request, FetchRequest) and batches:
            ((_, partitions),) = response.topics
            partitions[0] = (*partitions[0][:-1], batches.pop())
        return response

    async with cluster.producer() as writer:
        for value in (b"stands for the marker", b"after"):
            await writer.send_and_wait(partition.topic, value)
    monkeypatch.setattr(AIOKafkaClient, "send", answer_with_marker)
    async with cluster.consumer() as consumer:
        consumer.assign([partition])
        consumer.seek(partition, 0)
        yield consumer


async def test_our_consumer_gets_past_a_marker_that_compaction_has_emptied(broker, partition, monkeypatch):
    async with reading_an_emptied_marker(Cluster(broker), partition, monkeypatch) as consumer:
        record = await consumer.getone()
    assert (record.offset, record.value) == (1, b"after")


async def test_a_plain_consumer_stops_at_a_marker_that_compaction_has_emptied(broker, partition, monkeypatch):
    async with reading_an_emptied_marker(PlainCluster(broker), partition, monkeypatch) as consumer:
        with pytest.raises(KafkaError, match="Control batch did not contain any records"):
            await consumer.getone()


@pytest.mark.parametrize(("cluster", "count"), [(Cluster, 4), (PlainCluster, 10)])
async def test_only_our_polls_are_bounded_in_bytes(broker, partition, cluster, count):
    async with Cluster(broker).producer(compression_type="zstd", max_request_size=2**21) as writer:
        for _ in range(10):
            await writer.send_and_wait(partition.topic, bytes(2**20))
    async with cluster(broker).consumer() as consumer:
        consumer.assign([partition])
        consumer.seek(partition, 0)
        assert len((await consumer.getmany(timeout_ms=30_000))[partition]) == count


@pytest.mark.parametrize(("cluster", "kept"), [(Cluster, False), (PlainCluster, True)])
async def test_only_we_close_a_silent_connection_whose_caller_gave_up(broker, monkeypatch, cluster, kept):
    async with cluster(broker).consumer(request_timeout_ms=1000) as consumer:
        connection = await consumer._client._get_conn(consumer._client.get_random_node())
        monkeypatch.setattr("crawlpipe.kafka.connection.MAX_SILENT_SECONDS", 1.0)
        connection._writer.transport.pause_reading()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(connection.send(MetadataRequest([])), 0.1)
        await asyncio.sleep(2.5)
        assert connection.connected() == kept


async def test_only_we_report_fencing_in_the_background_as_fencing(broker, partition):
    cluster, options = Cluster(broker), {"transactional_id": partition.topic}
    async with cluster.producer(**options) as fenced, cluster.producer(**options):
        await fenced.begin_transaction()
        await asyncio.gather(await fenced.send(partition.topic, b"late"), return_exceptions=True)
        with pytest.raises(IllegalOperation):
            await fenced.send(partition.topic, b"later")
        with pytest.raises(ProducerFenced), raising_transaction_error(fenced):
            await fenced.send(partition.topic, b"later")
