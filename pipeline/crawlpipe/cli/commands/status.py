"""`crawlpipe status`"""

import click

from crawlpipe.cli import options
from crawlpipe.cli.context import CommandContext, run_command
from crawlpipe.cli.output import print_report
from crawlpipe.cli.status_text import overview_lines
from crawlpipe.monitoring.agent_status import snapshot_groups
from crawlpipe.monitoring.disk_usage import measure_disk
from crawlpipe.monitoring.overview import Overview, build_overview
from crawlpipe.runtime.control.update_crawl import existing_crawl


@options.command(example="status news")
@click.argument("name", type=options.NAME, required=False)
@options.json_option
def status(common: options.Common, name: str | None, as_json: bool) -> None:
    """Show totals, rates, time left, the hosts that a crawl waits for, workers, lag and disk.

    With many crawls and no name, it shows those that run and counts the rest. --json lists all.
    """
    report = run_command(common.target, "status", lambda context: _read_overview(context, name))
    print_report(report, overview_lines(report), as_json)


async def _read_overview(context: CommandContext, name: str | None) -> Overview:
    services, pipeline, _ = context
    await pipeline.refresh_tables()
    crawls = [await existing_crawl(pipeline, name)] if name else pipeline.known_crawls()
    snapshot = await snapshot_groups(pipeline, services.broker_is_private)
    disk = await measure_disk(pipeline, services.target.data)
    return build_overview(pipeline, snapshot, crawls, disk)
