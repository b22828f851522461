"""`crawlpipe export`"""

from collections import Counter
from collections.abc import Sequence

import click

from crawlpipe.cli import filter_options as selecting
from crawlpipe.cli import options
from crawlpipe.cli.export_output import view_option, write_export
from crawlpipe.cli.terminal import say
from crawlpipe.history.export.plan import ExportPlan, plan_export
from crawlpipe.history.log.filters import Filter, require_final
from crawlpipe.model.display_text import plural
from crawlpipe.model.errors import UsageError
from crawlpipe.model.groups import Group
from crawlpipe.runtime.control.steer import existing_crawl
from crawlpipe.runtime.exits import MATCHED, run_until_signal
from crawlpipe.runtime.services import Services, services


@click.command()
@click.argument("name", type=options.NAME)
@click.option("--out", default="-", metavar="FILE", help=".jsonl, .csv or .warc.gz. Default: standard output.")
@view_option
@selecting.filter_options
@click.option("--fields", metavar="A,B", help="Only these fields. data.KEY and meta.KEY reach inside.")
@click.option("--latest", is_flag=True, help="Only the latest visit to each URL.")
@click.option("--fail-on", type=options.GROUP, multiple=True, help="Exit 3 if a row is in this group. Repeatable.")
@selecting.partial_option
@options.connected
def export(
    given: options.Given,
    name: str,
    out: str,
    view: str | None,
    groups: Sequence[Group],
    reasons: Sequence[str],
    hosts: Sequence[str],
    fields: str | None,
    latest: bool,
    fail_on: Sequence[Group],
    partial: bool,
) -> int:
    """Write a crawl's pages, seeds or links as JSON Lines or CSV, or its responses as WARC.

    \b
    Example:
      crawlpipe export news --view links --group failure --out broken.csv
    """
    plan = plan_export(out, view or "pages", fields, Filter(groups, reasons, hosts), latest)
    require_final(fail_on)
    if fail_on and plan.format.startswith("warc"):
        raise UsageError("--fail-on looks at rows, and a WARC file has none.")
    with services(given.target, "export") as found:
        counts = run_until_signal(_export(found, name, plan, partial))
    return MATCHED if any(counts[group] for group in fail_on) else 0


async def _export(found: Services, name: str, plan: ExportPlan, partial: bool) -> Counter[str | None]:
    async with found.pipeline() as (pipeline, tasks):
        crawl = await tasks.watch(existing_crawl(pipeline, name))
        if unfinished := pipeline.progress.summary(crawl.id).open:
            say(f"The crawl {name} has not finished, with {plural(unfinished, 'order')} still open.")
        return await tasks.watch(write_export(pipeline, crawl, plan, partial))
