"""`crawlpipe requeue`"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import click

from crawlpipe.cli import filter_options as selecting
from crawlpipe.cli import options
from crawlpipe.cli.read_progress import metered
from crawlpipe.cli.run_orders import Handing, open_handing, require_open, running_options
from crawlpipe.cli.streamed_report import Listing
from crawlpipe.frontier.records import Entry
from crawlpipe.history.log.filters import Filter
from crawlpipe.history.log.frontier_entries import FrontierEntries, open_entries
from crawlpipe.history.log.positions import LogPosition
from crawlpipe.history.replay.requeue import ended_from, matching, order_again, send
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.display_text import plural
from crawlpipe.model.errors import UsageError
from crawlpipe.model.groups import Group
from crawlpipe.model.orders_topic import orders_message
from crawlpipe.runtime.control.steer import existing_crawl
from crawlpipe.runtime.exits import run_until_signal
from crawlpipe.runtime.services import Services, services


@dataclass
class _Requeue:
    name: str
    wanted: Filter
    since: LogPosition
    conditional: bool
    dry_run: bool
    listing: Listing
    requeued: int = 0
    still_open: int = 0


@click.command()
@click.argument("name", type=options.NAME)
@selecting.filter_options
@click.option("--from", "since", type=options.WHERE, default="start", help="Only what ended here or later.")
@click.option("--conditional", is_flag=True, help="Send If-None-Match and If-Modified-Since.")
@click.option("--dry-run", is_flag=True, help="List the URLs, and change nothing.")
@running_options
@options.json_option
@options.connected
def requeue(
    given: options.Given,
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

    \b
    Example:
      crawlpipe requeue news --group failure --reason http_5xx --from 6h
    """
    if since.names_offsets and len(set(groups)) != 1:
        raise UsageError("Offsets belong to one group's topic: give one --group with them, or give a time.")
    job = _Requeue(name, Filter(groups, reasons, hosts), since, conditional, dry_run, Listing(as_json))
    with services(given.target, "export" if dry_run else "requeue") as found:
        run_until_signal(_run(found, job, workers, wait))


async def _run(found: Services, job: _Requeue, workers: int | None, wait: bool) -> None:
    async with open_handing(found, workers, wait) as handing:
        await handing.tasks.watch(_requeue(handing, job))


async def _requeue(handing: Handing, job: _Requeue) -> None:
    pipeline = handing.pipeline
    crawl = await existing_crawl(pipeline, job.name)
    since = await ended_from(pipeline, job.since, job.wanted)
    with metered(pipeline) as reading, open_entries(reading, crawl) as entries:
        await entries.load()
        chosen = _not_open(matching(entries, job.wanted, since), entries, job)
        if job.dry_run:
            _list(chosen, job)
            return _report(job, crawl)
        require_open(crawl)
        ends = await send(
            pipeline, (orders_message(order_again(entries, each, crawl, job.conditional)) for each in chosen)
        )
    _report(job, crawl)
    if job.requeued or job.still_open:
        await handing.see_through(crawl, lambda: handing.finished(crawl, ends))
    return None


def _not_open(matches: Iterator[Entry], entries: FrontierEntries, job: _Requeue) -> Iterator[Entry]:
    for entry in matches:
        if entries.is_open(entry.order.url):
            job.still_open += 1
        else:
            job.requeued += 1
            yield entry


def _list(chosen: Iterator[Entry], job: _Requeue) -> None:
    job.listing.begin("urls")
    for entry in chosen:
        job.listing.add(entry.order.url, [entry.order.url])


def _report(job: _Requeue, crawl: Crawl) -> None:
    fields = {"crawl": crawl.name, "requeued": job.requeued, "already_queued": job.still_open, "dry_run": job.dry_run}
    others = f", besides {job.still_open:,} already queued" if job.still_open else ""
    sentence = f"{'Would requeue' if job.dry_run else 'Requeued'} {plural(job.requeued, 'URL')}{others}."
    job.listing.end(fields, sentence)
