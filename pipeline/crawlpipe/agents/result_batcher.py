"""Writes results and verdicts as they become ready, in batches."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from crawlpipe.agents.disposition.publish import Outgoing, publish
from crawlpipe.model.messages import Producer

MAX_BATCH_SECONDS = 0.2  # How long a result may wait for the rest of its batch to be started,
MAX_LINGER_SECONDS = 0.01  # and then for those that have started to finish.
MAX_PATIENT_SECONDS = 0.15


class _Count:
    def __init__(self) -> None:
        self._count, self._zero = 0, asyncio.Event()

    @contextmanager
    def counting(self) -> Iterator[None]:
        self._count += 1
        self._zero.clear()
        try:
            yield
        finally:
            self._count -= 1
            if not self._count:
                self._zero.set()

    async def wait_for_zero(self, seconds: float) -> None:
        if self._count:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._zero.wait()


class ResultBatcher:
    """Batches are written one after another, so no verdict overtakes a link that an earlier page has sent for it."""

    def __init__(self, producer: Producer) -> None:
        self._producer, self.limit = producer, producer.limit
        self._waiting: list[Outgoing] = []
        self._filled, self._written = asyncio.Event(), asyncio.Event()
        self._batches, self._records = _Count(), _Count()
        self.batch = self._batches.counting  # Spans the start of a batch's records.
        self.preparing = self._records.counting  # Spans the work on one record.

    async def write(self, outgoing: Outgoing, patient: bool = False) -> None:
        """Returns when the messages and the verdict are acknowledged. A `patient` one waits a while for company."""
        self._waiting.append(outgoing)
        written = self._written
        if patient:
            with suppress(TimeoutError):
                async with asyncio.timeout(MAX_PATIENT_SECONDS):
                    await written.wait()
        if written is self._written:
            self._filled.set()
        await written.wait()

    async def run(self) -> NoReturn:
        while True:
            await self._filled.wait()
            await self._batches.wait_for_zero(MAX_BATCH_SECONDS)
            await self._records.wait_for_zero(MAX_LINGER_SECONDS)
            await self._write_waiting()

    async def _write_waiting(self) -> None:
        batch, written = self._waiting, self._written
        self._waiting, self._written = [], asyncio.Event()
        self._filled.clear()
        await publish(self._producer, batch)
        written.set()
