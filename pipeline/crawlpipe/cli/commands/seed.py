"""`crawlpipe seed`"""

from collections.abc import Sequence

import click
from msgspec.structs import replace

from crawlpipe.cli import options
from crawlpipe.cli.failure_causes import report_failure_causes
from crawlpipe.cli.output import print_report
from crawlpipe.cli.progress import with_progress
from crawlpipe.cli.status_text import describe_crawl, status_lines
from crawlpipe.kafka.admin.group_members import live_workers
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.runtime.control.submit import SeedSpool, submit_seeds
from crawlpipe.runtime.control.update_crawl import store_settings
from crawlpipe.runtime.control.wait import wait_until_finished
from crawlpipe.runtime.logs import tell_user
from crawlpipe.runtime.services import Services, open_services
from crawlpipe.runtime.shutdown import run_until_signal
from crawlpipe.topology import STAGES


@options.command(example="seed --seeds sites.csv --name survey --depth 0 --wait")
@options.seed_options
@click.option("--wait", is_flag=True, help="Show progress until the crawl has finished.")
@options.json_option
def seed(
    common: options.Common,
    urls: Sequence[str],
    seeds_file: str | None,
    url_column: str | None,
    name: str | None,
    wait: bool,
    as_json: bool,
) -> None:
    """Submit seeds to running workers."""
    with SeedSpool(options.read_seed_arguments(options.read_url_arguments(urls), seeds_file, url_column)) as seeds:
        if not seeds.count:
            raise UsageError(f"{seeds_file} holds no seeds." if seeds_file else "Give a URL, or --seeds FILE.")
        with open_services(common.target, "seed", create=not wait) as services:
            if wait and services.broker:
                raise CrawlpipeError("No workers are running: start `crawlpipe up`, or use `crawlpipe crawl`.")
            run_until_signal(_seed(services, common, seeds, name, wait, as_json))


async def _seed(
    services: Services, common: options.Common, seeds: SeedSpool, name: str | None, wait: bool, as_json: bool
) -> None:
    async with services.pipeline(create=True) as (pipeline, tasks):
        ends = await tasks.watch(_submit(pipeline, common, seeds, name))
        if not wait:
            return print_report({"crawls": list(ends), "seeds": seeds.count}, ends, as_json)
        await pipeline.follow_tables(tasks)
        for each in ends:
            finished = wait_until_finished(pipeline, pipeline.crawls.named(each), ends[each])
            status = await with_progress(pipeline, tasks, each, finished)
            print_report(status, status_lines(status), as_json)
            await tasks.watch(report_failure_causes(pipeline, status))
        return None


async def _submit(
    pipeline: Pipeline, common: options.Common, seeds: SeedSpool, name: str | None
) -> dict[str, dict[int, int]]:
    """Sends the seeds, and returns each crawl's end offsets. Without --name, a JSON seed keeps its own crawl."""
    for crawl in await store_settings(pipeline, {name or own or seeds.name for own in seeds.crawls}, common.changes):
        tell_user(describe_crawl(crawl, seeds.count))
        if crawl.state != "running":
            tell_user(f"It is {crawl.state}: `crawlpipe resume {crawl.name}` lets it run.")
    ends = await submit_seeds(pipeline, (replace(seed, crawl=name or seed.crawl or seeds.name) for seed in seeds))
    if not await live_workers(pipeline.cluster, STAGES):
        tell_user("No workers are running yet. The seeds wait for `crawlpipe up` or `crawlpipe worker`.")
    return ends
