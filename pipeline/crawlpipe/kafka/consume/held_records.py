"""Counts the bytes of the records that a consumer has polled, and its agent has not yet taken."""

import asyncio

import zstandard

from crawlpipe.model.messages import Record

RECORD_OVERHEAD_BYTES = 2048  # Of its objects, and the task that handles it.


def record_size(record: Record) -> int:
    return len(record.value or b"") + RECORD_OVERHEAD_BYTES


class HeldBytes:
    def __init__(self, limit: int) -> None:
        self._limit, self.count, self._changed = limit, 0, asyncio.Event()

    def add(self, size: int) -> None:
        self.count += size
        self._changed.set()

    async def wait_for_room(self) -> None:
        while self.count >= self._limit:
            self._changed.clear()
            await self._changed.wait()


class HeldRecord:
    """A record that counts against its consumer's limit until it is released."""

    def __init__(self, record: Record, held: HeldBytes) -> None:
        self._record, self._held, self._compressed = record, held, False
        self._size = record_size(record)
        held.add(self._size)

    def read(self) -> Record:
        if self._compressed:
            return self._record._replace(value=zstandard.decompress(self._record.value or b""))
        return self._record

    def compress(self) -> None:
        """Shrinks a record that has long to wait, so that those behind it in its partition can be polled."""
        self._record = self._record._replace(value=zstandard.compress(self._record.value or b"", 1))
        self._compressed = True
        self._resize(record_size(self._record))

    def release(self) -> None:
        """Drops the value. What was read of it is the reader's to count."""
        self._record, self._compressed = self._record._replace(value=None), False
        self._resize(0)

    def _resize(self, size: int) -> None:
        self._held.add(size - self._size)
        self._size = size
