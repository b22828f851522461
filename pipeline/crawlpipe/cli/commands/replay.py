"""`crawlpipe replay`"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import click
from msgspec.structs import replace

from crawlpipe.cli import options
from crawlpipe.cli.context import run_command
from crawlpipe.cli.output import StreamedReport
from crawlpipe.cli.progress import reader_with_progress
from crawlpipe.cli.run_orders import OrderRunner, refuse_if_cancelled, runner_options
from crawlpipe.history.log.positions import LogPosition
from crawlpipe.history.log.reader import LogReader, Span
from crawlpipe.history.replay.from_fetched import FetchedReplay, open_fetched_replay
from crawlpipe.history.replay.from_seeds_or_orders import (
    REPLAY_TOPICS,
    ReplayRange,
    open_spool,
    orders_for,
    seeds_for,
    spool_orders,
    spool_seeds,
)
from crawlpipe.history.replay.requeue import publish_in_batches
from crawlpipe.kafka.admin.offsets import ByPartition
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.display_text import plural
from crawlpipe.model.document_updates import RemoveDocuments, update_message
from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.model.orders_topic import orders_message
from crawlpipe.model.settings import RefreshSettings
from crawlpipe.processors.loading import load_processors
from crawlpipe.processors.selection import require_processors
from crawlpipe.runtime.control.forget import seeds_so_far
from crawlpipe.runtime.control.libraries import require_libraries
from crawlpipe.runtime.control.submit import submit_seeds, wait_for_seeds
from crawlpipe.runtime.control.update_crawl import (
    existing_crawl,
    next_incarnation,
    refuse_fixed_changes,
    update_crawl,
    with_changes,
)
from crawlpipe.runtime.control.wait import wait_for_orders
from crawlpipe.runtime.logs import tell_user


class _Replay(NamedTuple):
    name: str
    new_name: str
    log_range: ReplayRange
    changes: Mapping[str, Any]
    requeue: bool
    partial: bool
    report: StreamedReport


@options.command(example="replay news --topic fetched --from 6h --as news-check --config captcha.yaml")
@click.argument("name", type=options.NAME)
@click.option("--topic", type=click.Choice(REPLAY_TOPICS), required=True, help="What to replay.")
@click.option("--as", "new_name", type=options.NAME, required=True, metavar="NEW", help="The new crawl's name.")
@click.option("--from", "start", type=options.POSITION, default="start", help="Inclusive. Default: start.")
@click.option("--to", "end", type=options.POSITION, default="end", help="Exclusive. Default: end.")
@options.set_option
@click.option("--requeue", is_flag=True, help="With fetched: send what changed, and the settings, to the old crawl.")
@options.partial_option
@runner_options
@options.json_option
def replay(
    common: options.Common,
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
    """Make a new crawl from one crawl's records.

    From seeds it crawls again. From orders it fetches exactly those URLs. From fetched it makes no request, and
    classifies the stored responses under the crawl's own processors, or those of --config.
    """
    if new_name == name:
        raise UsageError("--as names a new crawl. To visit URLs again in the same one, use `crawlpipe requeue`.")
    if requeue and topic != "fetched":
        raise UsageError("--requeue acts on what a replay of fetched reports, so it needs --topic fetched.")
    load_processors(common.target.settings.processors)  # A wrong path is refused before the broker starts.
    log_range = ReplayRange(topic, start, end)
    job = _Replay(name, new_name, log_range, common.changes, requeue, partial, StreamedReport(as_json))
    run_command(common.target, "crawl", lambda context: _replay(OrderRunner(context, workers, wait), job))


async def _replay(runner: OrderRunner, job: _Replay) -> None:
    _, pipeline, tasks = runner.context
    await pipeline.follow_tables(tasks)
    old = await existing_crawl(pipeline, job.name)
    if job.requeue:
        refuse_if_cancelled(old)
    resumed = [] if job.log_range.topic == "fetched" else [job.new_name]
    await refuse_fixed_changes(pipeline, [job.name] if job.requeue else resumed, job.changes)
    new = await _new_crawl(pipeline, old, job)
    if (new.settings.output.text_form != "none" or new.settings.render.enabled) and await _classifies(runner, job):
        await require_libraries(new.settings, runner.context.services.target.settings)
    await pipeline.require_for(new.settings)
    if job.log_range.topic != "fetched":
        await runner.resume_setup(new if runner.setup.has_record(new) else old)
    else:
        if job.requeue:
            await runner.setup.check_others(old)
        runner.setup.resume(old)  # This process classifies, whoever else is running.
    with reader_with_progress(pipeline, job.partial) as reader:
        span = await job.log_range.locate(reader, old)
        await (_reclassify if span.topic == "fetched" else _refetch)(runner, reader, job, span, old, new)


async def _classifies(runner: OrderRunner, job: _Replay) -> bool:
    """Whether this process, or a worker that it starts, will classify responses."""
    return job.log_range.topic == "fetched" or await runner.will_start_workers()


async def _new_crawl(pipeline: Pipeline, old: Crawl, job: _Replay) -> Crawl:
    """Returns the crawl to replay into. A repeat resumes it, or for `fetched` replaces it, since processors change."""
    stored, source = pipeline.crawls.named(job.new_name), (old.id, job.log_range.topic)
    if stored in pipeline.known_crawls():
        summary = pipeline.progress.summary(stored.id)
        has_crawled = summary.seeds_seen or summary.open or any(counts.spent for counts in summary.counts)
        has_crawled = has_crawled or stored.latest_pass.number
        if stored.replay_of != source or (stored.is_fetched_replay and has_crawled):
            raise CrawlpipeError(f"There is a crawl named {stored.name}: give --as another name, or forget that one.")
        if not stored.is_fetched_replay:
            return with_changes(stored, job.changes, "running")
        stored = replace(next_incarnation(stored, await seeds_so_far(pipeline)), revision=stored.revision)
    settings = replace(old.settings, refresh=RefreshSettings())  # A replay is to end.
    return with_changes(replace(stored, settings=settings, replay_of=source), job.changes, "running")


async def _store_new(pipeline: Pipeline, new: Crawl, job: _Replay) -> Crawl:
    """Stores the crawl to replay into. Reading the log takes time, and a change made to it meanwhile must hold."""

    def change(stored: Crawl) -> Crawl:
        if stored.revision == new.revision:
            return new
        if (stored.id, stored.replay_of) == (new.id, new.replay_of):
            return with_changes(stored, job.changes)
        raise CrawlpipeError(f"Another command has changed the crawl {new.name} meanwhile: replay it again.")

    return await update_crawl(pipeline, new.name, change)


async def _refetch(runner: OrderRunner, reader: LogReader, job: _Replay, span: Span, old: Crawl, new: Crawl) -> None:
    pipeline, of_seeds = reader.pipeline, span.topic == "seeds"
    with open_spool() as copies:
        await (spool_seeds if of_seeds else spool_orders)(reader, old, span, copies)
        if not copies.count:
            raise _empty_range_error(old, span)
        new, earlier = await _store_new(pipeline, new, job), pipeline.progress.last_events.get(new.id)
        runner.keep_setup(new)
        if of_seeds:
            ends = (await submit_seeds(pipeline, seeds_for(new, copies), [new]))[new.name]
        else:
            ends = await publish_in_batches(pipeline, map(orders_message, orders_for(new, copies)))
    summary = f"Replaying {plural(copies.count, 'seed' if of_seeds else 'URL')} as {new.name}."
    job.report.end({"crawl": new.name, "topic": span.topic, "replayed": copies.count}, summary)
    await runner.run(
        new, lambda: wait_for_seeds(pipeline, new, ends, earlier) if of_seeds else wait_for_orders(pipeline, new, ends)
    )


async def _reclassify(runner: OrderRunner, reader: LogReader, job: _Replay, span: Span, old: Crawl, new: Crawl) -> None:
    worker = runner.context.services.target.settings
    pipeline, processors = reader.pipeline, load_processors(worker.processors)
    require_processors(processors, new.settings.use)
    async with open_fetched_replay(reader, old, worker.classify.timeout, worker.render.browser) as replayed:
        await replayed.run(span, new, processors)
        if not replayed.replayed:
            raise _empty_range_error(old, span)
        new = await _store_new(pipeline, new, job)
        runner.setup.keep(new)
        if job.requeue:
            runner.keep_setup(old)
        await _send_page_updates(pipeline, replayed, new)
        verdicts = await publish_in_batches(pipeline, replayed.verdict_messages())
        old, orders = await _requeue(pipeline, replayed, old, job) if job.requeue else (old, {})
        _report_changes(replayed, job)
    if await runner.ensure_workers(new.name, *([old.name] if job.requeue else [])):
        await wait_for_orders(pipeline, new, verdicts)
    else:
        tell_user(f"No workers are running. `status` and `export` show {new.name} once one has run.")
    if job.requeue and (orders or pipeline.progress.summary(old.id).open):
        await runner.run(old, lambda: wait_for_orders(pipeline, old, orders))


async def _send_page_updates(pipeline: Pipeline, replayed: FetchedReplay, new: Crawl) -> None:
    """First removes the documents that the name has had, or the agent would have their pages fetched to check them."""
    if new.incarnation and new.settings.output.documents:
        await pipeline.producer.publish([update_message(RemoveDocuments(new.name, new.incarnation))])
    await publish_in_batches(pipeline, replayed.page_updates)


async def _requeue(pipeline: Pipeline, replayed: FetchedReplay, old: Crawl, job: _Replay) -> tuple[Crawl, ByPartition]:
    """Sends the old crawl what changed, after the new settings. Without those it would drop the new links again."""
    if with_changes(old, job.changes).settings != old.settings:
        id = old.id
        old = await update_crawl(
            pipeline, old.name, lambda now: with_changes(now, job.changes) if now.id == id else now
        )
        if old.id != id:
            raise CrawlpipeError(f"Another command has just forgotten the crawl {old.name}.")
        tell_user(f"The crawl {old.name} now has these settings too.")
    return old, await publish_in_batches(pipeline, map(orders_message, replayed.requeue_orders(old)))


def _report_changes(replayed: FetchedReplay, job: _Replay) -> None:
    report, changed, links = job.report, 0, 0
    report.begin_list("changed")
    for each in replayed.changes():
        changed += 1
        report.add(each, [f"{each.url}  {each.old_group} ({each.old_reason or '-'}) -> {each.group} ({each.reason})"])
    report.begin_list("new_links")
    for link in replayed.new_links():
        links += 1
        report.add(link, [f"{link.url}  newly in scope, from {link.via}"])
    counted = f"Classified {plural(replayed.replayed, 'response')} as {job.new_name}"
    after = " They go to" if job.requeue else " --requeue hands them to"
    summary = f"{counted}: {changed:,} changed group, {plural(links, 'link')} came into scope."
    fields = {"crawl": job.new_name, "topic": "fetched", "replayed": replayed.replayed}
    report.end(fields, summary + (f"{after} {job.name}." if changed or links else ""))


def _empty_range_error(old: Crawl, span: Span) -> CrawlpipeError:
    return CrawlpipeError(f"That range of {span.topic} holds nothing of the crawl {old.name} to replay.")
