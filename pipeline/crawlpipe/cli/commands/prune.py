"""`crawlpipe prune`"""

from collections.abc import Iterator

import click

from crawlpipe.agents.passes import next_pass_at
from crawlpipe.cli import options
from crawlpipe.cli.output import print_report
from crawlpipe.cli.progress import reader_with_progress
from crawlpipe.history.forgotten_crawls import traceless_crawls
from crawlpipe.history.log.positions import LogPosition
from crawlpipe.history.log.reader import LogReader
from crawlpipe.history.prune import PrunePlan, count_records, delete_records, plan_prune
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.display_text import plural
from crawlpipe.model.errors import UsageError
from crawlpipe.runtime.control.write_crawls import update_crawls
from crawlpipe.runtime.local.kafka.segments import trim_partition
from crawlpipe.runtime.services import Services, open_services
from crawlpipe.runtime.shutdown import run_until_signal


@options.command(example="prune --before 30d")
@click.option("--before", type=options.POSITION, required=True, help="A time, an age such as 30d, or end.")
@click.option("--dry-run", is_flag=True, help="Count the records, and delete none.")
@options.json_option
def prune(common: options.Common, before: LogPosition, dry_run: bool, as_json: bool) -> None:
    """Delete old records of all crawls, and free their disk space.

    What an agent or an unfinished crawl still needs is kept, and so is the latest pass under refresh.every.
    Export first: results are deleted too.
    """
    if before.names_offsets:
        raise UsageError("Offsets belong to one topic, and prune works on all: give a time, an age or end.")
    with open_services(common.target, "prune") as services:
        plan = run_until_signal(_prune(services, before, dry_run))
        if services.broker and not dry_run:
            services.broker.stop()  # This command still locks the folder, so no other can start it.
            _free_disk(services, plan)
    counts = {services.cluster.topic(span.topic): count_records(span) for span in plan.spans if count_records(span)}
    fields = {"deleted": counts, "kept_for": plan.kept_for, "dry_run": dry_run}
    print_report(fields, _lines(counts, plan, dry_run, broker_runs=services.broker is None), as_json)


async def _prune(services: Services, before: LogPosition, dry_run: bool) -> PrunePlan:
    async with services.pipeline() as (pipeline, tasks):
        with reader_with_progress(pipeline) as reader:
            plan = await tasks.watch(plan_prune(reader, before, lambda: _unfinished(pipeline)))
        if not dry_run:
            await tasks.watch(delete_records(pipeline, plan.spans))
            await tasks.watch(_delete_forgotten_crawls(pipeline, plan))
        return plan


async def _delete_forgotten_crawls(pipeline: Pipeline, plan: PrunePlan) -> None:
    gone = await traceless_crawls(LogReader(pipeline), plan)
    await update_crawls(pipeline, gone, lambda now: None if now.revision in (0, gone[now.name].revision) else now)


def _unfinished(pipeline: Pipeline) -> list[str]:
    """Returns the crawls that are at work, or that wait for their next pass."""
    begun = (crawl for crawl in pipeline.known_crawls() if crawl.id in pipeline.progress.counts)
    return [crawl.name for crawl in begun if not pipeline.is_finished(crawl) or next_pass_at(pipeline, crawl)]


def _free_disk(services: Services, plan: PrunePlan) -> None:
    for span in plan.spans:
        for partition, start in span.ends.items():
            trim_partition(services.target.data, services.cluster.topic(span.topic), partition, start)


def _lines(counts: dict[str, int], plan: PrunePlan, dry_run: bool, broker_runs: bool) -> Iterator[str]:
    yield f"{'Would delete' if dry_run else 'Deleted'} {plural(sum(counts.values()), 'record')}."
    yield from (f"  {topic:<40}{number:>12,}" for topic, number in counts.items())
    if plan.kept_for:
        yield f"More is kept for {', '.join(plan.kept_for)}."
    if counts and broker_runs and not dry_run:
        yield "A running broker frees whole segments only. On a local one, prune frees the rest when nothing else runs."
