"""What `replay` and `requeue` share: running the orders that they send."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property

import click

from crawlpipe.cli import options
from crawlpipe.cli.context import CommandContext
from crawlpipe.cli.failure_causes import report_failure_causes
from crawlpipe.cli.progress import with_progress
from crawlpipe.cli.status_text import status_lines
from crawlpipe.kafka.admin.group_members import live_workers
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.control.worker_setup import WorkerSetup
from crawlpipe.runtime.logs import tell_user
from crawlpipe.topology import FETCH

runner_options = options.option_group(
    click.option("--wait", is_flag=True, help="Wait for the end even if other workers do the work."),
    options.workers_option,
    options.network_option,
)


@dataclass
class OrderRunner:
    """Gets the orders that a command has sent carried out: starts workers if none run, and waits for them."""

    context: CommandContext
    workers: int | None  # None starts one, unless workers are running.
    wait: bool
    _has_workers: bool | None = None  # None until `ensure_workers` has run.

    @cached_property
    def setup(self) -> WorkerSetup:
        return WorkerSetup(self.context.services, self.context.pipeline, tell_user)

    @property
    def _has_own_setup(self) -> bool:
        return bool(self.workers) or not self.setup.others_run

    async def resume_setup(self, crawl: Crawl) -> None:
        """Takes on the crawl's addresses and processors, or checks that running workers have them."""
        await self.setup.check_others(crawl)
        if self._has_own_setup:
            self.setup.resume(crawl)

    def keep_setup(self, crawl: Crawl) -> None:
        if self._has_own_setup:
            self.setup.keep(crawl)

    async def will_start_workers(self) -> bool:
        return not await self._others_fetch() if self.workers is None else self.workers > 0

    async def _others_fetch(self) -> bool:
        services, pipeline, _ = self.context
        return not services.broker_is_private and bool(await live_workers(pipeline.cluster, [FETCH]))

    async def ensure_workers(self, *names: str) -> bool:
        """Starts workers for these crawls if need be, and returns whether there are any."""
        services, _, tasks = self.context
        if self._has_workers is None:
            running = await self._others_fetch()
            count = (0 if running else 1) if self.workers is None else self.workers
            if count:
                await self.setup.pause_all_but(names)
                self.setup.announce(tasks)
                services.start_workers(count)
                services.share_broker()
            self._has_workers = running or count > 0
        return self._has_workers

    async def run(self, crawl: Crawl, wait_for_end: Callable[[], Awaitable[None]]) -> None:
        """Follows the crawl to its end if told to wait, or if the workers end with this command. Else says why not."""
        name = crawl.name
        if crawl.state == "paused":
            tell_user(f"The crawl is paused. `crawlpipe crawl --name {name}` or `crawlpipe resume` goes on with it.")
        elif not await self.ensure_workers(name):
            tell_user(f"No workers are running. `crawlpipe crawl --name {name}` or `crawlpipe up` does the work.")
        elif self.wait or self.context.services.workers:
            await self._follow(name, wait_for_end())
        else:
            tell_user(f"Running workers do the work, with their own processors: see `crawlpipe status {name}`.")

    async def _follow(self, name: str, end: Awaitable[None]) -> None:
        try:
            status = await with_progress(self.context.pipeline, self.context.tasks, name, end)
        except asyncio.CancelledError:
            tell_user(f"Stopped. Nothing is lost: `crawlpipe crawl --name {name}` goes on.")
            raise
        for line in status_lines(status):
            tell_user(line)
        await report_failure_causes(self.context.pipeline, status)


def refuse_if_cancelled(crawl: Crawl) -> None:
    if crawl.state == "cancelled":
        resume = f"`crawlpipe resume {crawl.name}`"
        raise CrawlpipeError(f"The crawl {crawl.name} is cancelled: {resume} lets it take orders.")
