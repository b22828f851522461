"""`crawlpipe prune`"""

from collections.abc import Iterator

import click

from crawlpipe.cli import options
from crawlpipe.cli.read_progress import metered
from crawlpipe.cli.terminal import show, show_json
from crawlpipe.history.log.positions import LogPosition
from crawlpipe.history.prune import Cuts, count, cut, plan_cuts
from crawlpipe.kafka.pipeline import Pipeline, is_finished, known_crawls
from crawlpipe.model.display_text import plural
from crawlpipe.model.errors import UsageError
from crawlpipe.runtime.exits import run_until_signal
from crawlpipe.runtime.local.kafka.segments import trim_partition
from crawlpipe.runtime.services import Services, services


@click.command()
@click.option("--before", type=options.WHERE, required=True, help="A time, an age such as 30d, or end.")
@click.option("--dry-run", is_flag=True, help="Count the records, and delete none.")
@options.json_option
@options.connected
def prune(given: options.Given, before: LogPosition, dry_run: bool, as_json: bool) -> None:
    """Delete old records of all crawls, and free their disk.

    What an agent or an unfinished crawl still needs is kept. Export first: results go too.

    \b
    Example:
      crawlpipe prune --before 30d
    """
    if before.names_offsets:
        raise UsageError("Offsets belong to one topic, and prune works on all: give a time, an age or end.")
    with services(given.target, "prune") as found:
        cuts = run_until_signal(_prune(found, before, dry_run))
        if found.broker and not dry_run:
            _free_disk(found, cuts)
    counts = {found.cluster.topic(span.topic): count(span) for span in cuts.spans if count(span)}
    if as_json:
        return show_json({"deleted": counts, "kept_for": cuts.kept_for, "dry_run": dry_run})
    return show(_lines(counts, cuts, dry_run, later=found.broker is None))


async def _prune(found: Services, before: LogPosition, dry_run: bool) -> Cuts:
    async with found.pipeline() as (pipeline, tasks):
        with metered(pipeline) as reading:
            cuts = await tasks.watch(plan_cuts(reading, before, lambda: _unfinished(pipeline)))
        if not dry_run:
            await tasks.watch(cut(pipeline, cuts.spans))
        return cuts


def _unfinished(pipeline: Pipeline) -> list[str]:
    started = (crawl for crawl in known_crawls(pipeline) if crawl.id in pipeline.progress.counts)
    return [crawl.name for crawl in started if not is_finished(pipeline, crawl)]


def _free_disk(found: Services, cuts: Cuts) -> None:
    """This command still holds the folder, so no other broker can start on it."""
    assert found.broker is not None
    found.broker.stop()
    for span in cuts.spans:
        for number, start in span.ends.items():
            trim_partition(found.target.data, found.cluster.topic(span.topic), number, start)


def _lines(counts: dict[str, int], cuts: Cuts, dry_run: bool, later: bool) -> Iterator[str]:
    yield f"{'Would delete' if dry_run else 'Deleted'} {plural(sum(counts.values()), 'record')}."
    yield from (f"  {topic:<40}{number:>12,}" for topic, number in counts.items())
    if cuts.kept_for:
        yield f"More is kept for {', '.join(cuts.kept_for)}."
    if counts and later and not dry_run:
        yield "A running broker frees whole segments only. On a local one, prune frees the rest when nothing else runs."
