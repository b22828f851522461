"""Groups messages into Kafka's record batches, which are written and acknowledged whole."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from aiokafka.partitioner import murmur2

from crawlpipe.kafka.produce.batch_builder import BatchBuilder
from crawlpipe.model.messages import VERSION_HEADER, Message

MAX_BATCH_BYTES = 2 * 2**20  # Before compression. Larger ones save requests, but a consumer inflates each whole.
FRAME_BYTES = 48  # Of a record: its lengths, its offset and time, and the `v` header.


def partition_of(route: str | int, count: int) -> int:
    """Returns a route's partition. A name goes where Kafka's own clients would put it as a key."""
    return (route if isinstance(route, int) else _hash(route)) % count if count > 1 else 0


@lru_cache(maxsize=16_384)
def _hash(name: str) -> int:
    return int(murmur2(name.encode()) & 0x7FFF_FFFF)


@dataclass(slots=True)
class RecordBatch:
    topic: str
    partition: int
    rank: int  # Its position among the batches for its partition.
    indexes: list[int] = field(default_factory=list)  # Of its messages.
    size: int = 0

    def build(self, messages: Sequence[Message], transactional: bool) -> BatchBuilder:
        builder = BatchBuilder(int(time.time() * 1000), transactional)
        for index in self.indexes:
            _, key, value, _, headers = messages[index]
            versioned = [*headers] if headers and headers[0][0] == "v" else [VERSION_HEADER, *headers]
            builder.append(key.encode(), value, versioned)
        return builder


def group_into_batches(messages: Sequence[Message], partitions: Mapping[str, int], limit: int) -> list[RecordBatch]:
    """Returns the batches in sending order: every partition's first, then its second, which waits for the first.

    `limit` is that of a message, which the broker applies to a whole batch.
    """
    most = min(MAX_BATCH_BYTES, limit)
    latest: dict[tuple[str, int], RecordBatch] = {}
    batches = []
    for index, (topic, key, value, route, headers) in enumerate(messages):
        partition = partition_of(route, partitions[topic])
        size = FRAME_BYTES + len(key.encode()) + len(value or b"") + sum([len(a) + len(b) + 4 for a, b in headers])
        batch = latest.get((topic, partition))
        if batch is None or batch.size + size > most:
            batch = latest[topic, partition] = RecordBatch(topic, partition, batch.rank + 1 if batch else 0)
            batches.append(batch)
        batch.indexes.append(index)
        batch.size += size
    return sorted(batches, key=lambda batch: batch.rank)
