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
    briefs = run_command(common.target, "status", _read_briefs)
    print_report(
        {"crawls": list(map(_row, briefs))}, table_lines(briefs) if briefs else ["There are no crawls."], as_json
    )


async def _read_briefs(context: CommandContext) -> list[CrawlBrief]:
    pipeline = context.pipeline
    await pipeline.refresh_tables()
    return [brief_of(pipeline, crawl) for crawl in sorted(pipeline.known_crawls(), key=lambda crawl: crawl.name)]


def _row(brief: CrawlBrief) -> _Row:
    started, ended = (rfc3339(at) if at else None for at in (brief.started_at, brief.ended_at))
    return _Row(brief.crawl.name, brief.state, brief.done, brief.failed, started, ended)


def table_lines(briefs: Sequence[CrawlBrief]) -> Iterator[str]:
    table = [_HEADINGS, *map(_cells, briefs)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        yield "  ".join(map("{:{}{}}".format, cells, "<<>><<", widths)).rstrip()


def _cells(brief: CrawlBrief) -> tuple[str, ...]:
    row = _row(brief)
    state = "no pages yet" if row.state == "running" and not brief.has_begun else row.state
    times = (f"{at[:19]}Z" if at else "-" for at in (row.started_at, row.ended_at))
    return row.name, state, f"{row.pages:,}", f"{row.failures:,}", *times
