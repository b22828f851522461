"""The `documents` and `changes` views. They go by a crawl's name, and so outlive its incarnations."""

from crawlpipe.history.export.plan import ExportPlan
from crawlpipe.history.export.row_output import RowOutput
from crawlpipe.history.log.changes_start import changes_start
from crawlpipe.history.log.documents import has_written_documents, read_changes, read_documents
from crawlpipe.history.log.positions import format_offsets
from crawlpipe.history.log.reader import LogReader
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.urls import host_of


async def write_documents(reader: LogReader, crawl: Crawl, plan: ExportPlan, output: RowOutput) -> None:
    await require_documents(reader, crawl)
    starts = await changes_start(reader, plan.since) if plan.since else None
    ends = await reader.pipeline.offsets.high_watermarks("documents")
    batches = (
        read_documents(reader, crawl.name, ends) if starts is None else read_changes(reader, crawl.name, starts, ends)
    )
    async for rows in batches:
        output.write_documents([row for row in rows if plan.wanted.matches(None, None, host_of(row["url"]))])
    output.notes.append(f"For the changes after this export: --view changes --from {format_offsets(ends)}")


async def require_documents(reader: LogReader, crawl: Crawl) -> None:
    if not await has_documents(reader, crawl):
        raise CrawlpipeError(
            f"The crawl {crawl.name} has no documents: they need output.documents, as `crawl --preset index` sets it."
        )


async def has_documents(reader: LogReader, crawl: Crawl) -> bool:
    """Whether the crawl asks for documents, or one of its name has left any, or their removals."""
    pipeline = reader.pipeline
    if not await pipeline.has_topics("documents"):
        return False
    is_known = crawl.settings.output.documents or crawl.name in pipeline.progress.documents
    return is_known or await has_written_documents(reader, crawl.name)
