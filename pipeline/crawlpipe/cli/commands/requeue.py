"""`crawlpipe requeue`"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import click

from crawlpipe.cli import options
from crawlpipe.cli.context import run_command
from crawlpipe.cli.output import StreamedReport
from crawlpipe.cli.progress import reader_with_progress
from crawlpipe.cli.run_orders import OrderRunner, refuse_if_cancelled, runner_options
from crawlpipe.frontier.records import Entry
from crawlpipe.history.log.filters import ResultFilter
from crawlpipe.history.log.frontier_entries import FrontierEntries, open_frontier_entries
from crawlpipe.history.log.positions import LogPosition
from crawlpipe.history.replay.requeue import first_result_offsets, matching_visits, publish_in_batches, requeue_order
from crawlpipe.model.display_text import plural
from crawlpipe.model.errors import UsageError
from crawlpipe.model.groups import Group
from crawlpipe.model.orders_topic import orders_message
from crawlpipe.runtime.control.update_crawl import existing_crawl
from crawlpipe.runtime.control.wait import wait_for_orders


@dataclass
class _Requeue:
    name: str
    wanted: ResultFilter
    since: LogPosition
    conditional: bool
    dry_run: bool
    report: StreamedReport
    requeued: int = 0
    still_open: int = 0


@options.command(example="requeue news --group failure --reason http_5xx --from 6h")
@click.argument("name", type=options.NAME)
@options.filter_options
@click.option("--from", "since", type=options.POSITION, default="start", help="Only what ended here or later.")
@click.option("--conditional", is_flag=True, help="Send If-None-Match and If-Modified-Since.")
@click.option("--dry-run", is_flag=True, help="List the URLs, and change nothing.")
@runner_options
@options.json_option
def requeue(
    common: options.Common,
    name: str,
    groups: Sequence[Group],
    reasons: Sequence[str],
    hosts: Sequence[str],
    since: LogPosition,
    conditional: bool,
    dry_run: bool,
    wait: bool,
    workers: int | None,
    as_json: bool,
) -> None:
    """Visit again, in the same crawl, each URL whose latest visit matches.

    It starts a worker if none is running.
    """
    if since.names_offsets and len(set(groups)) != 1:
        raise UsageError("Offsets belong to one group's topic: give one --group with them, or give a time.")
    job = _Requeue(name, ResultFilter(groups, reasons, hosts), since, conditional, dry_run, StreamedReport(as_json))
    role = "export" if dry_run else "requeue"
    run_command(common.target, role, lambda context: _requeue(OrderRunner(context, workers, wait), job))


async def _requeue(runner: OrderRunner, job: _Requeue) -> None:
    _, pipeline, tasks = runner.context
    await pipeline.follow_tables(tasks)
    crawl = await existing_crawl(pipeline, job.name)
    if not job.dry_run:
        refuse_if_cancelled(crawl)
        await runner.resume_setup(crawl)
        runner.keep_setup(crawl)
    since = await first_result_offsets(pipeline, job.since, job.wanted)
    with reader_with_progress(pipeline) as reader, open_frontier_entries(reader, crawl) as entries:
        await entries.load()
        chosen = _not_open(matching_visits(entries, job.wanted, since), entries, job)
        if job.dry_run:
            job.report.begin_list("urls")
            for entry in chosen:
                job.report.add(entry.order.url, [entry.order.url])
        else:
            orders = (requeue_order(entries, entry, crawl, job.conditional) for entry in chosen)
            ends = await publish_in_batches(pipeline, map(orders_message, orders))
    _report_totals(job)
    if not job.dry_run and (job.requeued or job.still_open):
        await runner.run(crawl, lambda: wait_for_orders(pipeline, crawl, ends))


def _not_open(matches: Iterator[Entry], entries: FrontierEntries, job: _Requeue) -> Iterator[Entry]:
    for entry in matches:
        if entries.is_open(entry.order.url, entry.order.request_digest):
            job.still_open += 1
        else:
            job.requeued += 1
            yield entry


def _report_totals(job: _Requeue) -> None:
    fields = {"crawl": job.name, "requeued": job.requeued, "already_queued": job.still_open, "dry_run": job.dry_run}
    others = f", besides {job.still_open:,} already queued" if job.still_open else ""
    job.report.end(fields, f"{'Would requeue' if job.dry_run else 'Requeued'} {plural(job.requeued, 'URL')}{others}.")
