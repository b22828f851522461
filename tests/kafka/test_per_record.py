"""What is committed while records finish in any order, and what the next owner learns of the last one's end."""

import asyncio
from collections import defaultdict
from contextlib import asynccontextmanager, nullcontext

import pytest
from aiokafka.admin import NewTopic

from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.held_records import RECORD_OVERHEAD_BYTES
from crawlpipe.kafka.consume.per_record import PerRecordConsumer
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.processors.probation import Probation
from crawlpipe.topology import CLASSIFY


class Handler:
    """Finishes a record when the test says so."""

    batch = nullcontext

    def __init__(self):
        self.started, self.cancelled, self._finish = [], [], defaultdict(asyncio.Event)

    def finish(self, *offsets):
        for offset in offsets:
            self._finish[offset].set()

    async def wait_for_room(self):
        pass

    async def __call__(self, held):
        self.started.append(offset := held.read().place.offset)
        try:
            await self._finish[offset].wait()
        except asyncio.CancelledError:
            self.cancelled.append(offset)
            raise


@pytest.fixture
async def cluster(broker, prefix):
    """`fetched` has one partition, with four records."""
    cluster = Cluster(broker, prefix)
    async with cluster.admin() as admin:
        await admin.create_topics([NewTopic(cluster.topic("fetched"), 1, 1)])
    await produce(cluster, 4)
    return cluster


async def produce(cluster, count):
    async with cluster.producer() as producer:
        await asyncio.gather(*[await producer.send(cluster.topic("fetched"), b"x") for _ in range(count)])


@asynccontextmanager
async def member(cluster, probation=None, max_bytes=2**20):
    """Leaving the block hands nothing over, as after a crash."""
    async with TaskGroup() as tasks, asyncio.timeout(60):
        consumer, handler = PerRecordConsumer(cluster, CLASSIFY, tasks, max_bytes, probation), Handler()
        async with consumer.joined(lambda polled: consumer.start_each(consumer.begin(polled), handler)):
            yield consumer, handler


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


async def committed(cluster):
    """The first offset that is not 0."""
    async with cluster.admin() as admin:
        while True:
            offsets = await admin.list_consumer_group_offsets(cluster.group("classify"))
            if offset := max((each.offset for each in offsets.values()), default=0):
                return offset
            await asyncio.sleep(0.02)


@pytest.mark.parametrize("probation", [lambda: None, Probation], ids=["unmarked", "marked"])
async def test_a_rebalance_in_mid_record_commits_up_to_that_record_and_starts_there_again(cluster, probation):
    async with member(cluster, probation()) as (_, first):
        await until(lambda: len(first.started) == 4)
        first.finish(0, 2, 3)
        assert await committed(cluster) == 1
        async with member(cluster, probation()) as (_, second):
            await until(lambda: len(first.started + second.started) == 7)
            assert (first.cancelled, first.started[4:] + second.started) == ([1], [1, 2, 3])
            assert await committed(cluster) == 1
            first.finish(1)
            second.finish(1, 2, 3)
            while await committed(cluster) != 4:
                await asyncio.sleep(0.02)


async def test_nothing_more_is_polled_while_the_records_that_are_held_fill_the_limit(cluster):
    async with member(cluster, max_bytes=3 * RECORD_OVERHEAD_BYTES) as (_, handler):
        await until(lambda: len(handler.started) == 4)
        await produce(cluster, 1)
        handler.finish(0)
        assert await committed(cluster) == 1
        await asyncio.sleep(0.5)
        assert len(handler.started) == 4
        handler.finish(1)
        await until(lambda: len(handler.started) == 5)


async def test_an_owner_knows_how_many_before_it_died_in_a_row_before_it_starts_a_record(cluster):
    found = []
    for hands_over in (True, False, False, True, True):
        async with member(cluster, probation := Probation()) as (consumer, handler):
            await until(lambda: handler.started)
            found.append((probation.crashes, probation.active))
            if hands_over:
                await consumer.leave()
    assert found == [(0, False), (0, False), (1, True), (2, True), (0, False)]


async def test_a_probation_that_is_not_over_goes_to_the_next_owner_in_a_rebalance(cluster):
    async with member(cluster, Probation()) as (_, handler):
        await until(lambda: handler.started)
    async with member(cluster, Probation()) as (consumer, handler):
        await until(lambda: handler.started)
        await consumer.on_partitions_revoked(())
    async with member(cluster, probation := Probation()) as (_, handler):
        await until(lambda: handler.started)
    assert (probation.crashes, probation.active) == (1, True)
