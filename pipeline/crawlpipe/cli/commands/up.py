"""`crawlpipe up`"""

import asyncio
from contextlib import suppress

import click

from crawlpipe.cli import options
from crawlpipe.cli.terminal import say, show
from crawlpipe.kafka.pipeline import known_crawls, refresh_tables
from crawlpipe.model.display_text import plural
from crawlpipe.runtime.exits import Terminated, run_until_signal
from crawlpipe.runtime.services import Services, services


@click.command()
@options.twinned("--port", type=click.IntRange(1, 65_535), metavar="P", help="Default: 19092, or any if that is busy.")
@options.workers_option
@options.network_option
@options.http_option
@options.set_option
@options.connected
def up(given: options.Given, port: int | None, workers: int | None) -> None:
    """Run a local broker and workers until stopped. Prints the broker's address.

    \b
    Example:
      crawlpipe up --port 9092 --workers 2
    """
    options.note_unused_settings(given)
    count = 1 if workers is None else workers
    with (
        suppress(Terminated),
        services(given.target, "up", create=True, port=port, while_booting=lambda it: it.start_workers(count)) as found,
    ):
        run_until_signal(_up(found, count))


async def _up(found: Services, count: int) -> None:
    async with found.pipeline(create=True) as (pipeline, tasks):
        found.open_up()
        if found.workers is None:
            found.start_workers(count)
        await refresh_tables(pipeline)
        for name in [crawl.name for crawl in known_crawls(pipeline) if crawl.state == "paused"]:
            say(f"The crawl {name} is paused: `crawlpipe resume {name}` lets it run.")
        show([found.address])
        say(f"Up, with {plural(count, 'worker')}. Produce seeds to {found.cluster.topic('seeds')}. Ctrl-C stops.")
        await tasks.watch(asyncio.Future())
