"""A worker process."""

import asyncio
import gc
import logging
import resource
from collections.abc import Collection
from contextlib import suppress

from crawlpipe.http_client.client import Client
from crawlpipe.model.worker_settings import WorkerSettings
from crawlpipe.processors.loading import load_processors
from crawlpipe.runtime.local.data_folder import claim_store
from crawlpipe.runtime.services import Services
from crawlpipe.topology import worker

MAX_OPEN_FILES = 65_536

log = logging.getLogger(__name__)


async def check_settings(settings: WorkerSettings) -> None:
    """Raises UsageError before the broker is touched."""
    load_processors(settings.processors)
    async with Client(settings.network, settings.credentials):
        pass


async def serve(found: Services, stages: Collection[str]) -> None:
    """Runs until it is cancelled, and then hands its partitions over."""
    _tune_process()
    found.stages = stages
    with claim_store(found.target.data) as folder:
        async with (
            found.pipeline(create=True) as (pipeline, crew),
            worker(pipeline, found.target.settings, stages, folder, crew) as feeds,
        ):
            found.open_up()
            log.info("Running %s on %s.", ", ".join(feed.stage for feed in feeds), found.address)
            with suppress(asyncio.CancelledError):
                await crew.watch(asyncio.Future())
            if task := asyncio.current_task():
                task.uncancel()
    raise asyncio.CancelledError


def _tune_process() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MAX_OPEN_FILES)), hard))
    gc.freeze()  # Modules never become garbage, and a page makes many short-lived objects and few cycles.
    gc.set_threshold(50_000, 20, 20)
