"""Chooses the pass that `refresh` runs, and keeps its changes until they have reached the user."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from crawlpipe.agents.passes import begin_next_pass
from crawlpipe.history.log.changes_start import EXPORT_AFRESH, ChangesUnknown, changes_start
from crawlpipe.history.log.positions import LogPosition
from crawlpipe.history.log.reader import LogReader
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.runtime.control.update_crawl import existing_crawl, update_crawl


class Refresh(NamedTuple):
    allow_removals: bool = False
    reports_changes: bool = False


async def require_refreshable(pipeline: Pipeline, name: str) -> None:
    if pipeline.progress.summary((await existing_crawl(pipeline, name)).id).repeats:
        raise UsageError(f"The crawl {name} has a seed with `every`, so no pass would end: use refresh.every instead.")


async def choose_pass(pipeline: Pipeline, crawl: Crawl, refresh: Refresh, say: Callable[[str], None]) -> Crawl:
    """Begins the next pass, unless the latest has never finished. Returns the crawl as stored."""
    last = pipeline.progress.last_events.get(crawl.id)
    if last and last.pass_number == crawl.latest_pass.number and last.has_finished:
        if crawl.latest_pass.unreported and refresh.reports_changes:
            say("The last refresh was stopped before it gave its changes, so they come with this one's.")
        crawl = await begin_next_pass(pipeline, crawl, refresh.allow_removals)
    else:
        say(f"The crawl {crawl.name} has an unfinished pass, and goes on with it.")

    def change(stored: Crawl) -> Crawl:
        now = stored.latest_pass
        allowed, unreported = now.allow_removals or refresh.allow_removals, now.unreported or refresh.reports_changes
        return replace(stored, latest_pass=replace(now, allow_removals=allowed, unreported=unreported))

    return await update_crawl(pipeline, crawl.name, change)


async def start_of_changes(pipeline: Pipeline, crawl: Crawl) -> LogPosition:
    """Returns where the changes of the crawl's latest pass begin in `documents`.

    If the topic no longer has them all, it raises, and gives them up so that the next `refresh` works.
    """
    offsets = crawl.latest_pass.documents_from
    start = LogPosition(tuple(enumerate(offsets)) if offsets else "start")
    try:
        await changes_start(LogReader(pipeline), start)
    except ChangesUnknown:
        await mark_reported(pipeline, crawl)
        raise CrawlpipeError(f"The topic no longer has all the changes of a stopped refresh. {EXPORT_AFRESH}") from None
    return start


async def mark_reported(pipeline: Pipeline, crawl: Crawl) -> None:
    """Notes that the changes of the crawl's latest pass have reached the user."""

    def change(stored: Crawl) -> Crawl:
        is_same = (stored.id, stored.latest_pass.number) == (crawl.id, crawl.latest_pass.number)
        return replace(stored, latest_pass=replace(stored.latest_pass, unreported=False)) if is_same else stored

    await update_crawl(pipeline, crawl.name, change)
