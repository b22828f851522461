"""The child processes that parse heavy responses. Each is started when it is needed, and stopped when it is idle."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NoReturn, TypeVar, cast

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.processors.child_process import Child, ChildDied
from crawlpipe.processors.cores import usable_cores

MAX_CHILDREN = 2  # So that one slow response does not hold up the other large ones.
MAX_IDLE_SECONDS = 10.0
MAX_FAILED_STARTS = 3
STEP_SECONDS = 0.25

_CHILD_MODULE = "crawlpipe.agents.classify.parser_main"
_TEXT_CHILD_MODULE = "crawlpipe.agents.classify.text_parser_main"
_T = TypeVar("_T")


class TooComplex(Exception):
    """The work took too much time or memory. The message is a sentence for people."""


class ParserPool:
    """Responses with main text have children of their own, so that no other crawl pays for the libraries."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._plain = _Children(_CHILD_MODULE, MAX_CHILDREN, timeout)
        self._for_text = _Children(_TEXT_CHILD_MODULE, max(MAX_CHILDREN, usable_cores()), timeout)

    @property
    def has_backlog(self) -> bool:
        """Whether more work has taken every child of a kind."""
        return self._plain.are_busy or self._for_text.are_busy

    async def call(self, work: Callable[[], _T], spent: float = 0.0) -> _T:
        """Returns the work's result. The timeout, less the seconds already `spent`, runs from when it has a child."""
        return await self._plain.call(work, self._timeout - spent)

    async def call_for_text(self, work: Callable[[], _T], share: float = 1.0) -> _T:
        """Does the same, within a share of the timeout, in a child that has loaded the libraries for main text."""
        return await self._for_text.call(work, self._timeout * share)

    async def stop_idle_children(self) -> NoReturn:
        """Runs as long as the pool is in use. Cancelling it stops every idle child."""
        try:
            while True:
                await asyncio.sleep(MAX_IDLE_SECONDS / 2)
                self._stop_idle(before=time.monotonic() - MAX_IDLE_SECONDS)
        finally:
            self._stop_idle(before=float("inf"))

    def _stop_idle(self, before: float) -> None:
        self._plain.stop_idle(before)
        self._for_text.stop_idle(before)


@asynccontextmanager
async def running_parsers(timeout: float) -> AsyncIterator[ParserPool]:
    """Gives a pool to a command that runs no worker. Its calls must have ended when the block does."""
    pool = ParserPool(timeout)
    stopping = asyncio.create_task(pool.stop_idle_children())
    try:
        await asyncio.sleep(0)  # A task that is cancelled before it has begun does not clean up.
        yield pool
    finally:
        stopping.cancel()
        await asyncio.wait([stopping])


class _Children:
    """Up to `most` processes that run one module."""

    def __init__(self, module: str, most: int, timeout: float) -> None:
        self._module, self._timeout, self._slots = module, timeout, asyncio.Semaphore(most)
        self._idle: dict[Child, float] = {}  # Since when.

    @property
    def are_busy(self) -> bool:
        return self._slots.locked()

    async def call(self, work: Callable[[], _T], seconds: float) -> _T:
        async with self._slots:
            try:
                child = self._idle.popitem()[0] if self._idle else await _start(self._module)
                return await self._call(child, work, seconds)
            except ChildDied:  # Anyone may have killed it.
                pass
            try:
                return await self._call(await _start(self._module), work, seconds)
            except ChildDied as death:
                raise TooComplex(f"Parsing it ended a process twice, last with {death}.") from None

    async def _call(self, child: Child, work: Callable[[], _T], seconds: float) -> _T:
        reply, reusable = asyncio.ensure_future(child.receive()), False
        try:
            child.send(work)
            await _wait(reply, seconds)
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
        return cast(_T, result)

    def stop_idle(self, before: float) -> None:
        for child in [child for child, since in self._idle.items() if since < before]:
            del self._idle[child]
            child.kill()


async def _wait(reply: "asyncio.Future[_T]", most: float) -> None:
    """Waits up to `most` seconds. Time in which the worker was stopped does not count."""
    seconds = 0.0
    while seconds < most and not reply.done():
        began = time.monotonic()
        await asyncio.wait([reply], timeout=min(STEP_SECONDS, most - seconds))
        seconds += min(time.monotonic() - began, 2 * STEP_SECONDS)


async def _start(module: str) -> Child:
    """Returns a child that is ready. If there can be none, that is no page's fault, and the worker ends."""
    for _ in range(MAX_FAILED_STARTS):
        child = await Child.start(module)
        try:
            await child.receive()
            return child
        except ChildDied as death:
            how = str(death)
        except BaseException:
            child.kill()
            raise
    raise CrawlpipeError(f"The process that parses large pages and main text cannot be started: it ends with {how}.")
