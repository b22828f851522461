"""Runs a command's coroutine, with a broker and open connections to it."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.runtime.services import Services, open_services
from crawlpipe.runtime.shutdown import run_until_signal
from crawlpipe.runtime.target import ClusterTarget

_T = TypeVar("_T")


class CommandContext(NamedTuple):
    services: Services
    pipeline: Pipeline
    tasks: TaskGroup


def run_command(
    target: ClusterTarget, role: str, work: Callable[[CommandContext], Awaitable[_T]], create: bool = False
) -> _T:
    """Returns the result of `work`, which a signal or a failed background task cancels. See also `open_services`."""

    async def connect_and_work(services: Services) -> _T:
        async with services.pipeline(create) as (pipeline, tasks):
            return await tasks.watch(work(CommandContext(services, pipeline, tasks)))

    with open_services(target, role, create=create) as services:
        return run_until_signal(connect_and_work(services))
