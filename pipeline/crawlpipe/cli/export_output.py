"""What `export` and `crawl --out` share."""

from collections import Counter

import click

from crawlpipe.cli.read_progress import metered
from crawlpipe.cli.terminal import say
from crawlpipe.history.export.destinations import is_stdout
from crawlpipe.history.export.exporter import export_crawl
from crawlpipe.history.export.plan import VIEWS, ExportPlan
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.display_text import plural

view_option = click.option("--view", type=click.Choice(list(VIEWS)), help="The rows to export. Default: pages.")


async def write_export(
    pipeline: Pipeline, crawl: Crawl, plan: ExportPlan, partial: bool = False
) -> Counter[str | None]:
    with metered(pipeline, partial) as reading:
        counts = await export_crawl(reading, crawl, plan)
    if not is_stdout(plan.out):
        say(f"Wrote {plural(counts.total(), 'response' if plan.format.startswith('warc') else 'row')} to {plan.out}.")
    return counts
