"""`crawlpipe seed`"""

import time
from collections.abc import Sequence

import click
from msgspec.structs import replace

from crawlpipe.cli import options
from crawlpipe.cli.crawl_progress import with_progress
from crawlpipe.cli.failure_causes import tell_why_none_succeeded
from crawlpipe.cli.status_text import describe_crawl, status_lines
from crawlpipe.cli.terminal import say, show, show_json
from crawlpipe.kafka.admin.group_members import live_workers
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.monitoring.crawl_status import crawl_status
from crawlpipe.runtime.control.steer import store_crawl, with_changes
from crawlpipe.runtime.control.submit import SeedSpool, submit_seeds
from crawlpipe.runtime.control.wait import wait_until_finished
from crawlpipe.runtime.exits import run_until_signal
from crawlpipe.runtime.services import Services, services
from crawlpipe.topology import STAGES


@click.command()
@options.seed_options
@click.option("--wait", is_flag=True, help="Show progress until the crawl has finished.")
@options.json_option
@options.connected
def seed(
    given: options.Given,
    urls: Sequence[str],
    seeds_file: str | None,
    url_column: str | None,
    name: str | None,
    wait: bool,
    as_json: bool,
) -> None:
    """Submit seeds to running workers.

    \b
    Example:
      crawlpipe seed --seeds sites.csv --name survey --depth 0 --wait
    """
    with SeedSpool(options.given_seeds(options.typed_urls(urls), seeds_file, url_column)) as seeds:
        if not seeds.count:
            raise UsageError(f"{seeds_file} holds no seeds." if seeds_file else "Give a URL, or --seeds FILE.")
        with services(given.target, "seed", create=not wait) as found:
            if wait and found.broker:
                raise CrawlpipeError("No workers are running: start `crawlpipe up`, or use `crawlpipe crawl`.")
            run_until_signal(_seed(found, given, seeds, name, wait, as_json))


async def _seed(
    found: Services, given: options.Given, seeds: SeedSpool, name: str | None, wait: bool, as_json: bool
) -> None:
    async with found.pipeline(create=True) as (pipeline, tasks):
        covered = await tasks.watch(_submit(pipeline, given, seeds, name))
        if not wait:
            report = {"crawls": list(covered), "seeds": seeds.count}
            return show_json(report) if as_json else show(covered)
        await pipeline.crawls.start_following(tasks)
        await pipeline.progress.start_following(tasks)
        for each, ends in covered.items():
            await with_progress(pipeline, tasks, each, wait_until_finished(pipeline, pipeline.crawls.named(each), ends))
            status = crawl_status(pipeline, pipeline.crawls.named(each), time.time())
            show_json(status) if as_json else show(status_lines(status))
            await tasks.watch(tell_why_none_succeeded(pipeline, status))
        return None


async def _submit(
    pipeline: Pipeline, given: options.Given, seeds: SeedSpool, name: str | None
) -> dict[str, dict[int, int]]:
    """Without --name, a JSON seed keeps the crawl that it names."""
    await pipeline.crawls.refresh()
    for each in sorted({name or own or seeds.name for own in seeds.crawls}):
        crawl = await store_crawl(pipeline, with_changes(pipeline.crawls.named(each), given.changes))
        say(describe_crawl(crawl, seeds.count))
        if crawl.state != "running":
            say(f"It is {crawl.state}: `crawlpipe resume {each}` lets it run.")
    covered = await submit_seeds(pipeline, (replace(seed, crawl=name or seed.crawl or seeds.name) for seed in seeds))
    if not await live_workers(pipeline.cluster, STAGES):
        say("No workers are running yet. The seeds wait for `crawlpipe up` or `crawlpipe worker`.")
    return covered
