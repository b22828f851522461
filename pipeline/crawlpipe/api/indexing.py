"""`crawlpipe.documents` and `crawlpipe.refresh`"""

import logging
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from crawlpipe.api.arguments import parse_argument
from crawlpipe.api.crawl import prepare_job, run_job
from crawlpipe.api.document import Document
from crawlpipe.api.event_loop import as_crawlpipe_error, run_event_loop
from crawlpipe.api.iteration import BackgroundRun, Documents
from crawlpipe.history.export.document_views import require_documents
from crawlpipe.history.log.changes_start import changes_start
from crawlpipe.history.log.documents import DocumentRow, read_changes, read_documents
from crawlpipe.history.log.reader import LogReader
from crawlpipe.model.display_text import plural
from crawlpipe.model.seeds import check_crawl_name
from crawlpipe.runtime.control.refresh import Refresh, mark_reported, start_of_changes
from crawlpipe.runtime.control.run_crawl import CrawlRun
from crawlpipe.runtime.services import Services, open_services
from crawlpipe.runtime.target import ClusterTarget

log = logging.getLogger(__name__)


def prepare_refresh(
    target: ClusterTarget, changes: Mapping[str, Any], name: str, functions: Any, allow_removals: bool
) -> Documents:
    """Checks the arguments, and returns changes that run the pass when they are iterated."""
    target, job = prepare_job(target, changes, (), parse_argument("name", check_crawl_name, name), functions)
    job = replace(job, needs_documents=True, refresh=Refresh(allow_removals, reports_changes=True))
    return Documents(partial(run_job, target, job, _deliver_changes))


async def _deliver_changes(running: CrawlRun, background: BackgroundRun) -> None:
    pipeline, crawl, reader = running.pipeline, running.crawl, LogReader(running.pipeline)
    await running.submit_and_wait()
    if (counts := pipeline.progress.documents.get(crawl.name)) and counts.withheld:
        log.warning("%s seem gone, and are kept until allow_removals=True.", plural(counts.withheld, "document"))
    starts = await changes_start(reader, await start_of_changes(pipeline, crawl))
    await _deliver(read_changes(reader, crawl.name, starts), background)
    await mark_reported(pipeline, crawl)


def prepare_documents(target: ClusterTarget, name: str) -> Documents:
    name = parse_argument("name", check_crawl_name, name)

    def source(background: BackgroundRun) -> None:
        with as_crawlpipe_error(), open_services(target, "export") as services:
            run_event_loop(background, _deliver_documents(services, name, background))

    return Documents(source)


async def _deliver_documents(services: Services, name: str, background: BackgroundRun) -> None:
    async with services.pipeline() as (pipeline, tasks):
        await tasks.watch(pipeline.refresh_tables())
        await tasks.watch(require_documents(reader := LogReader(pipeline), pipeline.crawls.named(name)))
        await tasks.watch(_deliver(read_documents(reader, name), background))


async def _deliver(batches: AsyncIterator[list[DocumentRow]], background: BackgroundRun) -> None:
    async for rows in batches:
        await background.deliver(map(Document._of, rows))
