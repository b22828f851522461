"""`crawlpipe.crawl`"""

import asyncio
import logging
import weakref
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from contextlib import aclosing, suppress
from functools import partial
from typing import Any

from msgspec import structs

from crawlpipe.api.arguments import checked, processors_of, seeds_of
from crawlpipe.api.event_loop import one_kind_of_error, run
from crawlpipe.api.iteration import Relay, Results
from crawlpipe.api.results import Result
from crawlpipe.history.log.live_results import open_live_results
from crawlpipe.kafka.admin.group_members import live_workers
from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.model.seeds import Seed, check_crawl_name
from crawlpipe.processors.chains import Processor, Processors
from crawlpipe.runtime.control.run_crawl import CrawlJob, CrawlRun, crawl_services, start_crawl
from crawlpipe.runtime.control.submit import SeedSpool
from crawlpipe.runtime.local.data_folder import claim_store
from crawlpipe.runtime.services import Services, Target
from crawlpipe.runtime.worker import check_settings, running_agents
from crawlpipe.topology import STAGES

POLL_SECONDS = 0.1

log = logging.getLogger(__name__)


def crawling(
    target: Target,
    seeds: object,
    name: str | None,
    changes: Mapping[str, Any],
    functions: Processor | Iterable[Processor],
    fresh: bool,
) -> Results:
    """A function cannot go to another process with all that it refers to, so functions get a worker in this one."""
    name = None if name is None else checked("name", check_crawl_name, name)
    own = processors_of(target.settings.processors, functions) if functions else None
    spool = SeedSpool(_numbered(seeds_of(seeds)))
    job = CrawlJob(name or spool.name, spool, changes, fresh, workers=0 if own else None)
    weakref.finalize(job, spool.__exit__)
    if not (spool.count or name):
        raise UsageError("Give a seed, or the name of a crawl to go on with.")
    return Results(partial(_source, target, job, own))


def _numbered(seeds: Iterable[Seed]) -> Iterator[Seed]:
    """The ids that the command gives its arguments, so that either resumes what the other began."""
    for number, seed in enumerate(seeds, 1):
        yield structs.replace(seed, id=f"arg-{number}") if seed.id is None else seed


def _source(target: Target, job: CrawlJob, own: Processors | None, relay: Relay) -> None:
    with one_kind_of_error():
        run(relay, check_settings(target.settings))
        with crawl_services(target, job) as found:
            run(relay, _crawl(found, job, own, relay))


async def _crawl(found: Services, job: CrawlJob, own: Processors | None, relay: Relay) -> None:
    if own and not found.broker and await live_workers(found.cluster, STAGES):
        raise CrawlpipeError(
            "Other workers are running here, and cannot call this program's functions: "
            "name the processors in those workers' config, or use another data folder or prefix."
        )
    async with start_crawl(found, job, log.warning) as running:

        async def relay_pages() -> None:
            await running.tasks.watch(_relay_pages(running, relay))

        await (_beside_a_worker(found, own, relay_pages) if own else relay_pages())


async def _beside_a_worker(found: Services, own: Processors, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """A cancellation ends here, since only a worker that is left in the ordinary way finishes the work in hand."""
    with claim_store(found.target.data) as folder:
        async with (
            found.pipeline() as (pipeline, tasks),
            running_agents(pipeline, found.target.settings, STAGES, folder, tasks, own),
        ):
            with suppress(asyncio.CancelledError):
                await tasks.watch(work())
            if task := asyncio.current_task():
                task.uncancel()


async def _relay_pages(running: CrawlRun, relay: Relay) -> None:
    progress, crawl_id = running.pipeline.progress, running.crawl.id
    with open_live_results(running.pipeline, crawl_id) as pages:
        await pages.skip_if_new()
        completing, complete = running.tasks.spawn(running.complete()), False
        while not complete:
            complete, done = completing.done(), progress.summary(crawl_id).done
            async with aclosing(pages.new()) as batches:
                async for records in batches:
                    await relay.offer(Result.parse(record.value or b"") for record in records)
            while not completing.done() and progress.summary(crawl_id).done == done:
                await asyncio.wait([completing], timeout=POLL_SECONDS)
        completing.result()
