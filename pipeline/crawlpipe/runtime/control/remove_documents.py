"""Has the documents of forgotten crawls removed, by running workers or else in this process."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager

from crawlpipe.agents.context import WorkerContext
from crawlpipe.http_client.client import HttpClient
from crawlpipe.kafka.admin.group_members import live_workers
from crawlpipe.kafka.admin.offsets import MAX_POLL_SECONDS, has_reached
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.document_updates import RemoveDocuments, update_message
from crawlpipe.processors.chains import Processors
from crawlpipe.runtime.local.data_folder import claim_worker_folder
from crawlpipe.runtime.services import Services
from crawlpipe.topology import DOCUMENTS, STAGES


async def remove_documents(services: Services, pipeline: Pipeline, forgotten: Iterable[Crawl]) -> None:
    """Returns once the tombstones are written. The feature's topics must be usable."""
    requests = [update_message(RemoveDocuments(crawl.name, crawl.incarnation)) for crawl in forgotten]
    ends = {place.partition: place.offset + 1 for place in sorted(await pipeline.producer.publish(requests))}
    async with TaskGroup() as tasks, AsyncExitStack() as stack:
        runs_here = False
        while not has_reached(await tasks.watch(pipeline.offsets.committed(DOCUMENTS)), ends):
            if not runs_here and (services.broker_is_private or not await live_workers(pipeline.cluster, [DOCUMENTS])):
                await stack.enter_async_context(_running_agent(services, pipeline, tasks))
                runs_here = True
            await asyncio.sleep(MAX_POLL_SECONDS)


@asynccontextmanager
async def _running_agent(services: Services, pipeline: Pipeline, tasks: TaskGroup) -> AsyncIterator[None]:
    """Runs the documents agent alone, and so makes no request. A worker would wait until a crawl asks for it."""
    from crawlpipe.kafka.faust_app import App  # Slow to import.

    settings = services.target.settings
    with claim_worker_folder(services.target.data) as folder:
        async with HttpClient(settings.network, {}) as unused_client:
            app = App(pipeline.cluster, tasks, folder, [DOCUMENTS])
            STAGES[DOCUMENTS](app, WorkerContext(pipeline, settings, Processors(), unused_client, tasks, folder))
            async with app.running():
                yield
