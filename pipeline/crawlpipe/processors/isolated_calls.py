"""Calls a user's processors in a child process, so that one that crashes or hangs fails its own order and no other.

The child runs many calls at once, as a worker does. When it dies, each call that had begun is run again alone in a new
child. Only one that kills that child too is blamed.
"""

import asyncio
import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crawlpipe.processors.child_process import Child, ChildDied
from crawlpipe.processors.timed_calls import Answer, Job, failure, timed_out

MAX_START_SECONDS = 120.0
MAX_FAILED_STARTS = 3  # In a row. A child that dies before it has called any processor counts too.


class ChildSetup(NamedTuple):
    """A child's first message. It replies with None, or with why it cannot load the processors."""

    module: str  # The child's program.
    paths: Sequence[str]
    timeout: float
    log_format: str


class CannotIsolate(Exception):
    """No child can be started. Its text says why."""


@dataclass
class _Pending:
    ended: "asyncio.Future[Answer | ChildDied]"
    processor: str = ""  # The one that the child called last,
    since: float = 0.0  # and when.


class IsolatedCalls:
    def __init__(self, setup: ChildSetup) -> None:
        self._setup, self._ids = setup, itertools.count()
        self._child: Child | None = None
        self._readers: set[asyncio.Task[None]] = set()
        self._pending: dict[int, _Pending] = {}
        self._starting, self._alone, self._changed = asyncio.Lock(), asyncio.Lock(), asyncio.Event()
        self._callers = self._suspects = self._failed_starts = 0
        self._why_not_started = ""
        self.has_crashed = False

    @property
    def idle(self) -> bool:
        return not self._callers

    async def run(self, job: Job) -> Answer:
        """Returns the job's answer. Raises CannotIsolate."""
        self._callers += 1
        try:
            ended, _ = await self._run_when(job, lambda: not self._suspects)
            return ended if isinstance(ended, Answer) else await self._run_alone(job)
        finally:
            self._callers -= 1

    async def stop(self) -> None:
        """Ends the child. A later call starts another."""
        child, self._child = self._child, None
        if child:
            await child.stop()

    async def _run_alone(self, job: Job) -> Answer:
        self._suspects += 1
        try:
            async with self._alone:
                ended, call = await self._run_when(job, lambda: not self._pending)
        finally:
            self._suspects -= 1
            self._changed.set()
        if isinstance(ended, Answer):
            return ended
        if time.monotonic() - call.since > self._setup.timeout:
            return timed_out(job, call.processor, self._setup.timeout)
        return failure(job, call.processor, f"crashed the interpreter, with {ended},")

    async def _run_when(self, job: Job, may_run: Callable[[], bool]) -> tuple[Answer | ChildDied, _Pending]:
        """Sends the job, and sends it again if the child dies while the job still waits in line."""
        while True:
            while not may_run():
                self._changed.clear()
                await self._changed.wait()
            child = await self._running_child()
            if may_run():
                call = _Pending(asyncio.get_running_loop().create_future())
                ended = await self._send(child, job, call)
                if isinstance(ended, Answer) or call.processor:
                    return ended, call

    async def _send(self, child: Child, job: Job, call: _Pending) -> Answer | ChildDied:
        self._pending[id := next(self._ids)] = call
        try:
            child.send((id, job))
            return await call.ended
        except asyncio.CancelledError:
            child.send((id, None))
            raise
        finally:
            del self._pending[id]
            self._changed.set()

    async def _running_child(self) -> Child:
        async with self._starting:
            while self._child is None:
                if self._failed_starts >= MAX_FAILED_STARTS:
                    raise CannotIsolate(self._why_not_started)
                try:
                    self._child = await self._start()
                except (CannotIsolate, ChildDied, OSError) as error:
                    self._count_failed_start(str(error) or "it took too long")
            return self._child

    async def _start(self) -> Child:
        child = await Child.start(self._setup.module)
        try:
            child.send(self._setup)
            async with asyncio.timeout(MAX_START_SECONDS):
                if refusal := await child.receive():
                    raise CannotIsolate(refusal)
        except BaseException:
            child.kill()
            raise
        self._readers.add(reader := asyncio.create_task(self._read(child)))
        reader.add_done_callback(self._readers.discard)
        return child

    def _count_failed_start(self, why: str) -> None:
        self._failed_starts, self._why_not_started = self._failed_starts + 1, why

    async def _read(self, child: Child) -> None:
        try:
            while True:
                self._apply(*await child.receive())
        except ChildDied as death:
            if child is self._child:
                self._on_death(death)

    def _apply(self, id: int, news: str | Answer) -> None:
        """Notes a call's answer, or the name of the processor that it is about to run."""
        self._failed_starts = 0
        if (call := self._pending.get(id)) is None or call.ended.done():
            return
        if isinstance(news, Answer):
            call.ended.set_result(news)
        else:
            call.processor, call.since = news, time.monotonic()

    def _on_death(self, death: ChildDied) -> None:
        self._child, self.has_crashed = None, True
        self._count_failed_start(str(death))
        for call in self._pending.values():
            if not call.ended.done():
                call.ended.set_result(death)
