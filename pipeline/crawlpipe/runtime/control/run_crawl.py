"""Runs one crawl: stores its settings, starts workers if need be, submits the seeds, and waits for the end."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from msgspec import structs

from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.crawls import Crawl, ForgottenSeeds
from crawlpipe.model.errors import UsageError
from crawlpipe.processors.selection import Processors, require_processors
from crawlpipe.runtime.control.forget import seeds_so_far
from crawlpipe.runtime.control.job_workers import JobWorkers
from crawlpipe.runtime.control.libraries import require_libraries
from crawlpipe.runtime.control.old_output import OldOutput, check_processors
from crawlpipe.runtime.control.refresh import Refresh, choose_pass, require_refreshable
from crawlpipe.runtime.control.setup_checks import require_used_processors
from crawlpipe.runtime.control.shared_workers import SharedWorkers, has_lasting_workers
from crawlpipe.runtime.control.submit import SeedSpool, submit_seeds, wait_for_seeds
from crawlpipe.runtime.control.update_crawl import (
    from_template,
    next_incarnation,
    refuse_fixed_changes,
    update_crawl,
    with_changes,
)
from crawlpipe.runtime.control.wait import wait_until_finished
from crawlpipe.runtime.control.worker_agreement import describe_workers
from crawlpipe.runtime.control.worker_setup import WorkerSetup
from crawlpipe.runtime.local.crawl_commands import CrawlCommand
from crawlpipe.runtime.local.processor_code import ProcessorCode
from crawlpipe.runtime.services import Services, open_services
from crawlpipe.runtime.target import ClusterTarget


@dataclass(frozen=True)
class CrawlJob:
    name: str
    seeds: SeedSpool
    changes: Mapping[str, Any]  # To the crawl's settings.
    fresh: bool = False
    workers: int | None = None  # None starts one, unless workers are running.
    port: int | None = None  # Of a local broker that it starts.
    functions: Sequence[ProcessorCode] = ()  # Those that were passed to `crawlpipe.crawl`.
    processors: Processors | None = None  # All that a worker in the caller's own process has.
    needs_documents: bool = False  # Whether they are to be exported at the end.
    refresh: Refresh | None = None
    function_ids: Sequence[str] = ()  # They tell `functions` from others of the same names.


@dataclass(frozen=True)
class CrawlRun:
    """A started crawl. Await its work through `tasks.watch`, which raises if the broker or the workers fail."""

    pipeline: Pipeline
    tasks: TaskGroup
    crawl: Crawl
    job: CrawlJob
    admitted_before: int | None  # Its count of orders, if it had finished before this run.
    old_output: OldOutput | None
    worker_wanted: asyncio.Event  # Set once a job with `processors` is to run its worker.

    async def submit_and_wait(self) -> None:
        """Submits the seeds, and waits until the crawl has finished."""
        seeds = (structs.replace(seed, crawl=self.crawl.name) for seed in self.job.seeds)
        earlier = self.pipeline.progress.last_events.get(self.crawl.id)
        if covered := await submit_seeds(self.pipeline, seeds, [self.crawl]):
            await wait_for_seeds(self.pipeline, self.crawl, covered[self.crawl.name], earlier)
        elif not self.pipeline.is_finished(self.crawl):
            await wait_until_finished(self.pipeline, self.crawl, await self.pipeline.offsets.ends("orders"), "orders")

    @property
    def had_nothing_to_do(self) -> bool:
        return self.admitted_before == self.pipeline.progress.summary(self.crawl.id).admitted


def open_crawl_services(target: ClusterTarget, job: CrawlJob) -> AbstractContextManager[Services]:
    count = 1 if job.workers is None else job.workers
    return open_services(target, "crawl", create=job.seeds.count > 0, port=job.port, workers=count)


@asynccontextmanager
async def start_crawl(services: Services, job: CrawlJob, say: Callable[[str], None]) -> AsyncIterator[CrawlRun]:
    async with services.pipeline(create=True) as (pipeline, tasks):
        await tasks.watch(pipeline.follow_tables(tasks))
        if job.refresh:
            await tasks.watch(require_refreshable(pipeline, job.name))
        stored = pipeline.crawls.named(job.name)
        if not job.seeds.count and (job.fresh or not pipeline.progress.summary(stored.id).admitted):
            raise UsageError(f"The crawl {job.name} has no seeds: give a URL or --seeds.")
        await tasks.watch(refuse_fixed_changes(pipeline, [] if job.fresh else [job.name], job.changes))
        _require_documents(pipeline, job)
        setup = WorkerSetup(services, pipeline, say)
        is_own = await tasks.watch(_resume_setup(services, pipeline, setup, job))
        if is_own:
            await tasks.watch(_require_code(services, pipeline, job))
        shared = None if services.target.broker else SharedWorkers(services, pipeline, setup, tasks)
        async with shared.joining(_command_of(services, setup, job, is_own)) if shared else nullcontext():
            crawl = await tasks.watch(_store_crawl(pipeline, job))
        if job.refresh:
            crawl = await tasks.watch(choose_pass(pipeline, crawl, job.refresh, say))
        if is_own:
            setup.keep(crawl)
        old_output = check_processors(services.given, pipeline, crawl, job.functions, is_own)
        workers = JobWorkers(services, setup, tasks, job.name, job.workers, job.processors is not None, say)
        await tasks.watch(workers.provide(shared, is_own))
        admitted = pipeline.progress.summary(crawl.id).admitted if pipeline.is_finished(crawl) else None
        yield CrawlRun(pipeline, tasks, crawl, job, admitted, old_output, workers.wanted_in_process)


async def _resume_setup(services: Services, pipeline: Pipeline, setup: WorkerSetup, job: CrawlJob) -> bool:
    """Resumes the crawl's setup, or checks that running workers have it. Returns whether to keep this command's."""
    stored, uses_theirs = pipeline.crawls.named(job.name), setup.lasting_others_run
    is_own = not uses_theirs or bool(job.workers)
    if job.fresh:
        return is_own
    only_reads = pipeline.is_finished(stored) and not (job.seeds.count or job.changes or job.workers or job.refresh)
    if only_reads and (setup.others_run or setup.lacks_functions(stored)):
        if services.workers:
            services.workers.stop()
        return False
    if uses_theirs:
        await setup.check_others(stored)
    if is_own:
        setup.resume(stored)
    return is_own


def _command_of(services: Services, setup: WorkerSetup, job: CrawlJob, is_own: bool) -> CrawlCommand:
    shares = is_own and not setup.lasting_others_run
    return CrawlCommand(job.name, describe_workers(services.given, setup.current, job.function_ids) if shares else None)


async def _store_crawl(pipeline: Pipeline, job: CrawlJob) -> Crawl:
    seeds = await seeds_so_far(pipeline) if job.fresh else None
    return await update_crawl(pipeline, job.name, lambda stored: _started(pipeline, job, stored, seeds))


def _started(pipeline: Pipeline, job: CrawlJob, stored: Crawl, seeds: ForgottenSeeds | None = None) -> Crawl:
    """Returns what the job makes of the stored crawl."""
    crawl, template = next_incarnation(stored, seeds) if job.fresh else stored, job.seeds.templates(job.name)
    return with_changes(from_template(pipeline, crawl, template.get(job.name)), job.changes, "running")


def _require_documents(pipeline: Pipeline, job: CrawlJob) -> None:
    if job.needs_documents and not _started(pipeline, job, pipeline.crawls.named(job.name)).settings.output.documents:
        remedy = "set output.documents=true" if job.refresh else "add --preset index, or set output.documents=true"
        raise UsageError(f"The crawl {job.name} would have no documents: {remedy}.")


async def _require_code(services: Services, pipeline: Pipeline, job: CrawlJob) -> None:
    """Raises UsageError if the workers that this command starts would lack a processor or a library for the crawl."""
    settings = _started(pipeline, job, pipeline.crawls.named(job.name)).settings
    if not (settings.use or settings.output.text_form != "none" or settings.render.enabled):
        return
    if job.processors:
        await require_libraries(settings, services.target.settings)
        require_processors(job.processors, settings.use)
    elif job.workers or (job.workers is None and not await has_lasting_workers(services)):
        await require_libraries(settings, services.target.settings)
        require_used_processors(services.target.settings.processors, settings.use)
