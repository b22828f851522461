"""The classify agent: turns each response into a result, its links and a verdict, within limits on time and memory.

An ordinary response is parsed on the event loop. A large one waits for room of its own, and is parsed in a child
process if that may be slow. So does any whose main text is wanted, which takes far longer than its links. Results
are written as they become ready, in any order.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from crawlpipe.agents.classify.classifier import Draft
from crawlpipe.agents.classify.link_filter import SentLinks
from crawlpipe.agents.classify.parser_pool import ParserPool, TooComplex
from crawlpipe.agents.classify.weight import MAX_LIGHT_BYTES, Scale, Weight
from crawlpipe.agents.disposition.publish import Outgoing
from crawlpipe.agents.result_batcher import ResultBatcher
from crawlpipe.http_client.byte_budget import Share
from crawlpipe.kafka.consume.held_records import HeldRecord
from crawlpipe.model.messages import CrawlLookup, Record, rejection_message
from crawlpipe.model.responses import decode_response
from crawlpipe.model.worker_settings import WorkerSettings
from crawlpipe.processors.selection import Processor, select

# Parts of `network.max_bytes_in_flight`. Together they are a third.
RECORDS_PART = 1 / 6  # Records that wait.
BODIES_PART = 1 / 12  # Ordinary bodies that are being worked on, and as much again for large ones.

MAX_LIGHT_LINKS = 5000  # More are filtered and encoded in a child process.


def max_record_bytes(settings: WorkerSettings) -> int:
    return int(settings.network.max_bytes_in_flight * RECORDS_PART)


class _Room:
    """What one response takes of a share: first the most that it may need, then its body, and then its messages."""

    def __init__(self, share: Share) -> None:
        self._share, self._size = share, 0

    def resize(self, size: int) -> None:
        self._share.hold(size)
        self._share.release(self._size)
        self._size = size


@contextmanager
def _taking(share: Share, size: int) -> Iterator[_Room]:
    room = _Room(share)
    room.resize(size)
    try:
        yield room
    finally:
        room.resize(0)


class ResponseHandler:
    def __init__(
        self,
        results: ResultBatcher,
        crawls: CrawlLookup,
        processors: Sequence[Processor],
        parsers: ParserPool,
        settings: WorkerSettings,
    ) -> None:
        self._results, self._crawls, self._processors, self._parsers = results, crawls, processors, parsers
        self._ordinary, self._large = (Share(int(settings.network.max_bytes_in_flight * BODIES_PART)) for _ in range(2))
        self._sent_links, self._scale, self.batch = SentLinks(), Scale(), results.batch

    async def wait_for_room(self) -> None:
        await self._ordinary.wait_for_room(MAX_LIGHT_BYTES)

    async def __call__(self, held: HeldRecord) -> None:
        with _taking(self._ordinary, MAX_LIGHT_BYTES) as room:
            ended = await self._classify_ordinary(held, room)
            if isinstance(ended, Outgoing):
                await self._write(ended, room)
                return
        await self._wait_for_large_room(held, ended)
        with _taking(self._large, ended.size) as room:
            outgoing = await self._classify_large(held, room, ended.heavy)
            await self._write(outgoing, room, patient=ended.heavy and self._parsers.has_backlog)

    async def _classify_ordinary(self, held: HeldRecord, room: _Room) -> Outgoing | Weight:
        """Returns only the weight of a large response, so that nothing but its record is held while it waits."""
        try:
            draft = await self._open(held.read())
        except _Unreadable as error:
            return Outgoing([rejection_message(held.read(), error)])
        weight = self._scale.weigh(draft.context) if draft.context else Weight(0)
        if weight.heavy or weight.size > MAX_LIGHT_BYTES:
            return weight
        held.release()
        with self._results.preparing():
            return await self._finish(self._parse_here(draft), room)

    async def _wait_for_large_room(self, held: HeldRecord, weight: Weight) -> None:
        large = self._large
        if weight.heavy and (large.queue.locked() or (large.held and large.held + weight.size > large.limit)):
            held.compress()
        async with large.queue:
            await large.wait_for_room(weight.size)

    async def _classify_large(self, held: HeldRecord, room: _Room, heavy: bool) -> Outgoing:
        draft = await self._open(held.read())
        held.release()
        has_processors = bool(select(self._processors, draft.settings.use))
        draft = await draft.parse_in_child(self._parsers, keep_body=has_processors) if heavy else draft.parse()
        return await self._finish(draft, room)

    async def _open(self, record: Record) -> Draft:
        try:
            response, body = decode_response(record.value or b"")
        except ValueError as error:
            raise _Unreadable(error) from None
        crawl = await self._crawls.get(response.order.crawl, response.order.revision)
        return Draft.of(response, body, record.place, crawl.settings)

    def _parse_here(self, draft: Draft) -> Draft:
        began = time.thread_time()
        parsed = draft.parse()
        self._scale.note(draft.response.order.host, time.thread_time() - began)
        return parsed

    async def _finish(self, draft: Draft, room: _Room) -> Outgoing:
        room.resize(_size(draft))
        if draft.wants_text:
            draft = await draft.read_text(self._parsers)
            room.resize(_size(draft))
        draft, limit = await draft.process(self._processors), self._results.limit
        if draft.context and len(draft.context.links) > MAX_LIGHT_LINKS:
            try:
                return await self._parsers.call(partial(draft.conclude_alone, limit), draft.context.seconds_spent)
            except TooComplex as error:
                draft = draft.too_complex(str(error))
        return draft.conclude(self._sent_links, limit)[1]

    async def _write(self, outgoing: Outgoing, room: _Room, patient: bool = False) -> None:
        """It follows `conclude` with no pause: a link that is noted as sent must be ahead of every later verdict."""
        room.resize(sum(len(message.value or b"") for message in outgoing.messages))
        await self._results.write(outgoing, patient)


def _size(draft: Draft) -> int:
    if draft.context is None:
        return 0
    body = draft.found.content["body"] or draft.found.content["body_base64"] if draft.found else draft.context.body
    return len(body or "") + len(draft.context.main_text or "")


class _Unreadable(Exception):
    """The record is not in the format of `fetched`."""
