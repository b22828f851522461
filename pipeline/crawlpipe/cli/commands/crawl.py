"""`crawlpipe crawl`"""

import sys
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass

import click

from crawlpipe.cli import options
from crawlpipe.cli.crawl_progress import with_progress
from crawlpipe.cli.export_output import view_option, write_export
from crawlpipe.cli.failure_causes import tell_why_none_succeeded
from crawlpipe.cli.status_text import describe_crawl, status_lines
from crawlpipe.cli.terminal import say, show, show_json
from crawlpipe.history.export.destinations import is_stdout
from crawlpipe.history.export.plan import ExportPlan, plan_export
from crawlpipe.model.errors import UsageError
from crawlpipe.model.groups import Group
from crawlpipe.monitoring.crawl_status import crawl_status
from crawlpipe.runtime.control.run_crawl import CrawlJob, CrawlRun, allow_seed_hosts, crawl_services, start_crawl
from crawlpipe.runtime.control.submit import SeedSpool
from crawlpipe.runtime.exits import MATCHED, run_until_signal
from crawlpipe.runtime.services import Services, Target


@dataclass(frozen=True)
class Closing:
    """What is done when the crawl has finished."""

    export: ExportPlan | None = None
    fail_on: Sequence[Group] = ()
    as_json: bool = False


@click.command()
@options.seed_options
@click.option("--out", metavar="FILE", help="Export at the end: .jsonl, .csv, .warc.gz, or - for standard output.")
@view_option
@click.option("--fresh", is_flag=True, help="Forget the crawl of this name first.")
@click.option("--fail-on", type=options.GROUP, multiple=True, help="Exit 3 if this group is not empty. Repeatable.")
@options.workers_option
@options.network_option
@options.http_option
@options.json_option
@options.connected
def crawl(
    given: options.Given,
    urls: Sequence[str],
    seeds_file: str | None,
    url_column: str | None,
    name: str | None,
    out: str | None,
    view: str | None,
    fresh: bool,
    fail_on: Sequence[Group],
    workers: int | None,
    as_json: bool,
) -> int:
    """Crawl from seeds to the end, starting a local Kafka and a worker if need be.

    The same command again resumes.

    \b
    Example:
      crawlpipe crawl https://a.example/ --depth 2 --out pages.jsonl
    """
    typed = options.typed_urls(urls)
    if view and out is None:
        raise UsageError("--view chooses what --out writes: give --out FILE too.")
    plan = None if out is None else plan_export(out, view or "pages")
    with SeedSpool(options.given_seeds(typed, seeds_file, url_column)) as seeds:
        if not seeds.count and (seeds_file or not name):
            raise UsageError(f"{seeds_file} holds no seeds." if seeds_file else "Give a URL, or --seeds FILE.")
        job = CrawlJob(name or seeds.name, seeds, given.changes, fresh, workers)
        return run_job(allow_seed_hosts(given.target, typed), job, Closing(plan, fail_on, as_json))


def run_job(target: Target, job: CrawlJob, closing: Closing) -> int:
    try:
        with crawl_services(target, job) as found:
            return run_until_signal(_crawl(found, job, closing))
    except KeyboardInterrupt:
        say("Stopped. Nothing is lost: the same command" + (", without --fresh," if job.fresh else "") + " resumes.")
        raise


async def _crawl(found: Services, job: CrawlJob, closing: Closing) -> int:
    async with start_crawl(found, job, say) as running:
        say(describe_crawl(running.crawl, job.seeds.count))
        await with_progress(running.pipeline, running.tasks, job.name, running.complete())
        if running.had_nothing_to_do:
            say("This crawl had already finished. --fresh crawls it anew.")
        if closing.export:
            await running.tasks.watch(write_export(running.pipeline, running.crawl, closing.export))
        return await _report(running, closing)


async def _report(running: CrawlRun, closing: Closing) -> int:
    status = crawl_status(running.pipeline, running.pipeline.crawls.named(running.crawl.name), time.time())
    with redirect_stdout(sys.stderr if closing.export and is_stdout(closing.export.out) else sys.stdout):
        show_json(status) if closing.as_json else show(status_lines(status))
    await running.tasks.watch(tell_why_none_succeeded(running.pipeline, status))
    return MATCHED if any((status.totals | status.retries)[group] for group in closing.fail_on) else 0
