import asyncio

from aiokafka.admin import NewTopic

from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.group_consumer import GroupConsumer
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.topology import ADMIT, FETCH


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


async def test_one_poll_gets_past_all_partitions_that_have_no_offset(broker, prefix):
    """A poll that returned for each of them would make admit wait for the positions of all the others each time."""
    cluster, polls, delivered = Cluster(broker, prefix), [], asyncio.Event()
    async with cluster.admin() as admin, cluster.producer() as producer:
        await admin.create_topics([NewTopic(cluster.topic("seeds"), 48, 1)])
        await producer.send_and_wait(cluster.topic("seeds"), b"seed")

    class Counting(GroupConsumer):
        async def run_in_background(self):
            await asyncio.Future()

        async def revoked(self):
            pass

        async def _poll(self):
            polls.append(await super()._poll())
            return polls[-1]

    async def deliver(_):
        delivered.set()

    async with TaskGroup() as tasks, Counting(cluster, ADMIT, tasks).joined(deliver):
        await tasks.watch(delivered.wait())
    assert len(polls) < 24
