"""Shares out `network.max_bytes_in_flight`: half for bodies that arrive, and half for those on their way to Kafka.

Nothing waits for the first half, which slow servers can hold: what does not fit there goes to disk. A body waits only
when it is whole, and only for writes to Kafka, so no wait can deadlock or depend on a server.
"""

import asyncio
import logging
from collections.abc import Callable
from contextvars import ContextVar

SMALL_BODY_SHARE = 1 / 128  # Of the budget: 1 MiB by default.
DISK_CHECK_SECONDS = 0.5

log = logging.getLogger(__name__)


class Share:
    """A count of bytes, and its limit."""

    def __init__(self, limit: int) -> None:
        self.limit, self.held = limit, 0
        self.queue = asyncio.Lock()  # Held by the first of those that wait.
        self._released = asyncio.Event()

    def hold(self, size: int) -> None:
        self.held += size

    def release(self, size: int) -> None:
        self.held -= size
        self._released.set()

    async def wait_for_room(self, size: int) -> None:
        """Waits until `size` more bytes fit. A size above the limit waits until nothing is held."""
        while self.held and self.held + size > self.limit:
            self._released.clear()
            await self._released.wait()


class ByteBudget:
    """Small and large bodies have a share each on the way to Kafka, so that neither kind queues behind the other."""

    def __init__(self, limit: int, broker_disk_is_full: Callable[[], bool] = lambda: False) -> None:
        self.receiving = Share(limit // 2)
        self._small, self._large = Share(limit // 4), Share(limit // 4)
        self._small_bytes = limit * SMALL_BODY_SHARE
        self._broker_disk_is_full = broker_disk_is_full

    @property
    def full(self) -> bool:
        """Whether even small bodies have to wait, so that no request should start."""
        return self._small.queue.locked()

    def writing(self, size: int) -> Share:
        """Returns the share that holds a body of this size until Kafka has acknowledged it."""
        return self._small if size <= self._small_bytes else self._large

    async def wait_for_room(self, size: int) -> None:
        """Waits, first come first served, until `writing(size)` has room. The room lasts until the next `await`."""
        share = self.writing(size)
        async with share.queue:
            await share.wait_for_room(size)
            if share is self._large and self._broker_disk_is_full():
                await self._wait_for_disk()

    async def _wait_for_disk(self) -> None:
        """Pausing the crawls starts no more requests, but those under way could still fill the disk."""
        log.warning("Large responses wait to be stored until the local broker's disk has room.")
        while self._broker_disk_is_full():
            await asyncio.sleep(DISK_CHECK_SECONDS)


# The budget of the client that this task last called. It tells whoever is given the body where to count it.
current_budget: ContextVar[ByteBudget | None] = ContextVar("current_budget", default=None)
