"""Reads a topic outside any consumer group."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, ConsumerRecord
from aiokafka.errors import OffsetOutOfRangeError

from crawlpipe.kafka.admin.offsets import ByPartition
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.errors import requires_acl
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.format_version import why_too_new
from crawlpipe.model.messages import PartitionOffset, Record

# Records in one poll, which is also bounded in bytes. Those of these topics hold pages, and take longer to handle.
MAX_RECORDS = 2000
MAX_LARGE_RECORDS = 64
_LARGE_TOPICS = {"fetched", "successful", "failure", "disregard", "retry-immediately", "retry-later"}
_LARGE_TOPICS |= {"documents", "document-updates"}


class OffsetExpired(CrawlpipeError):
    """Retention has deleted records that were still needed."""

    def __init__(self, error: OffsetOutOfRangeError, remedy: str = "") -> None:
        (partition, offset), *_ = error.args[0].items()
        super().__init__(
            f"Partition {partition.partition} of {partition.topic} no longer holds offset {offset}, which is still "
            f"needed: retention, pruning or a broker's loss of data has deleted it{remedy}."
        )


def max_poll_records(topic: str) -> int:
    return MAX_LARGE_RECORDS if topic in _LARGE_TOPICS else MAX_RECORDS


def as_records(topic: str, consumed: Iterable[ConsumerRecord]) -> list[Record]:
    """Converts aiokafka's records. Raises at a newer format, except in `seeds`, to which anyone may write."""
    records = []
    for each in consumed:
        if topic != "seeds" and (why := why_too_new(each.headers)):
            where = f"Offset {each.offset} of partition {each.partition} of {each.topic}"
            raise CrawlpipeError(f"{where} cannot be read: {why}: upgrade it.")
        place = PartitionOffset(each.partition, each.offset)
        records.append(Record(topic, place, each.key, each.value, each.headers, each.timestamp / 1000))
    return records


class TopicReader:
    def __init__(self, cluster: Cluster, topic: str, consumer: AIOKafkaConsumer, starts: ByPartition) -> None:
        self._topic, self._consumer, self._max_records = topic, consumer, max_poll_records(topic)
        self._partitions = {number: cluster.partition(topic, number) for number in starts}
        self.positions = dict(starts)
        consumer.assign(list(self._partitions.values()))
        for number, offset in starts.items():
            consumer.seek(self._partitions[number], offset)

    async def read(self, seconds: float) -> list[Record]:
        """Returns the records that arrive within that time. `positions` also moves past transaction markers."""
        try:
            with requires_acl("Read"):
                polled = await self._consumer.getmany(timeout_ms=seconds * 1000, max_records=self._max_records)
        except OffsetOutOfRangeError as error:
            raise OffsetExpired(error) from None
        self.positions = {number: await self._consumer.position(each) for number, each in self._partitions.items()}
        return as_records(self._topic, (record for records in polled.values() for record in records))

    def stop_reading(self, partition: int) -> None:
        self._consumer.pause(self._partitions.pop(partition))


@asynccontextmanager
async def open_reader(
    cluster: Cluster, topic: str, starts: ByPartition, wait: float = 5.0, ahead: int = 2**20
) -> AsyncIterator[TopicReader]:
    """Opens a reader. The broker holds an empty poll for `wait` seconds. `ahead` is bytes for each partition."""
    sizes = {"max_partition_fetch_bytes": ahead, "fetch_max_bytes": 8 * ahead}
    async with cluster.consumer(fetch_max_wait_ms=int(wait * 1000), **sizes) as consumer:
        yield TopicReader(cluster, topic, consumer, starts)


async def read_range(
    cluster: Cluster, topic: str, starts: ByPartition, ends: ByPartition, ahead: int = 2**20
) -> AsyncGenerator[list[Record]]:
    """Yields the committed records from `starts` up to `ends`, in batches, and in order within each partition."""
    wanted = {number: start for number, start in starts.items() if start < ends.get(number, 0)}
    if not wanted:
        return
    async with open_reader(cluster, topic, wanted, wait=0.05, ahead=ahead) as reader:
        while wanted:
            records = await reader.read(0.05)
            for number in [number for number in wanted if reader.positions[number] >= ends[number]]:
                reader.stop_reading(number)
                del wanted[number]
            if records := [each for each in records if each.place.offset < ends[each.place.partition]]:
                yield records
