"""Sets up a worker's processors: their thread, their time limit, and the child process that stands by for them."""

import faulthandler
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.worker_settings import WorkerSettings
from crawlpipe.processors.chains import Processors
from crawlpipe.processors.isolated_calls import ChildSetup, IsolatedCalls
from crawlpipe.processors.probation import Probation
from crawlpipe.processors.runner import ProcessorRunner
from crawlpipe.processors.thread import ProcessorThread, import_thread
from crawlpipe.processors.timed_calls import TimedCalls
from crawlpipe.runtime.logs import log_format

# Beside a busy processor, the event loop waits this long after every system call. Python's default is ten times that.
SWITCH_SECONDS = 0.0005

_CHILD_MODULE = "crawlpipe.runtime.processors_main"


async def import_processors(settings: WorkerSettings) -> Processors:
    """Imports the processors that the settings name. If there are none, no thread is started."""
    return await import_thread().load(settings.processors) if settings.processors else Processors()


@asynccontextmanager
async def running_processors(
    settings: WorkerSettings, functions: Processors | None, tasks: TaskGroup
) -> AsyncIterator[tuple[Processors, Probation | None]]:
    """Yields the processors for the agents' chains. `functions` belong to the caller's process, which must not end."""
    processors, timeout = functions or await import_processors(settings), settings.classify.timeout
    if not any(processors):
        yield processors, None
        return
    async with AsyncExitStack() as stack:
        if functions:
            thread, isolated = ProcessorThread(), None
        else:
            thread = import_thread()
            isolated = IsolatedCalls(ChildSetup(_CHILD_MODULE, settings.processors, timeout, log_format()))
            stack.push_async_callback(isolated.stop)
            faulthandler.enable(2)
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(SWITCH_SECONDS)
        local = TimedCalls(thread, processors, timeout, may_exit=not functions)
        if functions:
            stack.callback(local.stop_thread)
        stack.callback(tasks.spawn(local.watch()).cancel)
        runner = ProcessorRunner(local, isolated)
        yield runner.delegate(processors), None if functions else runner.probation
