"""Lets the `crawl` commands of a data folder share workers. One runs them, and when it ends another starts its own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import NoReturn

from crawlpipe.kafka.admin.group_members import live_workers
from crawlpipe.kafka.cluster import is_process_alive
from crawlpipe.kafka.errors import BrokerUnreachable
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.runtime.control.worker_agreement import require_agreement
from crawlpipe.runtime.control.worker_setup import WorkerSetup
from crawlpipe.runtime.local.crawl_commands import CrawlCommand, CrawlCommands
from crawlpipe.runtime.local.data_folder import folder_holder
from crawlpipe.runtime.local.setups import SetupStore
from crawlpipe.runtime.services import Services
from crawlpipe.topology import CORE_STAGES

CHECK_SECONDS = 0.5


class SharedWorkers:
    def __init__(self, services: Services, pipeline: Pipeline, setup: WorkerSetup, tasks: TaskGroup) -> None:
        self._services, self._pipeline, self._setup, self._tasks = services, pipeline, setup, tasks
        self._commands = CrawlCommands(services.target.data, services.target.prefix)
        self._seen: set[str] = set()  # The names of the crawls that commands have waited for.

    @asynccontextmanager
    async def joining(self, command: CrawlCommand) -> AsyncIterator[None]:
        """Lists the command for as long as it runs. Store its crawl within this, so that no other pauses it."""
        async with self._commands.exclusive():
            for other in self._commands.running():
                if command.workers:
                    await require_agreement(command.workers, other)
            self._services.enter(self._commands.joined(command))
            yield

    async def take_if_free(self, has_own: bool) -> bool:
        """Makes this the command that runs the workers, unless another does. Pauses what they must leave alone.

        `has_own` says that it starts workers in any case. Otherwise any that Kafka lists are left to do the work.
        """
        self._awaited_crawls()
        if not self._services.broker_is_private and not await self._is_free(has_own):
            return False
        async with self._commands.exclusive():
            if not self._setup.announce(self._tasks, by_crawl=True):
                return False
            await self._setup.pause_all_but(self._awaited_crawls(), is_announced=True)
        await self._pause_abandoned()
        self._tasks.spawn(self._keep_pausing_abandoned())
        return True

    async def _is_free(self, has_own: bool) -> bool:
        """A command that ends withdraws its broker's address first, and its workers' announcement after that."""
        if self._setup.others_run or not ((holder := folder_holder(self._services.target.data)) and holder.address):
            return False
        with suppress(BrokerUnreachable):
            return has_own or not await _has_live_workers(self._services)
        return False

    def _awaited_crawls(self) -> set[str]:
        names = {command.crawl for command in self._commands.running()}
        self._seen |= names
        return names

    async def _keep_pausing_abandoned(self) -> NoReturn:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            await self._pause_abandoned()

    async def _pause_abandoned(self) -> None:
        """Pauses a crawl whose command was stopped, as it would have stood still with workers of its own."""
        if self._awaited_crawls() != self._seen:
            async with self._commands.exclusive():
                awaited = self._awaited_crawls()
                await self._pipeline.refresh_tables()
                await self._setup.pause_unfinished(self._seen - awaited)
                self._seen = awaited


async def has_lasting_workers(services: Services) -> bool:
    """Whether workers are running that no `crawl` command of the data folder has started."""
    if not (target := services.target).broker:
        if running := SetupStore(target.data, target.prefix).running():
            return not running.by_crawl
        if services.broker_is_private or CrawlCommands(target.data, target.prefix).running():
            return False
    return await _has_live_workers(services)


async def _has_live_workers(services: Services) -> bool:
    """Kafka lists a killed worker for some seconds, so those of this machine count only while their process lives."""
    return any(is_process_alive(name) is not False for name in await live_workers(services.cluster, CORE_STAGES))
