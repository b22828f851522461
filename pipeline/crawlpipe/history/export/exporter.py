"""Runs an export: reads a view's rows, or the responses, and passes them to the format's writer."""

import logging
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from crawlpipe.history.export.destinations import open_destination
from crawlpipe.history.export.document_views import write_documents
from crawlpipe.history.export.final_urls import open_final_urls
from crawlpipe.history.export.formats import FORMATS, RowFormat
from crawlpipe.history.export.plan import DOCUMENT_VIEWS, ExportPlan
from crawlpipe.history.export.records import open_record_rows
from crawlpipe.history.export.row_output import RowOutput
from crawlpipe.history.export.views import MAX_META_COLUMNS, SEEDS_SCHEMA, SeedRows, link_rows
from crawlpipe.history.export.warc_selection import archive_crawl
from crawlpipe.history.log.final_results import RESULTS_SCHEMA, FinalResults
from crawlpipe.history.log.frontier_entries import open_frontier_entries
from crawlpipe.history.log.page_verdicts import VERDICTS_SCHEMA, PageVerdicts
from crawlpipe.history.log.reader import LogReader
from crawlpipe.history.log.temp_database import temp_database
from crawlpipe.model.crawls import Crawl, crawl_name_of
from crawlpipe.model.display_text import escape_controls
from crawlpipe.model.errors import CrawlpipeError

log = logging.getLogger(__name__)


async def export_crawl(
    reader: LogReader, crawl: Crawl, plan: ExportPlan, warn: Callable[[str], None] = log.warning
) -> Counter[str | None]:
    """Writes the export, and counts its rows by group, or by change. An archive's responses count under None."""
    format = FORMATS[plan.format]
    with open_destination(plan.out) as file:
        if isinstance(format, RowFormat):
            async with format.writer(file) as writer:
                output = RowOutput(file, writer, format, plan)
                await _VIEW_WRITERS[plan.view](reader, crawl, plan, output)
                output.write_rows([])  # An export without rows still has its header.
            for warning in output.warnings():
                warn(warning)
            return output.counts
        if crawl.is_fetched_replay and crawl.replay_of:
            source = crawl_name_of(crawl.replay_of[0])
            raise CrawlpipeError(f"{crawl.name} is a replay, with no responses of its own: export {source} as WARC.")
        with format.writer(file, escape_controls(Path(plan.out).name), crawl) as archive:
            await archive_crawl(reader, crawl, plan.wanted, archive)
        return Counter({None: archive.responses})


async def _write_pages(reader: LogReader, crawl: Crawl, plan: ExportPlan, output: RowOutput) -> None:
    """Writes the matching results. The frontier knows each group, reason and host, so filtering parses none."""
    with temp_database(RESULTS_SCHEMA + VERDICTS_SCHEMA) as database, open_frontier_entries(reader, crawl) as entries:
        results = FinalResults(database)
        if plan.latest:
            await entries.load()
            last = ((entry.final_verdict, entry.order.host) for entry in entries.latest_visits())
            results.add(each for each, host in last if each and each.label and plan.wanted.matches_verdict(each, host))
        else:
            verdicts = PageVerdicts(database, crawl, plan.wanted)
            await verdicts.load(reader)
            results.add(verdicts.take())
        await results.read(reader, output.write_results)


async def _write_seeds(reader: LogReader, crawl: Crawl, plan: ExportPlan, output: RowOutput) -> None:
    with temp_database(SEEDS_SCHEMA) as database:
        rows = SeedRows(database, plan.wanted)
        async with open_final_urls(reader, crawl) as final_urls:
            await rows.load(reader, crawl, final_urls)
        if output.flat and 0 < len(rows.meta_keys) <= MAX_META_COLUMNS:  # A seeds file's columns come back as columns.
            meta_columns = [f"meta.{key}" for key in rows.meta_keys]
            output.columns = [name for name in output.columns if name != "meta"] + meta_columns
        await output.write_in_batches(rows)


async def _write_links(reader: LogReader, crawl: Crawl, plan: ExportPlan, output: RowOutput) -> None:
    async with open_final_urls(reader, crawl) as final_urls:
        await output.write_in_batches(link_rows(final_urls, plan.wanted))


async def _write_records(reader: LogReader, crawl: Crawl, plan: ExportPlan, output: RowOutput) -> None:
    with open_record_rows(crawl, plan.wanted) as rows:
        await rows.load(reader)
        await output.write_records(rows)


_VIEW_WRITERS = {
    "pages": _write_pages,
    "seeds": _write_seeds,
    "links": _write_links,
    "records": _write_records,
    **dict.fromkeys(DOCUMENT_VIEWS, write_documents),
}
