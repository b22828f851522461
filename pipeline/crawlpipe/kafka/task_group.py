"""Background tasks that fail and are cancelled together."""

import asyncio
from collections.abc import Awaitable, Coroutine
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar

MAX_CANCEL_SECONDS = 2.5

_T = TypeVar("_T")


class TaskGroup(AbstractAsyncContextManager["TaskGroup"]):
    """Like asyncio's, but raises the first error unwrapped, counts a stray cancellation as one, and exits in time."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()

    async def __aexit__(self, *_: object) -> None:
        await cancel_tasks(*self._tasks)

    def spawn(self, work: Coroutine[Any, Any, _T]) -> "asyncio.Task[_T]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)
        return task

    def fail(self, error: BaseException) -> None:
        if not self._failure.done():
            stray = isinstance(error, asyncio.CancelledError)
            self._failure.set_result(RuntimeError("a task was cancelled unasked") if stray else error)

    async def watch(self, work: Awaitable[_T]) -> _T:
        """Returns the work's result, or raises as soon as a task of the group fails."""
        task = asyncio.ensure_future(work)
        try:
            await asyncio.wait((task, self._failure), return_when=asyncio.FIRST_COMPLETED)
        finally:
            await cancel_tasks(task)
        if self._failure.done():
            raise self._failure.result()
        return task.result()

    def _on_task_done(self, task: "asyncio.Task[Any]") -> None:
        self._tasks.discard(task)
        if task.cancelled():
            if not task.cancelling():
                self.fail(asyncio.CancelledError())
        elif error := task.exception():
            self.fail(error)


async def cancel_tasks(*tasks: "asyncio.Future[Any]") -> None:
    """Cancels the tasks, and gives them a moment to end. aiokafka can swallow a cancellation, so it is repeated."""
    deadline = asyncio.get_running_loop().time() + MAX_CANCEL_SECONDS
    while (running := [task for task in tasks if task.cancel()]) and asyncio.get_running_loop().time() < deadline:
        await asyncio.wait(running, timeout=MAX_CANCEL_SECONDS / 2)
