"""`crawlpipe.crawl`"""

import asyncio
import logging
import os
from collections.abc import Callable, Coroutine, Mapping
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Any

from crawlpipe.api.arguments import list_functions, parse_argument, parse_processors, parse_seeds
from crawlpipe.api.event_loop import as_crawlpipe_error, run_event_loop
from crawlpipe.api.iteration import BackgroundRun, Results
from crawlpipe.api.results import Result
from crawlpipe.history.log.live_results import open_live_results
from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.model.seeds import check_crawl_name
from crawlpipe.runtime.control.run_crawl import CrawlJob, CrawlRun, open_crawl_services, start_crawl
from crawlpipe.runtime.control.shared_workers import has_lasting_workers
from crawlpipe.runtime.control.submit import SeedSpool, with_argument_ids
from crawlpipe.runtime.local.processor_code import code_of_function
from crawlpipe.runtime.services import Services
from crawlpipe.runtime.target import ClusterTarget
from crawlpipe.runtime.worker import check_settings, local_worker
from crawlpipe.topology import STAGES

POLL_SECONDS = 0.1

# Runs a started crawl, and passes on what it gives.
Deliver = Callable[[CrawlRun, BackgroundRun], Coroutine[Any, Any, None]]

log = logging.getLogger(__name__)


def prepare_crawl(
    target: ClusterTarget, changes: Mapping[str, Any], seeds: object, name: str | None, functions: Any, fresh: bool
) -> Results:
    """Checks the arguments, and returns results that run the crawl when they are iterated."""
    target, job = prepare_job(target, changes, seeds, name, functions)
    return Results(partial(run_job, target, replace(job, fresh=fresh), _deliver_pages))


def prepare_job(
    target: ClusterTarget, changes: Mapping[str, Any], seeds: object, name: str | None, functions: Any
) -> tuple[ClusterTarget, CrawlJob]:
    name = None if name is None else parse_argument("name", check_crawl_name, name)
    functions = list_functions(functions) if functions else []
    processors = parse_processors(target.settings.processors, functions) if functions else None
    code = [code_of_function(each) for each in functions]
    target = replace(target, functions=tuple(each.name for each in code))
    spool = SeedSpool(with_argument_ids(parse_seeds(seeds)))
    # A function cannot be sent to another process with all that it refers to, so functions get a worker in this one.
    workers = 0 if processors else None
    job = CrawlJob(name or spool.name, spool, changes, workers=workers, functions=code, processors=processors)
    job = replace(job, function_ids=[_identity(each) for each in functions])
    if not (spool.count or name):
        raise UsageError("Give a seed, or the name of a crawl to go on with.")
    return target, job


def _identity(function: Any) -> str:
    """Names the very object, since two of one name may use other variables. A bound method is new each time."""
    return f"{os.getpid()} {id(getattr(function, '__self__', None))} {id(getattr(function, '__func__', function))}"


def run_job(target: ClusterTarget, job: CrawlJob, deliver: Deliver, background: BackgroundRun) -> None:
    with as_crawlpipe_error():
        run_event_loop(background, check_settings(target.settings))
        with open_crawl_services(target, job) as services:
            run_event_loop(background, _crawl(services, job, deliver, background))


async def _crawl(services: Services, job: CrawlJob, deliver: Deliver, background: BackgroundRun) -> None:
    if (processors := job.processors) and await has_lasting_workers(services):
        raise CrawlpipeError(
            "Other workers are running here, and cannot call this program's functions: "
            "name the processors in those workers' config, or use another data folder or prefix."
        )
    async with start_crawl(services, job, log.warning) as running:
        if running.old_output:
            log.warning("\n".join([*running.old_output.lines(), "Or pass fresh=True, which fetches them again."]))
        delivering = running.tasks.spawn(deliver(running, background))
        ends = [delivering, running.tasks.spawn(running.worker_wanted.wait())]
        await running.tasks.watch(asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED))
        if not delivering.done():
            services.fit_to_disk(1)
            async with local_worker(services, STAGES, processors) as tasks:
                await tasks.watch(running.tasks.watch(delivering))


async def _deliver_pages(running: CrawlRun, background: BackgroundRun) -> None:
    progress, crawl_id = running.pipeline.progress, running.crawl.id
    with open_live_results(running.pipeline, crawl_id) as pages:
        await pages.skip_if_new()
        completing, complete = running.tasks.spawn(running.submit_and_wait()), False
        while not complete:
            complete, done = completing.done(), progress.summary(crawl_id).done
            async with aclosing(pages.read_new()) as batches:
                async for records in batches:
                    await background.deliver(Result.parse(record.value or b"") for record in records)
            while not completing.done() and progress.summary(crawl_id).done == done:
                await asyncio.wait([completing], timeout=POLL_SECONDS)
        completing.result()
