"""Writes responses to `fetched` in batches."""

import asyncio
import itertools
import random
from collections.abc import Iterator
from contextlib import suppress
from typing import NoReturn

from crawlpipe.model.messages import Message, Producer
from crawlpipe.model.responses import Response, encode_response

MAX_WAITING_BYTES = 64 * 2**20
BYTES_PER_PARTITION = 500_000
MAX_LINGER_SECONDS = 0.015
EXTRA_LINGER_SECONDS = 0.08  # How much longer a response may wait, if its host's delay
LONG_DELAY_SECONDS = 0.4  # is at least this.


class ResponseBatcher:
    """Batches responses, since a round trip to the broker costs more than a page, whatever it carries."""

    def __init__(self, producer: Producer) -> None:
        self._producer = producer
        self._waiting: list[tuple[Response, bytes]] = []
        self._partitions = itertools.count(random.randrange(2**16))
        self._bytes = 0
        self._received = self._written = 0
        self._filled, self._wrote = asyncio.Event(), asyncio.Event()
        self._urgent = asyncio.Event()
        self.nothing_running = asyncio.Event()  # Set while no turn runs, so that none is worth waiting for.

    @property
    def full(self) -> bool:
        return self._bytes > MAX_WAITING_BYTES

    def put(self, response: Response, body: bytes) -> None:
        self._waiting.append((response, body))
        self._bytes += len(body)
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
            batch, self._waiting = self._waiting, []
            await self._producer.publish(list(self._spread(batch)))
            self._bytes -= sum(len(body) for _, body in batch)
            self._written += len(batch)
            self._wrote.set()

    def _spread(self, batch: list[tuple[Response, bytes]]) -> Iterator[Message]:
        """Spreads a batch over the partitions, so that several workers can share even one host's pages."""
        partition, size = next(self._partitions), 0
        for response, body in batch:
            if size > BYTES_PER_PARTITION:
                partition, size = next(self._partitions), 0
            size += len(body)
            yield response_message(response, body, partition, self._producer.limit)

    async def _linger(self) -> None:
        for event, seconds in ((self._urgent, EXTRA_LINGER_SECONDS), (self.nothing_running, MAX_LINGER_SECONDS)):
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await event.wait()


def response_message(response: Response, body: bytes, partition: int, limit: int) -> Message:
    order = response.turn.order
    value = encode_response(response, body, limit)
    return Message("fetched", order.host, value, partition, [("crawl", order.crawl.encode())])
