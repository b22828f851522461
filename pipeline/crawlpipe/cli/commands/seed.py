"""`crawlpipe seed`"""

from collections.abc import Sequence

import click
from msgspec.structs import replace

from crawlpipe.cli import options
from crawlpipe.cli.crawl_start import describe_crawl
from crawlpipe.cli.failure_causes import report_failure_causes
from crawlpipe.cli.output import print_report
from crawlpipe.cli.progress import with_progress
from crawlpipe.cli.seed_arguments import read_seed_arguments
from crawlpipe.cli.status_text import status_lines
from crawlpipe.cli.url_arguments import read_url_arguments
from crawlpipe.inputs.text_encodings import Encoding
from crawlpipe.kafka.admin.group_members import live_workers
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.runtime.control.submit import SeedSpool, submit_seeds, wait_for_seeds
from crawlpipe.runtime.control.update_crawl import crawls_named, store_settings
from crawlpipe.runtime.logs import tell_user
from crawlpipe.runtime.services import Services, open_services
from crawlpipe.runtime.shutdown import run_until_signal
from crawlpipe.topology import CORE_STAGES


@options.command(example="seed --seeds sites.csv --name survey --depth 0 --wait")
@options.seed_options
@click.option("--wait", is_flag=True, help="Show progress until the crawl has finished.")
@options.json_option
def seed(
    common: options.Common,
    urls: Sequence[str],
    seeds_file: str | None,
    url_column: str | None,
    sheet: str | None,
    encoding: Encoding | None,
    name: str | None,
    wait: bool,
    as_json: bool,
) -> None:
    """Submit seeds to running workers."""
    seed_urls = read_url_arguments(urls)
    if any(own.login for own in common.target.settings.credentials.values()):
        tell_user("A login is a worker's setting, and `seed` does not pass it on: start the workers with it.")
    if common.target.settings.processors:
        tell_user("Processors are a worker's setting, and `seed` does not pass them on: start the workers with them.")
    with SeedSpool(read_seed_arguments(seed_urls, seeds_file, url_column, sheet, encoding)) as seeds:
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
        if wait:
            await tasks.watch(pipeline.follow_tables(tasks))
        names = {name or own or seeds.name for own in seeds.crawls}
        crawls = await tasks.watch(store_settings(pipeline, names, common.changes, seeds.templates(name)))
        _describe(crawls, seeds)
        earlier = dict(pipeline.progress.last_events)
        named = (replace(seed, crawl=name or seed.crawl or seeds.name) for seed in seeds)
        ends = await tasks.watch(submit_seeds(pipeline, named, crawls))
        if not await tasks.watch(live_workers(pipeline.cluster, CORE_STAGES)):
            tell_user("No workers are running yet. The seeds wait for `crawlpipe up` or `crawlpipe worker`.")
        if not wait:
            return print_report({"crawls": list(ends), "seeds": seeds.count}, ends, as_json)
        by_name = {crawl.name: crawl for crawl in crawls}
        for crawl in map(by_name.__getitem__, ends):
            finished = wait_for_seeds(pipeline, crawl, ends[crawl.name], earlier.get(crawl.id))
            status = await with_progress(pipeline, tasks, crawl.name, finished)
            print_report(status, status_lines(status), as_json)
            await tasks.watch(report_failure_causes(pipeline, status))
        return None


def _describe(crawls: Sequence[Crawl], seeds: SeedSpool) -> None:
    if len(crawls) > 1:
        tell_user(f"{seeds.count:,} seeds for the {crawls_named([crawl.name for crawl in crawls])}.")
    else:
        tell_user(describe_crawl(crawls[0], seeds, seeds.count))
    for crawl in crawls:
        if crawl.state != "running":
            subject = f"The crawl {crawl.name}" if len(crawls) > 1 else "It"
            tell_user(f"{subject} is {crawl.state}: `crawlpipe resume {crawl.name}` lets it run.")
