"""Writes responses to `fetched` in batches."""

import asyncio
import itertools
import random
import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple, NoReturn

from crawlpipe.http_client.byte_budget import ByteBudget, Share, current_budget
from crawlpipe.model.messages import Message, Producer, version_headers
from crawlpipe.model.responses import Response, encode_response
from crawlpipe.model.worker_settings import NetworkSettings

MAX_WRITE_BYTES = 8 * 2**20  # Of bodies in one write, since the producer copies them several times.
BYTES_PER_PARTITION = 500_000
MAX_LINGER_SECONDS = 0.015
EXTRA_LINGER_SECONDS = 0.08  # How much longer a response may wait, if its host's delay
LONG_DELAY_SECONDS = 0.4  # is at least this.


class _Waiting(NamedTuple):
    response: Response
    body: bytes
    share: Share  # Counts the body until Kafka has acknowledged it.


class ResponseBatcher:
    """Batches responses, since a round trip to the broker costs more than a page, whatever it carries."""

    def __init__(self, producer: Producer) -> None:
        self._producer = producer
        self._waiting: deque[_Waiting] = deque()
        self._partitions = itertools.count(random.randrange(2**16))
        self._budget = ByteBudget(NetworkSettings().max_bytes_in_flight)  # Until a client's is known.
        self._received = self._written = 0
        self._filled, self._wrote = asyncio.Event(), asyncio.Event()
        self._urgent = asyncio.Event()
        self.nothing_running = asyncio.Event()  # Set while no turn runs, so that none is worth waiting for.
        self.write_seconds = 0.0  # How long the last write took.
        self._write_began: float | None = None

    @property
    def full(self) -> bool:
        return self._budget.full

    @property
    def stalled_seconds(self) -> float:
        """How long the write that is under way has taken."""
        return 0.0 if self._write_began is None else time.monotonic() - self._write_began

    def put(self, response: Response, body: bytes) -> None:
        """Queues a response. Call it in the task that fetched the body, whose client's budget then counts it."""
        self._budget = current_budget.get() or self._budget
        share = self._budget.writing(len(body))
        share.hold(len(body))
        self._waiting.append(_Waiting(response, body, share))
        self._received += 1
        self._filled.set()
        if not response.requested or response.turn.delay < LONG_DELAY_SECONDS:
            self._urgent.set()

    async def flushed(self) -> None:
        """Returns when all that was put so far is acknowledged."""
        received = self._received
        while self._written < received:
            self._wrote.clear()
            await self._wrote.wait()

    async def run(self) -> NoReturn:
        while True:
            await self._filled.wait()
            await self._linger()
            self._filled.clear()
            self._urgent.clear()
            received = self._received
            while self._written < received:
                await self._write()

    async def _write(self) -> None:
        messages, held = self._take_batch()
        self._write_began = time.monotonic()
        await self._producer.publish(messages)
        self.write_seconds, self._write_began = self.stalled_seconds, None
        for share, size in held:
            share.release(size)
        self._written += len(messages)
        self._wrote.set()

    def _take_batch(self) -> tuple[list[Message], list[tuple[Share, int]]]:
        """Encodes the oldest responses, and lets go of their bodies. Returns the messages, and what to release.

        They are spread over the partitions, so that several workers can share even one host's pages.
        """
        messages, held = [], []
        partition, total, in_partition = next(self._partitions), 0, 0
        while self._waiting and total < MAX_WRITE_BYTES:
            response, body, share = self._waiting.popleft()
            if in_partition > BYTES_PER_PARTITION:
                partition, in_partition = next(self._partitions), 0
            total, in_partition = total + len(body), in_partition + len(body)
            messages.append(response_message(response, body, partition, self._producer.limit))
            held.append((share, len(body)))
        return messages, held

    async def _linger(self) -> None:
        for event, seconds in ((self._urgent, EXTRA_LINGER_SECONDS), (self.nothing_running, MAX_LINGER_SECONDS)):
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await event.wait()


def response_message(response: Response, body: bytes, partition: int, limit: int) -> Message:
    order = response.turn.order
    value = encode_response(response, body, limit)
    headers = [*version_headers(response.fits_format_1), ("crawl", order.crawl.encode())]
    return Message("fetched", order.host, value, partition, headers)
