"""`crawlpipe replay`"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import click
from msgspec.structs import replace

from crawlpipe.cli import filter_options as selecting
from crawlpipe.cli import options
from crawlpipe.cli.read_progress import metered
from crawlpipe.cli.run_orders import Handing, open_handing, require_open, running_options
from crawlpipe.cli.streamed_report import Listing
from crawlpipe.cli.terminal import say
from crawlpipe.history.log.positions import LogPosition
from crawlpipe.history.log.reader import LogReader, Span
from crawlpipe.history.replay.from_fetched import Retrial, open_retrial
from crawlpipe.history.replay.from_seeds_or_orders import (
    TOPICS,
    Stretch,
    copy_orders,
    copy_seeds,
    open_copies,
    orders_for,
    seeds_for,
)
from crawlpipe.history.replay.requeue import send
from crawlpipe.kafka.pipeline import Pipeline, known_crawls
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.display_text import plural
from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.model.orders_topic import orders_message
from crawlpipe.processors.chains import Processors
from crawlpipe.processors.loading import load_processors
from crawlpipe.runtime.control.steer import existing_crawl, forgotten, store_crawl, with_changes
from crawlpipe.runtime.control.submit import submit_seeds
from crawlpipe.runtime.control.wait import wait_until_finished
from crawlpipe.runtime.exits import run_until_signal
from crawlpipe.runtime.services import Services, services


@dataclass(frozen=True)
class _Replay:
    name: str
    new_name: str
    stretch: Stretch
    changes: Mapping[str, Any]
    processors: Processors
    requeue: bool
    partial: bool
    listing: Listing


@click.command()
@click.argument("name", type=options.NAME)
@click.option("--topic", type=click.Choice(TOPICS), required=True, help="What to replay.")
@click.option("--as", "new_name", type=options.NAME, required=True, metavar="NEW", help="The new crawl's name.")
@click.option("--from", "start", type=options.WHERE, default="start", help="Inclusive. Default: start.")
@click.option("--to", "end", type=options.WHERE, default="end", help="Exclusive. Default: end.")
@options.set_option
@click.option("--requeue", is_flag=True, help="With fetched: hand what changed, and the settings, to the old crawl.")
@selecting.partial_option
@running_options
@options.json_option
@options.connected
def replay(
    given: options.Given,
    name: str,
    topic: str,
    new_name: str,
    start: LogPosition,
    end: LogPosition,
    requeue: bool,
    partial: bool,
    wait: bool,
    workers: int | None,
    as_json: bool,
) -> None:
    """Make a new crawl of one crawl's records.

    From seeds it crawls again. From orders it fetches exactly those URLs. From fetched it makes no request, and
    judges the stored responses under the processors of --config.

    \b
    Example:
      crawlpipe replay news --topic fetched --from 6h --as news-check --config captcha.yaml
    """
    if new_name == name:
        raise UsageError("--as names a new crawl. To visit URLs again in the same one, use `crawlpipe requeue`.")
    if requeue and topic != "fetched":
        raise UsageError("--requeue acts on what a replay of fetched reports, so it needs --topic fetched.")
    processors, stretch = load_processors(given.target.settings.processors), Stretch(topic, start, end)
    job = _Replay(name, new_name, stretch, given.changes, processors, requeue, partial, Listing(as_json))
    with services(given.target, "crawl") as found:
        run_until_signal(_run(found, job, workers, wait))


async def _run(found: Services, job: _Replay, workers: int | None, wait: bool) -> None:
    async with open_handing(found, workers, wait) as handing:
        await handing.tasks.watch(_replay(handing, job))


async def _replay(handing: Handing, job: _Replay) -> None:
    old, topic = await existing_crawl(handing.pipeline, job.name), job.stretch.topic
    if job.requeue:
        require_open(old)
    new = _successor(handing.pipeline, old, job)
    with metered(handing.pipeline, job.partial) as reading:
        span = await job.stretch.locate(reading, old)
        await (_judge_again if topic == "fetched" else _crawl_again)(handing, reading, job, span, old, new)


def _successor(pipeline: Pipeline, old: Crawl, job: _Replay) -> Crawl:
    """The same replay again goes on with its crawl. One that only judged is replaced, since processors change."""
    stored, source = pipeline.crawls.named(job.new_name), (old.id, job.stretch.topic)
    if stored in known_crawls(pipeline):
        summary = pipeline.progress.summary(stored.id)
        has_crawled = summary.seeds_seen or summary.open or any(counts.spent for counts in summary.counts)
        if stored.replay_of != source or (stored.judged_only and has_crawled):
            raise CrawlpipeError(f"There is a crawl named {stored.name}: give --as another name, or forget that one.")
        if not stored.judged_only:
            return with_changes(stored, job.changes, "running")
        stored = forgotten(stored)
    return with_changes(replace(stored, settings=old.settings, replay_of=source), job.changes, "running")


async def _crawl_again(handing: Handing, reading: LogReader, job: _Replay, span: Span, old: Crawl, new: Crawl) -> None:
    pipeline, of_seeds = handing.pipeline, span.topic == "seeds"
    with open_copies() as copies:
        await (copy_seeds if of_seeds else copy_orders)(reading, old, span, copies)
        if not copies.count:
            raise _nothing(old, span)
        new = await store_crawl(pipeline, new)
        if of_seeds:
            ends = (await submit_seeds(pipeline, seeds_for(new, copies)))[new.name]
        else:
            ends = await send(pipeline, map(orders_message, orders_for(new, copies)))
    sentence = f"Replaying {plural(copies.count, 'seed' if of_seeds else 'URL')} as {new.name}."
    job.listing.end({"crawl": new.name, "topic": span.topic, "replayed": copies.count}, sentence)
    await handing.see_through(
        new, lambda: wait_until_finished(pipeline, new, ends) if of_seeds else handing.finished(new, ends)
    )


async def _judge_again(handing: Handing, reading: LogReader, job: _Replay, span: Span, old: Crawl, new: Crawl) -> None:
    pipeline = handing.pipeline
    async with open_retrial(reading, old) as retrial:
        await retrial.hold(span, new, job.processors)
        if not retrial.judged:
            raise _nothing(old, span)
        new = await store_crawl(pipeline, new)
        verdicts = await send(pipeline, retrial.verdicts())
        old, orders = await _hand_back(pipeline, retrial, old, job) if job.requeue else (old, {})
        _report(retrial, job)
    if await handing.provide_workers(old.name if job.requeue else new.name):
        await handing.finished(new, verdicts)
    else:
        say(f"No workers are running. `status` and `export` show {new.name} once one has run.")
    if job.requeue and (orders or pipeline.progress.summary(old.id).open):
        await handing.see_through(old, lambda: handing.finished(old, orders))


async def _hand_back(pipeline: Pipeline, retrial: Retrial, old: Crawl, job: _Replay) -> tuple[Crawl, dict[int, int]]:
    """Under its old settings, the crawl would drop the new links again."""
    changed = with_changes(old, job.changes)
    if changed.settings != old.settings:
        old = await store_crawl(pipeline, changed)
        say(f"The crawl {old.name} now has these settings too.")
    return old, await send(pipeline, map(orders_message, retrial.orders_for(old)))


def _report(retrial: Retrial, job: _Replay) -> None:
    listing, changed, links = job.listing, 0, 0
    listing.begin("changed")
    for each in retrial.changes():
        changed += 1
        listing.add(each, [f"{each.url}  {each.old_group} ({each.old_reason or '-'}) -> {each.group} ({each.reason})"])
    listing.begin("new_links")
    for link in retrial.new_links():
        links += 1
        listing.add(link, [f"{link.url}  newly in scope, from {link.via}"])
    judged = f"Judged {plural(retrial.judged, 'response')} as {job.new_name}"
    after = " They go to" if job.requeue else " --requeue hands them to"
    sentence = f"{judged}: {changed:,} changed group, {plural(links, 'link')} came into scope."
    fields = {"crawl": job.new_name, "topic": "fetched", "replayed": retrial.judged}
    listing.end(fields, sentence + (f"{after} {job.name}." if changed or links else ""))


def _nothing(old: Crawl, span: Span) -> CrawlpipeError:
    return CrawlpipeError(f"That stretch of {span.topic} holds nothing of the crawl {old.name} to replay.")
