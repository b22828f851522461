"""Requests and polls are bounded in bytes."""

import asyncio
import os

import pytest

from crawlpipe.kafka.admin.topic_layout import apply_topics
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume import bounded_fetcher
from crawlpipe.kafka.consume.bounded_fetcher import MAX_POLL_BYTES
from crawlpipe.kafka.consume.topic_reader import MAX_RECORDS, open_reader, read_range
from crawlpipe.kafka.pipeline import open_pipeline
from crawlpipe.model.messages import Message
from crawlpipe.model.worker_settings import KafkaSettings

PARTITIONS = 8


@pytest.fixture
async def pipeline(broker, prefix):
    cluster = Cluster(broker, prefix, KafkaSettings(partitions=PARTITIONS))
    async with open_pipeline(cluster, (await apply_topics(cluster))[0]) as pipeline:
        yield pipeline


async def polls(pipeline, topic):
    starts, ends = await pipeline.offsets.starts(topic), await pipeline.offsets.ends(topic)
    return [records async for records in read_range(pipeline.cluster, topic, starts, ends)]


async def test_more_than_a_broker_takes_in_one_request_is_written(pipeline):
    value = os.urandom(14 * 2**20)
    messages = [Message("fetched", "", value, partition) for partition in range(PARTITIONS)]
    places = await asyncio.wait_for(pipeline.producer.publish(messages), 60)
    assert places == [(partition, 0) for partition in range(PARTITIONS)]


async def test_a_cancelled_write_leaves_room_for_the_next(pipeline):
    messages = [Message("fetched", "", bytes(9 * 2**20), partition) for partition in range(2)]
    for _ in range(3):
        write = asyncio.create_task(pipeline.producer.publish(messages))
        await asyncio.sleep(0)
        write.cancel()
    assert len(await asyncio.wait_for(pipeline.producer.publish(messages), 60)) == 2


@pytest.mark.parametrize("size", [2**20, 5 * 2**20])
async def test_a_poll_ends_with_the_record_that_fills_it(pipeline, size):
    places = await pipeline.producer.publish([Message("fetched", "", bytes(size), n % 2) for n in range(12)])
    read = await polls(pipeline, "fetched")
    assert sorted(record.place for records in read for record in records) == sorted(places)
    assert max(map(len, read)) == max(1, MAX_POLL_BYTES // size)


async def test_small_records_fill_a_poll_by_their_count(pipeline):
    count = MAX_RECORDS * 2 + 5
    await pipeline.producer.publish([Message("orders", "", b"%d" % n, 0) for n in range(count)])
    read = await polls(pipeline, "orders")
    assert [int(record.value) for records in read for record in records] == list(range(count))
    assert list(map(len, read)) == [MAX_RECORDS, MAX_RECORDS, 5]


async def test_a_consumer_that_lags_stops_fetching_ahead(pipeline, monkeypatch):
    monkeypatch.setattr(bounded_fetcher, "MAX_PREFETCHED_BYTES", 3 * 2**20)
    await pipeline.producer.publish([Message("fetched", "", os.urandom(2**21), n) for n in range(PARTITIONS)])
    async with open_reader(pipeline.cluster, "fetched", dict.fromkeys(range(PARTITIONS), 0)) as reader:
        await asyncio.sleep(1.5)
        assert len(reader._consumer._fetcher._records) <= 2
        while not all(reader.positions.values()):
            await reader.read(1)
