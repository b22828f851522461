"""`crawlpipe refresh`"""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import click

from crawlpipe.cli import options
from crawlpipe.cli.commands.export import raw_cells_option, run_export
from crawlpipe.cli.crawl_end import exit_code, fail_on_option, report_end, resumable
from crawlpipe.cli.progress import with_progress
from crawlpipe.history.export.plan import ExportPlan, plan_export
from crawlpipe.history.log.positions import START, format_offsets
from crawlpipe.model.documents import Change
from crawlpipe.model.errors import UsageError
from crawlpipe.model.groups import Group
from crawlpipe.monitoring.crawl_status import CrawlStatus
from crawlpipe.runtime.control.refresh import Refresh, mark_reported, start_of_changes
from crawlpipe.runtime.control.run_crawl import CrawlJob, open_crawl_services, start_crawl
from crawlpipe.runtime.control.submit import SeedSpool
from crawlpipe.runtime.logs import tell_user
from crawlpipe.runtime.services import Services
from crawlpipe.runtime.shutdown import run_until_signal


@options.command(example="refresh docs --out changes.jsonl")
@click.argument("name", type=options.NAME)
@click.option("--out", metavar="FILE", help="Write this pass's changes: .jsonl, .csv, .parquet or -.")
@raw_cells_option
@click.option("--allow-removals", is_flag=True, help="Remove the documents that are gone, however many they are.")
@fail_on_option
@options.set_option
@options.port_option
@options.workers_option
@options.network_option
@options.monitoring_options
@options.json_option
def refresh(
    common: options.Common,
    name: str,
    out: str | None,
    raw_cells: bool,
    allow_removals: bool,
    fail_on: Sequence[Group],
    port: int | None,
    workers: int | None,
    as_json: bool,
) -> int:
    """Visit a crawl's known pages again, conditionally, and follow new links. Report what has changed.

    It starts a local Kafka and a worker if need be. If the last pass is unfinished, it goes on with that one.
    """
    if raw_cells and out is None:
        raise UsageError("--raw-cells chooses what --out writes: give --out FILE too.")
    plan = None if out is None else plan_export(out, "changes", raw_cells=raw_cells, since=START)
    wanted = Refresh(allow_removals, reports_changes=plan is not None)
    with SeedSpool(()) as no_seeds:
        job = CrawlJob(name, no_seeds, common.changes, False, workers, port, needs_documents=bool(plan), refresh=wanted)
        with resumable(job), open_crawl_services(common.target, job) as services:
            return exit_code(run_until_signal(_refresh(services, job, plan, as_json)), fail_on)


async def _refresh(services: Services, job: CrawlJob, plan: ExportPlan | None, as_json: bool) -> CrawlStatus:
    async with start_crawl(services, job, tell_user) as running:
        pipeline, tasks, crawl = running.pipeline, running.tasks, running.crawl
        status = await with_progress(pipeline, tasks, job.name, running.submit_and_wait())
        if plan:
            since = await tasks.watch(start_of_changes(pipeline, crawl))
            await tasks.watch(run_export(pipeline, crawl, replace(plan, since=since)))
            await tasks.watch(mark_reported(pipeline, crawl))
        await report_end(running, status, plan, as_json)
        if not plan and any((status.documents or {}).get(change) for change in get_args(Change)):
            since_text = format_offsets(dict(enumerate(crawl.latest_pass.documents_from))) or "start"
            tell_user(f"`crawlpipe export {job.name} --view changes --from {since_text}` writes the changes.")
        return status
