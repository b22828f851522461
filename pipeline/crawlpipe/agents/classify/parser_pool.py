"""The child processes that parse heavy responses. Each is started when it is needed, and stopped when it is idle."""

import asyncio
import time
from collections.abc import Callable
from typing import NoReturn, TypeVar

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.processors.child_process import Child, ChildDied

MAX_CHILDREN = 2  # So that one slow response does not hold up the other large ones.
MAX_IDLE_SECONDS = 10.0
MAX_FAILED_STARTS = 3
STEP_SECONDS = 0.25

_CHILD_MODULE = "crawlpipe.agents.classify.parser_main"
_T = TypeVar("_T")


class TooComplex(Exception):
    """The work took too much time or memory. The message is a sentence for people."""


class ParserPool:
    def __init__(self, timeout: float) -> None:
        self._timeout, self._slots = timeout, asyncio.Semaphore(MAX_CHILDREN)
        self._idle: dict[Child, float] = {}  # Since when.

    async def call(self, work: Callable[[], _T], spent: float = 0.0) -> tuple[_T, float]:
        """Returns the work's result and its time, without any wait for a child. `spent` is taken off the timeout."""
        async with self._slots:
            try:
                return await self._call(self._idle.popitem()[0] if self._idle else await _start(), work, spent)
            except ChildDied:  # Anyone may have killed it.
                pass
            try:
                return await self._call(await _start(), work, spent)
            except ChildDied as death:
                raise TooComplex(f"Parsing it ended a process twice, last with {death}.") from None

    async def stop_idle_children(self) -> NoReturn:
        """Runs as long as the pool is in use. Cancelling it stops every idle child."""
        try:
            while True:
                await asyncio.sleep(MAX_IDLE_SECONDS / 2)
                self._stop_idle(before=time.monotonic() - MAX_IDLE_SECONDS)
        finally:
            self._stop_idle(before=float("inf"))

    async def _call(self, child: Child, work: Callable[[], _T], spent: float) -> tuple[_T, float]:
        reply, reusable = asyncio.ensure_future(child.receive()), False
        try:
            child.send(work)
            seconds = await _wait(reply, self._timeout - spent)
            if not reply.done():
                raise TooComplex(f"Parsing it took longer than classify.timeout, {self._timeout:g} s.")
            result, reusable = reply.result()
        finally:
            reply.cancel()
            if reusable:
                self._idle[child] = time.monotonic()
            else:
                child.kill()
        if isinstance(result, MemoryError):
            raise TooComplex("Parsing it took too much memory.")
        return result, seconds

    def _stop_idle(self, before: float) -> None:
        for child in [child for child, since in self._idle.items() if since < before]:
            del self._idle[child]
            child.kill()


async def _wait(reply: "asyncio.Future[_T]", most: float) -> float:
    """Waits up to `most` seconds, and returns how long it took. Time in which the worker was stopped does not count."""
    seconds = 0.0
    while seconds < most and not reply.done():
        began = time.monotonic()
        await asyncio.wait([reply], timeout=min(STEP_SECONDS, most - seconds))
        seconds += min(time.monotonic() - began, 2 * STEP_SECONDS)
    return seconds


async def _start() -> Child:
    """Returns a child that is ready. If there can be none, that is no page's fault, and the worker ends."""
    for _ in range(MAX_FAILED_STARTS):
        child = await Child.start(_CHILD_MODULE)
        try:
            await child.receive()
            return child
        except ChildDied as death:
            how = str(death)
        except BaseException:
            child.kill()
            raise
    raise CrawlpipeError(f"The process that parses large pages cannot be started: it ends with {how}.")
