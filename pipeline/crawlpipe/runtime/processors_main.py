"""The entry point of the child process in which a worker isolates its processors."""

import asyncio
import faulthandler
import logging
import os
import sys
from functools import partial

from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.processors.child_process import ParentLink
from crawlpipe.processors.isolated_calls import ChildSetup
from crawlpipe.processors.thread import import_thread
from crawlpipe.processors.timed_calls import Job, TimedCalls
from crawlpipe.runtime.logs import set_up_logs, use_log_format


async def _serve(parent: ParentLink, setup: ChildSetup) -> None:
    try:
        processors = await import_thread().load(setup.paths)
    except UsageError as error:
        parent.send(str(error))
        return
    calls = TimedCalls(import_thread(), processors, setup.timeout, may_exit=True)
    watch = asyncio.create_task(_exit_when_stuck(calls))
    parent.send(None)
    await _answer_jobs(parent, calls)
    watch.cancel()


async def _answer_jobs(parent: ParentLink, calls: TimedCalls) -> None:
    """A message is an id and a job, or an id and None to cancel that job."""
    tasks: dict[int, asyncio.Task[None]] = {}

    async def answer(id: int, job: Job) -> None:
        parent.send((id, await calls.run(job, lambda processor: parent.send((id, processor)))))

    def forget(id: int, task: "asyncio.Task[None]") -> None:
        del tasks[id]
        if not task.cancelled() and (error := task.exception()):  # The parent must not wait for its answer.
            logging.error("A processor's answer cannot be sent.", exc_info=error)
            os._exit(1)

    while message := await asyncio.to_thread(parent.receive):
        id, job = message
        if job:
            tasks[id] = asyncio.create_task(answer(id, job))
            tasks[id].add_done_callback(partial(forget, id))
        elif id in tasks:
            tasks[id].cancel()


async def _exit_when_stuck(calls: TimedCalls) -> None:
    try:
        await calls.watch()
    except CrawlpipeError:
        sys.stdout.flush()
        os._exit(1)


def main() -> None:
    parent = ParentLink()
    if setup := parent.receive():
        set_up_logs(logging.WARNING)
        use_log_format(setup.log_format)
        faulthandler.enable()
        asyncio.run(_serve(parent, setup))


if __name__ == "__main__":
    main()
