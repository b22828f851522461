"""Looks up a crawl, and changes its settings and state. Changes are written to `crawls`, and so survive restarts."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from msgspec.structs import replace

from crawlpipe.inputs.config.load import apply_changes
from crawlpipe.kafka.admin.offsets import has_reached
from crawlpipe.kafka.consume.crawl_table import crawl_message
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl, CrawlState
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.messages import event_message
from crawlpipe.topology import ADMIT


async def existing_crawl(pipeline: Pipeline, name: str) -> Crawl:
    await pipeline.refresh_tables()
    crawls = {crawl.name: crawl for crawl in pipeline.known_crawls()}
    if name in crawls:
        return crawls[name]
    similar = get_close_matches(name, crawls, n=3, cutoff=0.5) or list(crawls)[-5:]
    raise CrawlpipeError(f"There is no crawl named {name}" + (f"; there is {', '.join(similar)}." if similar else "."))


async def store_crawl(pipeline: Pipeline, crawl: Crawl) -> Crawl:
    """Writes the crawl if it has changed, with an event for a change of state. Returns it as stored."""
    stored = pipeline.crawls.named(crawl.name)
    if crawl == stored and stored.revision:
        return crawl
    (place,) = await pipeline.producer.publish([crawl_message(crawl)])
    if crawl.incarnation != stored.incarnation:
        await pipeline.producer.publish([event_message("forgotten", crawl.name, time.time())])
    elif crawl.state != stored.state and (stored.state, crawl.state) != ("forgotten", "running"):
        event = "resumed" if crawl.state == "running" else crawl.state
        await pipeline.producer.publish([event_message(event, crawl.name, time.time())])
    return await pipeline.crawls.get(crawl.name, place.offset + 1)


async def store_settings(pipeline: Pipeline, names: Iterable[str], changes: Mapping[str, Any]) -> list[Crawl]:
    """Applies the changes to each of these crawls, and returns them as stored."""
    await pipeline.crawls.refresh()
    return [await store_crawl(pipeline, with_changes(pipeline.crawls.named(name), changes)) for name in sorted(names)]


def next_incarnation(crawl: Crawl) -> Crawl:
    """Returns the crawl's next incarnation, for which no earlier id, seen URL or setting counts."""
    return Crawl(crawl.name, crawl.incarnation + 1, "forgotten")


def with_changes(crawl: Crawl, changes: Mapping[str, Any], state: CrawlState | None = None) -> Crawl:
    current_state = "running" if crawl.state == "forgotten" else crawl.state
    return replace(crawl, settings=apply_changes(crawl.settings, changes), state=state or current_state)


async def pause_crawls(pipeline: Pipeline, crawls: Sequence[Crawl]) -> list[str]:
    for crawl in crawls:
        await store_crawl(pipeline, replace(crawl, state="paused"))
    return [crawl.name for crawl in crawls]


async def pause_others(pipeline: Pipeline, name: str, say: Callable[[str], None]) -> None:
    """Pauses every other unfinished crawl. One with no counts yet is unfinished if its orders may be in transit."""
    others = [crawl for crawl in pipeline.active_crawls() if crawl.name != name]
    if others and await _all_orders_checkpointed(pipeline):
        others = [crawl for crawl in others if pipeline.progress.summary(crawl.id).open]
    for other in await pause_crawls(pipeline, others):
        say(f"Paused the unfinished crawl {other}. `crawlpipe crawl --name {other}` goes on with it.")


async def _all_orders_checkpointed(pipeline: Pipeline) -> bool:
    offsets = pipeline.offsets
    admitted = has_reached(await offsets.committed(ADMIT), await offsets.ends("seeds"))
    return admitted and has_reached(pipeline.progress.checkpointed, await offsets.ends("orders"))
