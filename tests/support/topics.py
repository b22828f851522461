"""Topics in memory, and the offsets that the fetch agent asks about."""

import asyncio
from collections import Counter, defaultdict

from crawlpipe.kafka.produce.record_batches import partition_of
from crawlpipe.model.messages import PartitionOffset, Record


class MemoryLog:
    """Only `orders` and the compacted topics that are aligned with it have several partitions."""

    def __init__(self, partitions, limit, now=float):
        self.limit, self._partitions, self._now = limit, partitions, now
        self.topics = defaultdict(lambda: defaultdict(list))
        self.committed = Counter()  # By topic.
        self._commits = asyncio.Event()

    async def publish(self, messages):
        return [self.append(message) for message in messages]

    def append(self, message):
        assert len(message.value or b"") <= self.limit
        aligned = message.topic in ("orders", "frontier", "hosts", "progress")
        partition = partition_of(message.route, self._partitions if aligned else 1)
        records = self.topics[message.topic][partition]
        place = PartitionOffset(partition, len(records))
        records.append(Record(message.topic, place, message.key.encode(), message.value, message.headers, self._now()))
        return place

    def compacted(self, topic, partition):
        return {record.key.decode(): record.value for record in self.topics[topic][partition]}

    def commit(self, topic, offset):
        self.committed[topic] = offset
        self._commits.set()

    async def ends(self, topic):
        return {number: len(self.topics[topic][number]) for number in range(self._partitions)}

    high_watermarks = ends

    async def wait_until_consumed(self, stage):
        end = len(self.topics[stage.reads][0])
        while self.committed[stage.reads] < end:
            self._commits.clear()
            await self._commits.wait()
