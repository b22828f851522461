"""Passes results from a background thread to a `for` or an `async for`.

The work has a thread and an event loop of its own. So it needs no loop from its caller, works beside one that is
running, and keeps up its heartbeats however long the caller takes over one result.
"""

import asyncio
import atexit
import threading
import weakref
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, Generic, NamedTuple, TypeVar

from crawlpipe.api.document import Document
from crawlpipe.api.results import Result

RECANCEL_SECONDS = 8.0  # Then the work is cancelled again, since aiokafka can swallow a cancellation.

_T = TypeVar("_T")


class _StopRequested(BaseException):
    """The caller has left its loop."""


class _Delivery(NamedTuple):
    batch: Iterable[Any]
    consumed: "Future[None]"
    next: "Future[_Delivery | None]"


class BackgroundRun:
    """Runs a source on its own thread. The source is a blocking function that calls `run`, and in that `deliver`."""

    def __init__(self, source: "Callable[[BackgroundRun], None]") -> None:
        self._source = source
        self._next: Future[_Delivery | None] = _new_future()
        self._stopping: Future[None] = _new_future()
        self.ended: Future[None] = _new_future()
        self._thread = threading.Thread(target=self._thread_main, name="crawlpipe", daemon=True)

    def start(self) -> "Future[_Delivery | None]":
        first = self._next
        _running.add(self)
        self._thread.start()
        return first

    def stop(self) -> None:
        with suppress(InvalidStateError):
            self._stopping.set_result(None)

    def join(self) -> None:
        """Waits for the end, except on its own thread, where the garbage collector may close an abandoned loop."""
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self.ended.result()

    async def run(self, work: Coroutine[Any, Any, None]) -> None:
        """Awaits the work, or cancels it and raises _StopRequested."""
        task, stopping = asyncio.create_task(work), asyncio.wrap_future(self._stopping)
        await asyncio.wait((task, stopping), return_when=asyncio.FIRST_COMPLETED)
        if not stopping.cancel():
            while task.cancel():
                await asyncio.wait([task], timeout=RECANCEL_SECONDS)
            raise _StopRequested
        task.result()

    async def deliver(self, batch: Iterable[Any]) -> None:
        """Passes a batch to the caller, and waits until it is consumed. It is iterated on the caller's thread."""
        pending, self._next, consumed = self._next, _new_future(), _new_future()
        pending.set_result(_Delivery(batch, consumed, self._next))
        await asyncio.wrap_future(consumed)

    def _thread_main(self) -> None:
        stopping = [each for each in _running.copy() if each._stopping.done() and not self._stopping.done()]
        try:
            for other in stopping:  # It may still hold the data folder.
                other.join()
            with suppress(_StopRequested):
                self._source(self)
        except BaseException as error:
            self._next.set_exception(error)
        else:
            self._next.set_result(None)
        finally:
            _running.discard(self)
            self.ended.set_result(None)


class _Loop(Generic[_T]):
    def __init__(self, source: Callable[[BackgroundRun], None]) -> None:
        self._source = source

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: nothing runs until you loop over them>"

    def __iter__(self) -> Generator[_T, None, None]:
        background = BackgroundRun(self._source)
        try:
            pending = background.start()
            while delivery := pending.result():
                yield from delivery.batch
                delivery.consumed.set_result(None)
                pending = delivery.next
        finally:
            background.stop()
            background.join()

    def __aiter__(self) -> AsyncGenerator[_T, None]:
        background = BackgroundRun(self._source)
        results = _iterate_async(background)
        weakref.finalize(results, background.stop)  # After a `break`, the event loop closes a generator only later.
        return results


class Results(_Loop[Result]):
    """Results to loop over, with `for` or `async for`.

    Nothing starts until a loop does, and all that it started stops when the loop ends, however it ends.
    """


class Documents(_Loop[Document]):
    """Documents to loop over, in the same way as `Results`."""


async def _iterate_async(background: BackgroundRun) -> AsyncGenerator[Any, None]:
    pending = background.start()
    try:
        while delivery := await asyncio.wrap_future(pending):
            for result in delivery.batch:
                yield result
            delivery.consumed.set_result(None)
            pending = delivery.next
    finally:
        background.stop()
        await asyncio.wrap_future(background.ended)


def _new_future() -> "Future[Any]":
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()  # So that no waiter can cancel it.
    return future


_running: set[BackgroundRun] = set()


@atexit.register
def _stop_all() -> None:
    for background in _running.copy():
        background.stop()
        background.join()
