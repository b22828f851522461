"""The main job: start what is missing, submit the seeds, and wait for the end."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AbstractContextManager, asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from msgspec import structs

from crawlpipe.kafka.admin.group_members import live_workers
from crawlpipe.kafka.pipeline import Pipeline, is_finished
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.errors import UsageError
from crawlpipe.model.urls import hostname_of, origin_of
from crawlpipe.runtime.control.steer import forgotten, pause_others, store_crawl, with_changes
from crawlpipe.runtime.control.submit import SeedSpool, submit_seeds, with_crawl
from crawlpipe.runtime.control.wait import wait_until_finished
from crawlpipe.runtime.services import Services, Target, services
from crawlpipe.topology import STAGES


@dataclass(frozen=True)
class CrawlJob:
    name: str
    seeds: SeedSpool
    changes: Mapping[str, Any] = field(default_factory=dict)  # To the crawl's settings.
    fresh: bool = False
    workers: int | None = None  # None starts one, unless workers are running.


@dataclass(frozen=True)
class CrawlRun:
    """A job under way. Whatever is awaited should go through `crew.watch`."""

    pipeline: Pipeline
    tasks: TaskGroup
    crawl: Crawl
    job: CrawlJob
    finished_at: int | None  # The orders that it had admitted, if it had finished before this run.

    async def complete(self) -> None:
        covered = await submit_seeds(self.pipeline, with_crawl(self.crawl.name, self.job.seeds))
        if covered or not is_finished(self.pipeline, self.crawl):
            ends = covered.get(self.crawl.name) or await self.pipeline.offsets.ends("orders")
            await wait_until_finished(self.pipeline, self.crawl, ends, "seeds" if covered else "orders")

    @property
    def had_nothing_to_do(self) -> bool:
        return self.finished_at == self.pipeline.progress.summary(self.crawl.id).admitted


def allow_seed_hosts(target: Target, urls: Iterable[str]) -> Target:
    """A URL that the user typed opens its hostname and port, for the workers that this job starts."""
    network = target.settings.network
    wider = structs.replace(network, allow=(*network.allow, *map(_endpoint, urls)))
    return replace(target, settings=structs.replace(target.settings, network=wider))


def crawl_services(target: Target, job: CrawlJob) -> AbstractContextManager[Services]:
    count = 1 if job.workers is None else job.workers
    return services(target, "crawl", create=job.seeds.count > 0, while_booting=lambda found: found.start_workers(count))


@asynccontextmanager
async def start_crawl(found: Services, job: CrawlJob, say: Callable[[str], None]) -> AsyncIterator[CrawlRun]:
    async with found.pipeline(create=True) as (pipeline, tasks):
        await tasks.watch(pipeline.crawls.start_following(tasks))
        await tasks.watch(pipeline.progress.start_following(tasks))
        stored = pipeline.crawls.named(job.name)
        if not job.seeds.count and (job.fresh or not pipeline.progress.summary(stored.id).admitted):
            raise UsageError(f"The crawl {job.name} has no seeds: give a URL or --seeds.")
        crawl = with_changes(forgotten(stored) if job.fresh else stored, job.changes, "running")
        crawl = await tasks.watch(store_crawl(pipeline, crawl))
        await tasks.watch(_make_way(found, pipeline, job, say))
        finished = pipeline.progress.summary(crawl.id).admitted if is_finished(pipeline, crawl) else None
        yield CrawlRun(pipeline, tasks, crawl, job, finished)


async def _make_way(found: Services, pipeline: Pipeline, job: CrawlJob, say: Callable[[str], None]) -> None:
    if found.broker:
        for name in await pause_others(pipeline, job.name):
            say(f"Paused the unfinished crawl {name}. `crawlpipe crawl --name {name}` goes on with it.")
        found.open_up()
    elif job.workers is not None:
        found.start_workers(job.workers)
    elif found.target.broker and not await live_workers(pipeline.cluster, STAGES):
        found.start_workers(1)
    elif found.target.settings.processors or found.target.settings.credentials:
        say("Workers are already running, and keep their own processors and credentials.")


def _endpoint(url: str) -> str:
    hostname = hostname_of(url)
    port = origin_of(url).partition(f"//{hostname}:")[2]
    return f"{hostname}:{port or (443 if url.startswith('https:') else 80)}"
