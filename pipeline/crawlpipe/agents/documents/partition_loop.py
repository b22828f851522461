"""One partition's main loop: applies `document-updates`, and checkpoints what follows from them."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from typing import Protocol

from crawlpipe.agents.documents.end_of_pass import end_pass, remove_documents
from crawlpipe.agents.documents.pages import apply_page, publish_early
from crawlpipe.agents.documents.records import POSITION_KEY, Position
from crawlpipe.agents.documents.state import DocumentState
from crawlpipe.agents.documents.store import Mark
from crawlpipe.model.document_updates import EndOfPass, PageUpdate, decode_update
from crawlpipe.model.messages import Producer, Record, rejection_message

CHECKPOINT_SECONDS = 1.0
MAX_UNSAVED_BYTES = 4 * 2**20
STEPS_BETWEEN_PAUSES = 50  # So that the event loop stays free.


class Transactions(Protocol):
    def transaction(self) -> AbstractAsyncContextManager[Producer]: ...


class DocumentsLoop:
    def __init__(self, state: DocumentState, partition: int, position: Position, writer: Transactions) -> None:
        self._state, self._partition, self._writer = state, partition, writer
        self.saved, self._offset, self._saved_at = position, position.offset, 0.0
        self._inbox: asyncio.Queue[tuple[Sequence[Record], int]] = asyncio.Queue(1)
        self.writing = asyncio.Lock()  # Whoever holds it can cancel the loop, and leave no transaction open.

    async def put(self, records: Sequence[Record], end: int) -> None:
        await self._inbox.put((records, end))

    async def run(self) -> None:
        try:
            while True:
                if polled := await self._next_poll():
                    await self.apply(*polled, time.time())
                if time.monotonic() > self._saved_at + CHECKPOINT_SECONDS:
                    await self.catch_up(time.time())
        finally:
            if self._inbox.full():  # So that no `put` waits for ever.
                self._inbox.get_nowait()

    async def _next_poll(self) -> tuple[Sequence[Record], int] | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(CHECKPOINT_SECONDS):
                return await self._inbox.get()
        return None

    async def apply(self, records: Sequence[Record], end: int, now: float) -> None:
        for record in records:
            await self._apply(record, now)
        self._offset = end

    async def _apply(self, record: Record, now: float) -> None:
        """A checkpoint within the work on a record does not move past it, so the next owner would begin it again."""
        try:
            update = decode_update(record.value or b"")
        except (ValueError, RecursionError) as error:
            self._state.send(rejection_message(record, error))
        else:
            if isinstance(update, PageUpdate):
                apply_page(self._state, update, now)
            elif isinstance(update, EndOfPass):
                await self._work(end_pass(self._state, update))
            else:
                await self._work(remove_documents(self._state, update))
            self._offset = record.place.offset + 1
            if not isinstance(update, PageUpdate) or self._state.unsaved_bytes > MAX_UNSAVED_BYTES:
                await self._checkpoint()

    async def catch_up(self, now: float) -> None:
        """Publishes what need not wait for the end of its pass, and writes a checkpoint if there is any change."""
        await self._work(publish_early(self._state, now))
        if self._state.unsaved_bytes or self._offset != self.saved.offset:
            await self._checkpoint()
        self._saved_at = time.monotonic()

    async def _work(self, steps: Iterator[None]) -> None:
        for count, _ in enumerate(steps, 1):
            if self._state.unsaved_bytes > MAX_UNSAVED_BYTES:
                await self._checkpoint()
            elif count % STEPS_BETWEEN_PAUSES == 0:
                await asyncio.sleep(0)

    async def _checkpoint(self) -> None:
        """Writes the documents, the state and the position in one transaction, and only then commits the store."""
        state, store = self._state, self._state.store
        store.put(POSITION_KEY, position := Position(self._offset, self.saved.topic_id))
        async with self.writing, self._writer.transaction() as producer:
            messages = state.state_messages(await producer.publish(state.messages), self._partition)
            places = await producer.publish(messages)
        store.commit(Mark(store.mark().topic_id, places[-1].offset + 1, time.time()))
        self.saved = position
