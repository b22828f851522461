"""`crawlpipe status`"""

import time

import click

from crawlpipe.cli import options
from crawlpipe.cli.status_text import overview_lines
from crawlpipe.cli.terminal import show, show_json
from crawlpipe.kafka.pipeline import Pipeline, known_crawls, refresh_tables
from crawlpipe.monitoring.crawl_status import crawl_status
from crawlpipe.monitoring.disk_usage import measure_disk
from crawlpipe.monitoring.overview import Overview, overview, snapshot_groups
from crawlpipe.runtime.control.steer import existing_crawl
from crawlpipe.runtime.exits import run_until_signal
from crawlpipe.runtime.services import Services, services


@click.command()
@click.argument("name", type=options.NAME, required=False)
@options.json_option
@options.connected
def status(given: options.Given, name: str | None, as_json: bool) -> None:
    """Show totals, rates, time left, the hosts that hold a crawl up, workers, lag and disk.

    \b
    Example:
      crawlpipe status news
    """
    with services(given.target, "status") as found:
        seen = run_until_signal(_status(found, name))
    show_json(seen) if as_json else show(overview_lines(seen))


async def _status(found: Services, name: str | None) -> Overview:
    async with found.pipeline() as (pipeline, tasks):
        return await tasks.watch(_look(found, pipeline, name))


async def _look(found: Services, pipeline: Pipeline, name: str | None) -> Overview:
    await refresh_tables(pipeline)
    crawls = [await existing_crawl(pipeline, name)] if name else known_crawls(pipeline)
    snapshot, disk = await snapshot_groups(pipeline, found.alone), await measure_disk(pipeline, found.target.data)
    return overview(snapshot, [crawl_status(pipeline, crawl, time.time()) for crawl in crawls], disk)
