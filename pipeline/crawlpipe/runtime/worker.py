"""Runs the agents of some stages in this process."""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from crawlpipe.agents.context import WorkerContext
from crawlpipe.http_client.client import HttpClient
from crawlpipe.kafka.faust_app import App
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.stages import Stage
from crawlpipe.model.worker_settings import WorkerSettings
from crawlpipe.processors.chains import Processors
from crawlpipe.runtime.disk_guard import is_nearly_full
from crawlpipe.runtime.feature_stage import running_features
from crawlpipe.runtime.local.data_folder import claim_worker_folder
from crawlpipe.runtime.services import Services
from crawlpipe.runtime.tune_process import tune_process
from crawlpipe.runtime.user_processors import import_processors, running_processors
from crawlpipe.topology import STAGES

log = logging.getLogger(__name__)


async def check_settings(settings: WorkerSettings) -> None:
    """Raises UsageError if the processors or the HTTP client cannot be set up. Needs no broker."""
    await import_processors(settings)
    async with HttpClient(settings.network, settings.credentials):
        pass


async def run_worker(services: Services, stages: Collection[Stage]) -> None:
    """Runs the agents until it is cancelled, and then hands their partitions over."""
    tune_process()
    services.stages = [stage.name for stage in stages]
    async with local_worker(services, stages, create=True) as tasks:
        services.share_broker()
        log.info("Running %s on %s.", ", ".join(services.stages), services.address)
        await tasks.watch(asyncio.Future())
    raise asyncio.CancelledError


@asynccontextmanager
async def local_worker(
    services: Services, stages: Collection[Stage], processors: Processors | None = None, create: bool = False
) -> AsyncIterator[TaskGroup]:
    """Runs a worker in this process. It swallows a cancellation, since only a normal exit lets the worker drain."""
    with claim_worker_folder(services.target.data) as folder:
        async with (
            services.pipeline(create) as (pipeline, tasks),
            running_agents(pipeline, services.target.settings, stages, folder, tasks, processors),
        ):
            with suppress(asyncio.CancelledError):
                yield tasks
            if task := asyncio.current_task():
                task.uncancel()


@asynccontextmanager
async def running_agents(
    pipeline: Pipeline,
    settings: WorkerSettings,
    stages: Collection[Stage],
    folder: Path,
    tasks: TaskGroup,
    processors: Processors | None = None,
) -> AsyncIterator[None]:
    """Runs the agents of these stages. Any error comes out of `tasks`. `processors` replace those of the settings."""

    def broker_disk_is_full() -> bool:
        return pipeline.cluster.local and is_nearly_full(folder)

    async with (
        running_processors(settings, processors, tasks) as (chains, probation),
        HttpClient(settings.network, settings.credentials, folder, broker_disk_is_full) as client,
    ):
        app = App(pipeline.cluster, tasks, folder, [stage for stage in stages if not stage.feature])
        worker = WorkerContext(pipeline, settings, chains, client, tasks, folder, probation)
        for stage in app.stages:
            STAGES[stage](app, worker)
        await pipeline.follow_tables(tasks)
        async with running_features(stages, worker) as begin_handover, app.running():
            yield
            begin_handover()
