"""Writes a view of a crawl as JSON Lines or CSV, or its responses as WARC."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from crawlpipe.history.export.csv_rows import MARK, csv_lines
from crawlpipe.history.export.destinations import writing
from crawlpipe.history.export.final_urls import open_endings
from crawlpipe.history.export.plan import VIEWS, ExportPlan
from crawlpipe.history.export.views import MAX_META_COLUMNS, SEEDS_SCHEMA, Row, SeedRows, link_rows
from crawlpipe.history.export.warc import Archive
from crawlpipe.history.export.warc_selection import archive_crawl
from crawlpipe.history.log.final_results import chosen_pages, results_of
from crawlpipe.history.log.frontier_entries import open_entries
from crawlpipe.history.log.reader import LogReader, scratch
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.display_text import escape_controls
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.messages import Record

ROWS_PER_WRITE = 500

# What fits in a spreadsheet's cells.
PAGE_COLUMNS = (
    *("url", "group", "reason", "status", "title", "content_type", "location", "depth", "via"),
    *("seed", "seed_id", "fetched_at", "detail", "data"),
)


async def export_crawl(reading: LogReader, crawl: Crawl, plan: ExportPlan) -> Counter[str | None]:
    """Returns the number of rows in each group. The responses of a WARC file count under None."""
    with writing(plan.out) as file:
        if plan.format.startswith("warc"):
            return Counter({None: await _write_archive(reading, crawl, plan, file)})
        table = _Table(file, plan)
        await {"pages": _write_pages, "seeds": _write_seeds, "links": _write_links}[plan.view](reading, crawl, table)
        table.write_rows([])
        return table.counts


class _Table:
    """Rows on their way to a file. A CSV header goes out with the first, so a failure before that writes nothing."""

    def __init__(self, file: BinaryIO, plan: ExportPlan) -> None:
        self._file, self.plan = file, plan
        self.columns: Sequence[str] = plan.fields or (PAGE_COLUMNS if plan.view == "pages" else VIEWS[plan.view])
        self.counts: Counter[str | None] = Counter()
        self._headed, self._terminal = False, file.isatty()

    def write_results(self, records: Sequence[Record]) -> None:
        if self.plan.format == "jsonl" and not self.plan.fields:
            self.counts.update(record.topic for record in records)
            self._write_lines(record.value or b"" for record in records)
        else:
            self.write_rows([msgspec.json.decode(record.value or b"") for record in records])

    def write_rows(self, rows: Sequence[Row]) -> None:
        self.counts.update(row["group"] for row in rows)
        if self.plan.format == "csv":
            header = b"" if self._headed else MARK + csv_lines([self.columns])
            self._headed = True
            self._file.write(header + csv_lines([_field(row, name) for name in self.columns] for row in rows))
        else:
            self._write_lines(msgspec.json.encode({name: _field(row, name) for name in self.columns}) for row in rows)

    async def write_all(self, rows: Iterable[Row]) -> None:
        remaining = iter(rows)
        while batch := list(islice(remaining, ROWS_PER_WRITE)):
            self.write_rows(batch)
            await asyncio.sleep(0)  # So that Ctrl-C is heard.

    def _write_lines(self, lines: Iterable[bytes]) -> None:
        if self._terminal:
            lines = (escape_controls(line.decode(errors="replace")).encode() for line in lines)
        self._file.writelines(part for line in lines for part in (line, b"\n"))


def _field(row: Row, name: str) -> Any:
    outer, _, inner = name.partition(".")
    value = row.get(outer)
    return value if not inner else value.get(inner) if isinstance(value, dict) else None


async def _write_pages(reading: LogReader, crawl: Crawl, table: _Table) -> None:
    with open_entries(reading, crawl) as entries:
        wanted = table.plan.wanted
        batches: AsyncGenerator[list[Record]] = chosen_pages(reading, crawl, wanted)
        if table.plan.latest:
            await entries.load()
            chosen = (each for each in entries.all_latest() if wanted.takes_ending(each.final_verdict, each.order.host))
            batches = results_of(
                reading, (each.final_verdict for each in chosen if each.final_verdict and each.final_verdict.label)
            )
        async with aclosing(batches):
            async for records in batches:
                table.write_results(records)


async def _write_seeds(reading: LogReader, crawl: Crawl, table: _Table) -> None:
    """In CSV, the columns of a seeds file come back as columns."""
    with scratch(SEEDS_SCHEMA) as database:
        rows = SeedRows(database)
        async with open_endings(reading, crawl) as endings:
            await rows.load(reading, crawl, endings, table.plan.wanted)
        if table.plan.format == "csv" and not table.plan.fields and 0 < len(rows.meta_keys) <= MAX_META_COLUMNS:
            table.columns = [
                *(name for name in table.columns if name != "meta"),
                *(f"meta.{key}" for key in rows.meta_keys),
            ]
        await table.write_all(rows)


async def _write_links(reading: LogReader, crawl: Crawl, table: _Table) -> None:
    async with open_endings(reading, crawl) as endings:
        await table.write_all(link_rows(endings, table.plan.wanted))


async def _write_archive(reading: LogReader, crawl: Crawl, plan: ExportPlan, file: BinaryIO) -> int:
    if crawl.judged_only and crawl.replay_of:
        source = crawl.replay_of[0].partition(" ")[0]
        raise CrawlpipeError(f"{crawl.name} is a replay, with no responses of its own: export {source} as WARC.")
    archive = Archive(file, escape_controls(Path(plan.out).name), crawl, compressed=plan.format == "warc.gz")
    await archive_crawl(reading, crawl, plan.wanted, archive)
    return archive.responses
