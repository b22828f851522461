"""`crawlpipe export`"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import click
from click.decorators import FC

from crawlpipe.cli import options
from crawlpipe.cli.context import CommandContext, run_command
from crawlpipe.cli.progress import reader_with_progress
from crawlpipe.history.export.destinations import is_stdout
from crawlpipe.history.export.document_views import has_documents
from crawlpipe.history.export.exporter import export_crawl
from crawlpipe.history.export.formats import ENDINGS_TEXT
from crawlpipe.history.export.plan import DOCUMENT_VIEWS, VIEWS, ExportPlan, plan_export
from crawlpipe.history.log.filters import ResultFilter, require_final_groups
from crawlpipe.history.log.positions import LogPosition
from crawlpipe.history.log.reader import LogReader
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.display_text import plural
from crawlpipe.model.errors import UsageError
from crawlpipe.model.groups import Group
from crawlpipe.runtime.control.update_crawl import existing_crawl
from crawlpipe.runtime.logs import tell_user
from crawlpipe.runtime.shutdown import CHECK_FAILED

raw_cells_option = click.option("--raw-cells", is_flag=True, help="Write CSV with no guard against formulas.")


def view_option(views: Iterable[str]) -> Callable[[FC], FC]:
    return click.option("--view", type=click.Choice(list(views)), help="The rows to export. Default: pages.")


@options.command(example="export news --view links --group failure --out broken.csv")
@click.argument("name", type=options.NAME)
@click.option("--out", default="-", metavar="FILE", help=f"{ENDINGS_TEXT}. Default: standard output.")
@view_option(VIEWS)
@click.option("--from", "since", type=options.POSITION, help="Where --view changes begins: start, a time or offsets.")
@raw_cells_option
@options.filter_options
@click.option("--fields", metavar="A,B", help="Only these fields or keys. data.KEY and meta.KEY select nested ones.")
@click.option("--latest", is_flag=True, help="Only the latest visit to each URL.")
@click.option("--fail-on", type=options.GROUP, multiple=True, help="Exit 3 if a row is in this group. Repeatable.")
@options.partial_option
def export(
    common: options.Common,
    name: str,
    out: str,
    view: str | None,
    since: LogPosition | None,
    raw_cells: bool,
    groups: Sequence[Group],
    reasons: Sequence[str],
    hosts: Sequence[str],
    fields: str | None,
    latest: bool,
    fail_on: Sequence[Group],
    partial: bool,
) -> int:
    """Write a view of a crawl as JSON Lines, CSV or Parquet, or its responses as WARC."""
    plan = plan_export(out, view or "pages", fields, ResultFilter(groups, reasons, hosts), latest, raw_cells, since)
    require_final_groups(fail_on)
    if fail_on and plan.is_archive:
        raise UsageError("--fail-on looks at rows, and a WARC file has none.")
    if fail_on and plan.view in ("records", *DOCUMENT_VIEWS):
        raise UsageError(f"--fail-on looks at each row's group, and {plan.view} come only from successful pages.")

    async def write(context: CommandContext) -> Counter[str | None]:
        crawl = await _crawl_to_export(context.pipeline, name, plan)
        if unfinished := context.pipeline.progress.summary(crawl.id).open:
            tell_user(f"The crawl {name} has not finished, with {plural(unfinished, 'order')} still open.")
        elif context.pipeline.progress.summary(crawl.id).pass_number < crawl.latest_pass.number:
            tell_user(f"The crawl {name} has not finished: no worker has begun its refresh yet.")
        return await run_export(context.pipeline, crawl, plan, partial)

    counts = run_command(common.target, "export", write)
    return CHECK_FAILED if any(counts[group] for group in fail_on) else 0


async def _crawl_to_export(pipeline: Pipeline, name: str, plan: ExportPlan) -> Crawl:
    """Returns the crawl. For its documents, it may be a forgotten one."""
    await pipeline.refresh_tables()
    crawl = pipeline.crawls.named(name)
    if plan.view in DOCUMENT_VIEWS and not pipeline.exists(crawl) and await has_documents(LogReader(pipeline), crawl):
        return crawl
    return await existing_crawl(pipeline, name)


async def run_export(pipeline: Pipeline, crawl: Crawl, plan: ExportPlan, partial: bool = False) -> Counter[str | None]:
    """Exports the crawl, showing progress, and returns the number of rows in each group."""
    with reader_with_progress(pipeline, partial, is_stdout(plan.out)) as reader:
        counts = await export_crawl(reader, crawl, plan, tell_user)
    if not is_stdout(plan.out):
        unit = "response" if plan.is_archive else "row"
        tell_user(f"Wrote {plural(counts.total(), unit)} to {plan.out}.")
    return counts
