import asyncio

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
