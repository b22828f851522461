"""`crawlpipe list`"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from crawlpipe.cli import options
from crawlpipe.cli.context import CommandContext, run_command
from crawlpipe.cli.output import print_report
from crawlpipe.model.messages import rfc3339
from crawlpipe.monitoring.crawl_list import CrawlBrief, brief_of

_HEADINGS = ("NAME", "STATE", "PAGES", "FAILURES", "STARTED", "ENDED")


@dataclass(frozen=True)
class _Row:
    name: str
    state: str
    pages: int
    failures: int
    started_at: str | None
    ended_at: str | None


@options.command(example="list", name="list")
@options.json_option
def list_(common: options.Common, as_json: bool) -> None:
    """Show one line for each crawl: its state, pages, failures, start and end."""
    rows = run_command(common.target, "status", _read_rows)
    print_report({"crawls": rows}, _lines(rows) if rows else ["There are no crawls."], as_json)


async def _read_rows(context: CommandContext) -> list[_Row]:
    pipeline = context.pipeline
    await pipeline.refresh_tables()
    return [_row(brief_of(pipeline, crawl)) for crawl in sorted(pipeline.known_crawls(), key=lambda crawl: crawl.name)]


def _row(brief: CrawlBrief) -> _Row:
    started, ended = (rfc3339(at) if at else None for at in (brief.started_at, brief.ended_at))
    return _Row(brief.crawl.name, brief.state, brief.done, brief.failed, started, ended)


def _lines(rows: Sequence[_Row]) -> Iterator[str]:
    table = [_HEADINGS, *map(_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        yield "  ".join(map("{:{}{}}".format, cells, "<<>><<", widths)).rstrip()


def _cells(row: _Row) -> tuple[str, ...]:
    times = (f"{at[:19]}Z" if at else "-" for at in (row.started_at, row.ended_at))
    return row.name, row.state, f"{row.pages:,}", f"{row.failures:,}", *times
