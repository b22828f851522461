"""The thread on which a user's processors are imported and called. Its event loop is not the one that serves Kafka."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures.thread import _threads_queues
from contextlib import suppress
from functools import cache
from typing import Any, cast
from weakref import WeakKeyDictionary

import uvloop

from crawlpipe.processors.chains import Processors
from crawlpipe.processors.loading import load_processors

_Task = asyncio.Task[Any]


class ProcessorThread:
    """Runs coroutines for other threads, and knows on whose behalf it is busy."""

    def __init__(self) -> None:
        self._loop = uvloop.new_event_loop()
        self._executor = ThreadPoolExecutor()
        self._loop.set_default_executor(self._executor)
        self._loop.set_task_factory(self._new_task)
        self._owners: WeakKeyDictionary[_Task, object] = WeakKeyDictionary()
        self._tasks: dict[object, _Task] = {}
        self._stopped = False
        threading.Thread(target=self._run, name="processors", daemon=True).start()

    async def load(self, paths: Sequence[str]) -> Processors:
        """Imports the processors here, since what a module opens, such as SQLite, may be bound to its thread."""

        async def load() -> Processors:
            return load_processors(paths)

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(load(), self._loop))

    def start(self, owner: object, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Runs the work in a task. That task, and any that it starts, belong to the owner."""
        self.call_soon(lambda: self._start(owner, work))

    def cancel(self, owner: object) -> None:
        self.call_soon(lambda: owner in self._tasks and self._tasks[owner].cancel())

    def call_soon(self, callback: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # The thread has stopped.
            self._loop.call_soon_threadsafe(callback)

    def running(self) -> tuple[_Task | None, object]:
        """Returns the task that has the thread at this moment, and its owner."""
        task = asyncio.current_task(self._loop)
        return task, task and self._owners.get(task)

    def replace_executor(self) -> None:
        """Gives `asyncio.to_thread` new threads, since calls that never return would use up the old ones."""
        self.call_soon(self._replace_executor)

    def stop(self) -> None:
        self.call_soon(self._stop)

    def _replace_executor(self) -> None:
        for thread in self._executor._threads:  # Python would wait for them at exit, so that no restart could follow.
            cast(dict[object, object], _threads_queues).pop(thread, None)
        self._executor = ThreadPoolExecutor()
        self._loop.set_default_executor(self._executor)

    def _stop(self) -> None:
        self._stopped = True
        self._loop.stop()

    def _run(self) -> None:
        asyncio.set_event_loop(self._loop)
        while not self._stopped:
            with suppress(SystemExit, KeyboardInterrupt):  # From a task that a processor started.
                self._loop.run_forever()
        self._loop.close()

    def _start(self, owner: object, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        task = self._tasks[owner] = self._loop.create_task(work())
        self._owners[task] = owner
        task.add_done_callback(lambda _: self._owners.pop(self._tasks.pop(owner)))

    def _new_task(self, loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> _Task:
        task: _Task = asyncio.Task(work, loop=loop, **options)
        if owner := self.running()[1]:
            self._owners[task] = owner
        return task


@cache
def import_thread() -> ProcessorThread:
    """Returns the thread of the processors that are named by path. A process imports them once, so it has only one."""
    return ProcessorThread()
