"""`crawlpipe crawl`"""

from collections.abc import Sequence

import click

from crawlpipe.cli import options
from crawlpipe.cli.commands.export import raw_cells_option, run_export, view_option
from crawlpipe.cli.crawl_end import exit_code, fail_on_option, report_end, resumable
from crawlpipe.cli.crawl_start import describe_crawl
from crawlpipe.cli.progress import with_progress
from crawlpipe.cli.seed_arguments import read_seed_arguments
from crawlpipe.cli.url_arguments import read_url_arguments, warn_of_unmatched_logins
from crawlpipe.history.export.formats import ENDINGS_TEXT
from crawlpipe.history.export.plan import VIEWS, ExportPlan, plan_export
from crawlpipe.inputs.text_encodings import Encoding
from crawlpipe.model.errors import UsageError
from crawlpipe.model.groups import Group
from crawlpipe.monitoring.crawl_status import CrawlStatus
from crawlpipe.runtime.control.run_crawl import CrawlJob, open_crawl_services, start_crawl
from crawlpipe.runtime.control.submit import SeedSpool
from crawlpipe.runtime.logs import tell_user
from crawlpipe.runtime.services import Services
from crawlpipe.runtime.shutdown import run_until_signal
from crawlpipe.runtime.target import ClusterTarget


@options.command(example="crawl https://a.example/ --depth 2 --out pages.jsonl")
@options.seed_options
@click.option("--out", metavar="FILE", help=f"Export at the end: {ENDINGS_TEXT}, or - for standard output.")
@view_option(each for each in VIEWS if each != "changes")
@raw_cells_option
@click.option("--fresh", is_flag=True, help="Forget the crawl of this name first.")
@fail_on_option
@options.port_option
@options.workers_option
@options.network_option
@options.monitoring_options
@options.json_option
def crawl(
    common: options.Common,
    urls: Sequence[str],
    seeds_file: str | None,
    url_column: str | None,
    sheet: str | None,
    encoding: Encoding | None,
    name: str | None,
    out: str | None,
    view: str | None,
    raw_cells: bool,
    fresh: bool,
    fail_on: Sequence[Group],
    port: int | None,
    workers: int | None,
    as_json: bool,
) -> int:
    """Crawl from seeds to the end, starting a local Kafka and a worker if need be.

    The same command again resumes.
    """
    seed_urls = read_url_arguments(urls)
    warn_of_unmatched_logins(common.target.settings, seed_urls)
    if (view or raw_cells) and out is None:
        raise UsageError(f"{'--view' if view else '--raw-cells'} chooses what --out writes: give --out FILE too.")
    plan = None if out is None else plan_export(out, view or "pages", raw_cells=raw_cells)
    with SeedSpool(read_seed_arguments(seed_urls, seeds_file, url_column, sheet, encoding)) as seeds:
        if not seeds.count and (seeds_file or not name):
            raise UsageError(f"{seeds_file} holds no seeds." if seeds_file else "Give a URL, or --seeds FILE.")
        job = CrawlJob(
            name or seeds.name, seeds, common.changes, fresh, workers, port, needs_documents=view == "documents"
        )
        status = run_job(common.target.allowing_seed_hosts(seed_urls), job, plan, as_json)
    return exit_code(status, fail_on)


def run_job(target: ClusterTarget, job: CrawlJob, plan: ExportPlan | None, as_json: bool) -> CrawlStatus:
    """Runs a crawl to its end, exports it if there is a plan, and reports and returns its status."""
    with resumable(job), open_crawl_services(target, job) as services:
        return run_until_signal(_crawl(services, job, plan, as_json))


async def _crawl(services: Services, job: CrawlJob, plan: ExportPlan | None, as_json: bool) -> CrawlStatus:
    async with start_crawl(services, job, tell_user) as running:
        tell_user(describe_crawl(running.crawl, job.seeds, job.seeds.count))
        old_output = running.old_output.lines(plan.flags if plan else ()) if running.old_output else []
        if old_output and running.admitted_before is None:  # The end may be hours away.
            tell_user(old_output[0])
        status = await with_progress(running.pipeline, running.tasks, job.name, running.submit_and_wait())
        if running.had_nothing_to_do:
            tell_user(
                f"This crawl had already finished. --fresh crawls it anew, and `refresh {job.name}` finds changes."
            )
        if plan:
            await running.tasks.watch(run_export(running.pipeline, running.crawl, plan))
        await report_end(running, status, plan, as_json)
        for line in old_output:
            tell_user(line)
        return status
