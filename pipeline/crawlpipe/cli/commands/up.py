"""`crawlpipe up`"""

import asyncio
from contextlib import suppress

from crawlpipe.cli import options
from crawlpipe.cli.output import print_lines
from crawlpipe.model.display_text import plural
from crawlpipe.runtime.control.update_crawl import MAX_NAMES_SHOWN
from crawlpipe.runtime.control.worker_setup import set_up_for_all_crawls
from crawlpipe.runtime.logs import tell_user
from crawlpipe.runtime.services import Services, open_services
from crawlpipe.runtime.shutdown import Terminated, run_until_signal


@options.command(example="up --port 9092 --workers 2")
@options.port_option
@options.workers_option
@options.network_option
@options.monitoring_options
@options.set_option
def up(common: options.Common, port: int | None, workers: int | None) -> None:
    """Run a local broker and workers until stopped. Prints the broker's address."""
    options.warn_of_crawl_settings(common)
    count = 1 if workers is None else workers
    with suppress(Terminated), open_services(common.target, "up", create=True, port=port, workers=count) as services:
        run_until_signal(_up(services, count))


async def _up(services: Services, count: int) -> None:
    async with services.pipeline(create=True) as (pipeline, tasks):
        await tasks.watch(pipeline.refresh_tables())
        paused = [crawl.name for crawl in pipeline.known_crawls() if crawl.state == "paused"]
        if count:
            await tasks.watch(set_up_for_all_crawls(services, pipeline, tasks))
        services.share_broker()
        if services.workers is None:
            services.start_workers(count)
        for name in paused[:MAX_NAMES_SHOWN]:
            tell_user(f"The crawl {name} is paused: `crawlpipe resume {name}` lets it run.")
        if rest := paused[MAX_NAMES_SHOWN:]:
            tell_user(f"{len(rest):,} more are paused. `crawlpipe list` shows them.")
        print_lines([services.address])
        topic = services.cluster.topic("seeds")
        tell_user(f"Up, with {plural(count, 'worker')}. Produce seeds to {topic}. Ctrl-C stops.")
        await tasks.watch(asyncio.Future())
