"""Tells a partition's next owner, wherever it runs, whether the last one died.

A worker that a page could kill commits its offsets with a count in their metadata, and takes that back when it hands a
partition over. So a count that is found on assignment was left by a worker that never got to do so.
"""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, Protocol

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from crawlpipe.kafka.consume.group_consumer import GroupConsumer
from crawlpipe.kafka.errors import requires_acl

RETRY_SECONDS = 0.1
MAX_UNMARK_SECONDS = 0.5

_PREFIX = "crashes="


class Probation(Protocol):
    crashes: int
    active: bool

    def begin(self, crashes: int) -> None: ...


class MarksCrashes(GroupConsumer):
    """Comes before a consumer among a class's bases. It does nothing until that has a `probation`."""

    probation: Probation | None = None
    _marking: "asyncio.Task[None] | None" = None
    _offsets: dict[int, int]  # The last that were committed, for each partition that is marked.

    async def marked(self) -> None:
        """Waits until a crash would be noticed, or the assignment has ended. No processor may run before that."""
        while self._marking and not self._marking.done():
            await asyncio.wait([self._marking])

    async def commit(self, offsets: Mapping[int, int]) -> bool:
        if self.probation is None:
            return await super().commit(offsets)
        await self.marked()
        if self._marking is None or self._marking.cancelled():
            return False
        self._offsets.update(offsets)
        return await self._commit_marked(offsets, self.probation.crashes + 1)

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        if self.probation and assigned and not self._leaving:
            self._marking = self._tasks.spawn(self._mark(list(assigned), self.probation))
        await super().on_partitions_assigned(assigned)

    async def revoked(self) -> None:
        """A probation that is not over goes to the next owner, since the page that caused it may be still to come."""
        unmarked = self._marking is None or self._marking.cancel()
        await super().revoked()
        self._marking = None
        if self.probation and not unmarked:
            passed_on = self.probation.crashes if self.probation.active and not self._leaving else 0
            with suppress(TimeoutError):
                async with asyncio.timeout(MAX_UNMARK_SECONDS):
                    await self._commit_marked(self._offsets, passed_on)

    async def _mark(self, partitions: list[TopicPartition], probation: Probation) -> None:
        found = await self._committed(partitions)
        if crashes := max((_crashes(each.metadata) for each in found.values()), default=0):
            probation.begin(crashes)
        self._offsets = {each.partition: found[each].offset if each in found else 0 for each in partitions}
        while not await self._commit_marked(self._offsets, probation.crashes + 1):
            await asyncio.sleep(RETRY_SECONDS)

    async def _committed(self, partitions: list[TopicPartition]) -> Mapping[TopicPartition, Any]:
        """Returns the offsets with their metadata, which the consumer's own `committed` leaves out."""
        while True:
            with suppress(KafkaError), requires_acl("Read"):
                return dict(await self._consumer._coordinator.fetch_committed_offsets(partitions))
            await asyncio.sleep(RETRY_SECONDS)

    async def _commit_marked(self, offsets: Mapping[int, int], crashes: int) -> bool:
        metadata = f"{_PREFIX}{crashes}" if crashes else ""
        with_metadata: dict[int, Any] = {partition: (offset, metadata) for partition, offset in offsets.items()}
        return await super().commit(with_metadata)  # aiokafka takes such a pair in place of an offset.


def _crashes(metadata: str | None) -> int:
    count = (metadata or "").partition(_PREFIX)[2]
    return int(count) if count.isdecimal() else 0
