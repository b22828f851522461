"""Runs one crawl: stores its settings, starts workers if need be, submits the seeds, and waits for the end."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

from msgspec import structs

from crawlpipe.kafka.admin.group_members import live_workers
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.crawls import Crawl, ForgottenSeeds
from crawlpipe.model.errors import UsageError
from crawlpipe.model.urls import hostname_of, origin_of
from crawlpipe.processors.selection import Processors, require_processors
from crawlpipe.runtime.control.forget import seeds_so_far
from crawlpipe.runtime.control.libraries import require_libraries
from crawlpipe.runtime.control.old_output import OldOutput, check_processors
from crawlpipe.runtime.control.refresh import Refresh, choose_pass, require_refreshable
from crawlpipe.runtime.control.setup_checks import require_used_processors
from crawlpipe.runtime.control.submit import SeedSpool, submit_seeds, wait_for_seeds
from crawlpipe.runtime.control.update_crawl import (
    from_template,
    next_incarnation,
    refuse_fixed_changes,
    update_crawl,
    with_changes,
)
from crawlpipe.runtime.control.wait import wait_until_finished
from crawlpipe.runtime.control.worker_setup import WorkerSetup
from crawlpipe.runtime.local.processor_code import ProcessorCode
from crawlpipe.runtime.services import Services, open_services
from crawlpipe.runtime.target import ClusterTarget
from crawlpipe.topology import CORE_STAGES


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


@dataclass(frozen=True)
class CrawlRun:
    """A started crawl. Await its work through `tasks.watch`, which raises if the broker or the workers fail."""

    pipeline: Pipeline
    tasks: TaskGroup
    crawl: Crawl
    job: CrawlJob
    admitted_before: int | None  # Its count of orders, if it had finished before this run.
    old_output: OldOutput | None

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


def allow_seed_hosts(target: ClusterTarget, urls: Iterable[str]) -> ClusterTarget:
    """Adds the hostname and port of each URL that the user typed to `network.allow`, for this command's workers."""
    endpoints = tuple(dict.fromkeys(map(_endpoint, urls)))
    return replace(target, seed_hosts=endpoints).allowing(endpoints)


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
        target = services.target  # As given: resuming a setup changes it.
        crawl, is_own = await tasks.watch(_store_with_setup(services, pipeline, tasks, job, say))
        old_output = check_processors(target, pipeline, crawl, job.functions, is_own)
        await tasks.watch(_provide_workers(services, pipeline, job, say))
        admitted = pipeline.progress.summary(crawl.id).admitted if pipeline.is_finished(crawl) else None
        yield CrawlRun(pipeline, tasks, crawl, job, admitted, old_output)


async def _store_with_setup(
    services: Services, pipeline: Pipeline, tasks: TaskGroup, job: CrawlJob, say: Callable[[str], None]
) -> tuple[Crawl, bool]:
    """Stores the crawl and its setup, and pauses the crawls that this command's workers must leave alone.

    Returns the crawl, and whether the setup is this command's.
    """
    setup = WorkerSetup(services, pipeline, say)
    is_own = await _resume_setup(services, pipeline, setup, job)
    if is_own:
        await _require_code(services, pipeline, job)
    crawl = await _store_crawl(pipeline, job)
    if job.refresh:
        crawl = await choose_pass(pipeline, crawl, job.refresh, say)
    runs_workers = bool(job.workers or services.target.functions or (services.broker and job.workers is None))
    if services.broker or runs_workers:
        await setup.pause_all_but(job.name)
    if is_own:
        setup.keep(crawl)
        if runs_workers:
            setup.announce(tasks)
    return crawl, is_own


async def _resume_setup(services: Services, pipeline: Pipeline, setup: WorkerSetup, job: CrawlJob) -> bool:
    """Resumes the crawl's setup, or checks that running workers have it. Returns whether to keep this command's."""
    stored, is_own = pipeline.crawls.named(job.name), not setup.others_run or bool(job.workers)
    if job.fresh:
        return is_own
    only_reads = pipeline.is_finished(stored) and not (job.seeds.count or job.changes or job.workers or job.refresh)
    if only_reads and (setup.others_run or setup.lacks_functions(stored)):
        if services.workers:
            services.workers.stop()
        return False
    await setup.check_others(stored)
    if is_own:
        setup.resume(stored)
    return is_own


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
    elif job.workers or (job.workers is None and await _needs_worker(services, pipeline)):
        await require_libraries(settings, services.target.settings)
        require_used_processors(services.target.settings.processors, settings.use)


async def _needs_worker(services: Services, pipeline: Pipeline) -> bool:
    return bool(services.broker or (services.target.broker and not await live_workers(pipeline.cluster, CORE_STAGES)))


async def _provide_workers(services: Services, pipeline: Pipeline, job: CrawlJob, say: Callable[[str], None]) -> None:
    """Starts workers if need be. On its own broker they have started already."""
    if services.broker:
        services.share_broker()
    elif job.workers is not None:
        services.start_workers(job.workers)
    elif await _needs_worker(services, pipeline):
        services.start_workers(1)
    elif services.target.settings.processors or services.target.settings.credentials:
        say("Workers are already running, and keep their own processors and credentials.")


def _endpoint(url: str) -> str:
    hostname = hostname_of(url)
    port = origin_of(url).partition(f"//{hostname}:")[2]
    return f"{hostname}:{port or (443 if url.startswith('https:') else 80)}"
