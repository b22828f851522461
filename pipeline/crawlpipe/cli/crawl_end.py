"""What `crawl` and `refresh` say when they end."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout

import click

from crawlpipe.cli import options
from crawlpipe.cli.failure_causes import report_failure_causes
from crawlpipe.cli.output import print_report
from crawlpipe.cli.status_text import status_lines
from crawlpipe.history.export.destinations import is_stdout
from crawlpipe.history.export.plan import ExportPlan
from crawlpipe.model.groups import Group
from crawlpipe.monitoring.crawl_status import CrawlStatus
from crawlpipe.runtime.control.run_crawl import CrawlJob, CrawlRun
from crawlpipe.runtime.logs import tell_user
from crawlpipe.runtime.shutdown import CHECK_FAILED

fail_on_option = click.option(
    "--fail-on", type=options.GROUP, multiple=True, help="Exit 3 if this group is not empty. Repeatable."
)


def exit_code(status: CrawlStatus, fail_on: Iterable[Group]) -> int:
    return CHECK_FAILED if any((status.totals | status.retries)[group] for group in fail_on) else 0


@contextmanager
def resumable(job: CrawlJob) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        tell_user(f"Stopped. Nothing is lost: the same command{', without --fresh,' if job.fresh else ''} resumes.")
        raise


async def report_end(running: CrawlRun, status: CrawlStatus, plan: ExportPlan | None, as_json: bool) -> None:
    with redirect_stdout(sys.stderr if plan and is_stdout(plan.out) else sys.stdout):
        print_report(status, status_lines(status), as_json)
    await running.tasks.watch(report_failure_causes(running.pipeline, status))
