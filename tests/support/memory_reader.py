"""Lets the history commands read a `World`."""

from contextlib import asynccontextmanager

from crawlpipe.history.log.reader import LogReader, Span
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.messages import PartitionOffset, Record


class MemoryReader(LogReader):
    """The topics in `pruned` begin at the offsets given there. `frontier` has all its records, or only the last."""

    def __init__(self, world, pruned=None, compacted=True):
        super().__init__(world.pipeline)
        vars(self).update(world=world, pruned=pruned or {}, compacted=compacted)

    def fail_unless_partial(self, topic):
        raise CrawlpipeError(f"{topic} has expired")

    def _records(self, topic):
        records = [record for partition in self.world.log.topics[topic].values() for record in partition]
        if topic != "frontier":
            return records
        changes = (change for each in self.world.partitions for change in each.store._changes.items())
        unsaved = [(key.encode(), value) for (name, key), value in changes if name == topic]
        stored = [*((record.key, record.value) for record in records), *unsaved]
        if self.compacted:
            stored = [(key, value) for key, value in dict(stored).items() if value]
        return [Record(topic, PartitionOffset(0, 0), key, value) for key, value in stored]

    async def retained(self, topic, host=None):
        return Span(topic, dict.fromkeys((0, 1), self.pruned.get(topic, 0)), dict.fromkeys((0, 1), 10**9))

    async def read_at(self, topic, places):
        return {record.place: record for record in self._records(topic) if record.place in places}

    @asynccontextmanager
    async def batches(self, span):
        async def one():
            yield [record for record in self._records(span.topic) if span.contains(record.place)]

        yield one()
