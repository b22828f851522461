"""Calls a user's processors on their thread, and fails a call that has used up `classify.timeout`."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, NoReturn

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.responses import ChainOutcome
from crawlpipe.processors.chains import Processors, call_processors
from crawlpipe.processors.contexts import Context
from crawlpipe.processors.thread import ProcessorThread
from crawlpipe.processors.watchdog import Watchdog

SAMPLE_SECONDS = 0.1
MAX_SAMPLE_SECONDS = 1.0  # A longer gap between samples may mean that the whole process was stopped.
GRACE_SECONDS = 2.0  # For a plain function to return after its order has failed, before its thread is given up.
REARM_SECONDS = 1.0

log = logging.getLogger(__name__)


class Job(NamedTuple):
    """One run of a user's chain."""

    point: str
    view: Callable[[Any], object]
    context: Context


class Answer(NamedTuple):
    stop: ChainOutcome | None
    context: Context | None = None  # As the processors left it, if they ended.


def failure(job: Job, processor: str, what: str) -> Answer:
    """Logs what a processor did, and returns the answer that fails its order."""
    detail = f"{processor} {what} on {job.context.order.url}"
    log.warning("The processor %s", detail)
    return Answer(ChainOutcome(Outcome("processor_error", detail=detail), processor))


def timed_out(job: Job, processor: str, timeout: float) -> Answer:
    return failure(job, processor, f"did not return within classify.timeout, {timeout:g} s,")


@dataclass(eq=False)
class _Call:
    job: Job
    answer: "asyncio.Future[Answer | None]"  # None if the call is to be made again, on a new thread.
    seconds: float
    processor: str = ""  # The one that was called last. Empty while the call waits in line.


class TimedCalls:
    """Time is counted by sampling. While one call has the thread, the others wait in line, and are not charged."""

    def __init__(self, thread: ProcessorThread, processors: Processors, timeout: float, may_exit: bool) -> None:
        """When a processor keeps the thread, the process ends if it `may_exit`, and otherwise takes a new thread."""
        self._thread, self._processors, self._timeout, self._may_exit = thread, processors, timeout, may_exit
        self._max_sample = min(MAX_SAMPLE_SECONDS, timeout / 4)
        self._calls: set[_Call] = set()
        self._busy = asyncio.Event()
        self._watchdog = Watchdog(timeout + GRACE_SECONDS + REARM_SECONDS)
        self._armed_at: float | None = None

    async def run(self, job: Job, on_call: Callable[[str], None] = lambda name: None) -> Answer:
        """`on_call` is told each processor's name just before that runs, on the processors' thread."""
        while (answer := await self._run_once(job, on_call)) is None:
            pass
        return answer

    def stop_thread(self) -> None:
        self._thread.stop()

    async def _run_once(self, job: Job, on_call: Callable[[str], None]) -> Answer | None:
        call = _Call(job, asyncio.get_running_loop().create_future(), job.context.seconds_spent)
        self._calls.add(call)
        self._busy.set()
        self._arm()
        self._thread.start(call, partial(self._call, call, on_call))
        try:
            return await call.answer
        except asyncio.CancelledError:
            self._thread.cancel(call)
            raise
        finally:
            self._calls.discard(call)

    async def watch(self) -> NoReturn:
        """Enforces the timeout. Raises CrawlpipeError when the process is to end."""
        try:
            while True:
                await self._busy.wait()
                await self._watch_while_busy()
                if not self._calls:
                    self._busy.clear()
                    self._disarm()
        finally:
            self._watchdog.stop()

    async def _call(self, call: _Call, on_call: Callable[[str], None]) -> None:
        def before(processor: str) -> None:
            if call.answer.done():
                raise asyncio.CancelledError
            on_call(processor)
            call.processor = processor

        point, view, context = call.job.point, call.job.view, call.job.context.copy()
        stop = await call_processors(getattr(self._processors, point), view, context, before)
        call.processor = ""
        with suppress(RuntimeError):  # The caller's loop has closed.
            call.answer.get_loop().call_soon_threadsafe(_resolve, call, Answer(stop, context))

    async def _watch_while_busy(self) -> None:
        responded, last_task, blocked = threading.Event(), None, 0.0
        responded.set()
        while self._calls or not responded.is_set():
            if responded.is_set():
                responded.clear()
                self._thread.call_soon(responded.set)
            seconds, cpu_seconds = await self._sleep()
            task, owner = self._thread.running()
            kept_the_gil = task is not None and task is last_task  # Only then is a long gap known to be its doing.
            seconds = min(seconds, max(self._max_sample, cpu_seconds if kept_the_gil else 0.0))
            self._charge(seconds, [owner] if task or not responded.is_set() else list(self._calls))
            last_task, blocked = task, blocked + seconds if task is last_task and not responded.is_set() else 0.0
            if blocked > self._timeout + GRACE_SECONDS:
                self._give_up_thread(owner)
                return

    def _give_up_thread(self, owner: object) -> None:
        if self._may_exit:
            raise CrawlpipeError(f"{_why_stuck(owner)}, so this worker must be started again.")
        log.warning("%s, so the processors move to a new thread.", _why_stuck(owner))
        self._thread.stop()
        self._thread = ProcessorThread()
        for call in self._calls:
            _resolve(call, None)

    async def _sleep(self) -> tuple[float, float]:
        """Waits for the next sample. Returns the time that has passed, and the CPU time that the process has used."""
        began, cpu_began = time.monotonic(), time.process_time()
        self._arm()
        await asyncio.sleep(min(SAMPLE_SECONDS, self._timeout / 10))
        return time.monotonic() - began, time.process_time() - cpu_began

    def _charge(self, seconds: float, calls: list[object]) -> None:
        for call in calls:
            if isinstance(call, _Call) and (processor := call.processor) and not call.answer.done():
                call.seconds += seconds
                if call.seconds > self._timeout:
                    _resolve(call, timed_out(call.job, processor, self._timeout))
                    self._thread.cancel(call)
                    self._thread.replace_executor()

    def _arm(self) -> None:
        """Has the process killed if C code keeps the GIL, so that no sample is taken."""
        now = time.monotonic()
        if self._may_exit and (self._armed_at is None or now - self._armed_at > REARM_SECONDS):
            self._watchdog.arm()
            self._armed_at = now

    def _disarm(self) -> None:
        if self._armed_at is not None:
            self._watchdog.disarm()
            self._armed_at = None


def _resolve(call: _Call, answer: Answer | None) -> None:
    if not call.answer.done():
        call.answer.set_result(answer)


def _why_stuck(owner: object) -> str:
    who = f"The processor {owner.processor} on {owner.job.context.order.url}" if isinstance(owner, _Call) else None
    return f"{who or 'A processor'} does not return and cannot be interrupted"
