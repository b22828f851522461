"""Sees to it that a crawl's command has workers: its own, or others that are running."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.runtime.control.shared_workers import CHECK_SECONDS, SharedWorkers, has_lasting_workers
from crawlpipe.runtime.control.worker_setup import WorkerSetup
from crawlpipe.runtime.services import Services


@dataclass(frozen=True)
class JobWorkers:
    services: Services
    setup: WorkerSetup
    tasks: TaskGroup
    name: str  # The crawl's.
    count: int | None  # None is one, unless workers are running.
    in_process: bool  # Its worker is to run in the caller's own process, in place of `count`.
    say: Callable[[str], None]
    wanted_in_process: asyncio.Event = field(default_factory=asyncio.Event)

    async def provide(self, shared: SharedWorkers | None, is_own: bool) -> None:
        """`shared` is None on a cluster. `is_own` says that the crawl is to run with this command's setup."""
        if shared is None:
            await self._provide_on_cluster()
        elif is_own and (self.count != 0 or self.in_process):
            await self._share(shared)
        elif self.services.broker_is_private:
            await self.setup.pause_all_but([self.name])
        elif self.count is None and self.setup.lasting_others_run:
            self._say_whose_settings_apply()
        if self.services.broker_is_private:
            self.services.share_broker()

    async def _provide_on_cluster(self) -> None:
        if self.count is None and await has_lasting_workers(self.services):
            self._say_whose_settings_apply()
        elif self.count != 0 or self.in_process:
            self._start()

    async def _share(self, shared: SharedWorkers) -> None:
        is_taken = await shared.take_if_free(has_own=bool(self.count))
        if is_taken or self.count:
            self._start()
        elif not self.setup.others_run:  # They were started with --broker, and have no part in the folder.
            self._say_whose_settings_apply()
        if not is_taken:
            self.tasks.spawn(self._take_over_later(shared))

    async def _take_over_later(self, shared: SharedWorkers) -> None:
        while not await shared.take_if_free(has_own=bool(self.count)):
            await asyncio.sleep(CHECK_SECONDS)
        self._start()

    def _start(self) -> None:
        """On the command's own broker, they have started already."""
        if self.in_process:
            self.wanted_in_process.set()
        elif self.services.workers is None:
            self.services.start_workers(self.count or 1)

    def _say_whose_settings_apply(self) -> None:
        if self.services.target.settings.processors or self.services.target.settings.credentials:
            self.say("Workers are already running, and keep their own processors and credentials.")
