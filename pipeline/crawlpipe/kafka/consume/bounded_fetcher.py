"""Bounds in bytes what a poll returns, and what waits for the next. aiokafka bounds only the count of records."""

import sys
from dataclasses import dataclass
from typing import Any

from aiokafka import ConsumerRecord
from aiokafka.consumer.fetcher import Fetcher, FetchResult

MAX_POLL_BYTES = 4 * 2**20  # Decompressed.
MAX_PREFETCHED_BYTES = 16 * 2**20  # As received. A broker sends a partition's first batch whatever its size.


class BoundedFetcher(Fetcher):  # type: ignore[misc]
    async def fetched_records(self, partitions: Any, timeout: float = 0, max_records: int | None = None) -> Any:
        polled = await super().fetched_records(partitions, timeout, max_records=1)
        if not polled:
            return polled
        ((first,),) = polled.values()
        room = _PollRoom((max_records or sys.maxsize) - 1, MAX_POLL_BYTES - first.serialized_value_size)
        for partition, result in list(self._records.items()):
            if isinstance(result, FetchResult) and (not partitions or partition in partitions):
                if records := room.fill_from(result):
                    polled.setdefault(partition, []).extend(records)
                if not result.has_more():
                    del self._records[partition]
                    self._notify(self._wait_consume_future)
        return polled

    def _get_actions_per_node(self, assignment: Any) -> Any:
        fetches, *others = super()._get_actions_per_node(assignment)
        waiting = [each for each in self._records.values() if isinstance(each, FetchResult) and each.has_more()]
        size = sum(each._partition_records._records.size_in_bytes() for each in waiting)
        return [] if size > MAX_PREFETCHED_BYTES else fetches, *others


@dataclass(slots=True)
class _PollRoom:
    records: int
    bytes: int

    def fill_from(self, result: FetchResult) -> list[ConsumerRecord]:
        """Takes records until there is no room. The last one may not fit, since only reading it tells its size."""
        taken: list[ConsumerRecord] = []
        if min(self.records, self.bytes) <= 0 or not result.check_assignment(result._topic_partition):
            return taken
        for record in result._partition_records:
            taken.append(record)
            self.records -= 1
            self.bytes -= record.serialized_value_size
            if self.records <= 0 or self.bytes <= 0:
                result._update_position()
                break
        else:
            result._update_position()
            result._partition_records = None
        return taken
