"""What `replay` and `requeue` share: they hand orders to the workers, and start some where none run."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import click

from crawlpipe.cli import options
from crawlpipe.cli.crawl_progress import with_progress
from crawlpipe.cli.failure_causes import tell_why_none_succeeded
from crawlpipe.cli.status_text import status_lines
from crawlpipe.cli.terminal import say
from crawlpipe.kafka.admin.group_members import live_workers
from crawlpipe.kafka.admin.offsets import ByPartition, reaches
from crawlpipe.kafka.pipeline import Pipeline, is_finished
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.monitoring.crawl_status import crawl_status
from crawlpipe.runtime.control.steer import pause_others
from crawlpipe.runtime.services import Services
from crawlpipe.topology import FETCH

RECHECK_SECONDS = 1.0

running_options = options.together(
    click.option("--wait", is_flag=True, help="Wait for the end even if other workers do the work."),
    options.workers_option,
    options.network_option,
)


@dataclass
class Handing:
    found: Services
    pipeline: Pipeline
    tasks: TaskGroup
    workers: int | None  # None starts one, unless workers are running.
    wait: bool
    _attended: bool | None = None  # Whether there are workers, once that has been seen to.

    async def provide_workers(self, name: str) -> bool:
        """On a broker that this command started, they work on that crawl alone. Returns whether there are any."""
        if self._attended is None:
            running = not self.found.alone and await self._any_fetches()
            count = (0 if running else 1) if self.workers is None else self.workers
            if count:
                await self._start_workers(name, count)
            self._attended = running or count > 0
        return self._attended

    async def see_through(self, crawl: Crawl, finish: Callable[[], Awaitable[None]]) -> None:
        """Workers that this command started end with it, so then it waits, as `crawl` does."""
        if crawl.state == "paused":
            say(f"The crawl is paused. `crawlpipe crawl --name {crawl.name}` or `crawlpipe resume` goes on with it.")
        elif not await self.provide_workers(crawl.name):
            say(f"No workers are running. `crawlpipe crawl --name {crawl.name}` or `crawlpipe up` does the work.")
        elif self.wait or self.found.workers:
            await self._follow(crawl, finish())
        else:
            say(f"Running workers do the work, with their own processors: see `crawlpipe status {crawl.name}`.")

    async def finished(self, crawl: Crawl, orders: ByPartition) -> None:
        """Orders that are only repeated cause no new `finished` event, so the last one may stand."""
        progress = self.pipeline.progress

        def done() -> bool:
            return reaches(progress.checkpointed, orders) and is_finished(self.pipeline, crawl)

        while not done():
            if self.pipeline.crawls.named(crawl.name).id != crawl.id:
                raise CrawlpipeError(f"The crawl {crawl.name} was forgotten before it finished.")
            with suppress(TimeoutError):
                await asyncio.wait_for(progress.until(done), RECHECK_SECONDS)

    async def _follow(self, crawl: Crawl, finishing: Awaitable[None]) -> None:
        try:
            await with_progress(self.pipeline, self.tasks, crawl.name, finishing)
        except asyncio.CancelledError:
            say(f"Stopped. Nothing is lost: `crawlpipe crawl --name {crawl.name}` goes on.")
            raise
        status = crawl_status(self.pipeline, crawl, time.time())
        for line in status_lines(status):
            say(line)
        await self.tasks.watch(tell_why_none_succeeded(self.pipeline, status))

    async def _any_fetches(self) -> bool:
        return bool(await live_workers(self.pipeline.cluster, [FETCH]))

    async def _start_workers(self, name: str, count: int) -> None:
        if self.found.alone:
            for other in await pause_others(self.pipeline, name):
                say(f"Paused the unfinished crawl {other}. `crawlpipe crawl --name {other}` goes on with it.")
        self.found.start_workers(count)
        self.found.open_up()


@asynccontextmanager
async def open_handing(found: Services, workers: int | None, wait: bool) -> AsyncIterator[Handing]:
    async with found.pipeline() as (pipeline, tasks):
        await tasks.watch(pipeline.crawls.start_following(tasks))
        await tasks.watch(pipeline.progress.start_following(tasks))
        yield Handing(found, pipeline, tasks, workers, wait)


def require_open(crawl: Crawl) -> None:
    if crawl.state == "cancelled":
        raise CrawlpipeError(
            f"The crawl {crawl.name} is cancelled: `crawlpipe resume {crawl.name}` lets it take orders."
        )
