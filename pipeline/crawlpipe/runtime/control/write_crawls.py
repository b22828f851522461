"""Writes changes to `crawls`, in batches, and so that no change undoes one that another command makes meanwhile."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from crawlpipe.kafka.consume.crawl_table import conditional_message
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.messages import event_message

Change = Callable[[Crawl], Crawl | None]  # Returns what the crawl becomes. None deletes its record.


class Update(NamedTuple):
    before: Crawl
    after: Crawl  # With its revision, unless it has no record.


async def update_crawls(pipeline: Pipeline, names: Iterable[str], change: Change) -> dict[str, Update]:
    """Applies `change` to each crawl, and again to any that another writer changed first. Publishes changes of state.

    A crawl with no record is passed as a default one, with revision 0.
    """
    table, pending, updates = pipeline.crawls, list(dict.fromkeys(names)), dict[str, Update]()
    await table.refresh()
    # An ignored record must not stay the last of its crawl, even if its writer has died. Kafka compacts a segment
    # only after a later write has closed it, so each writer stores those crawls again.
    to_rewrite = set(table.to_rewrite)
    while pending or to_rewrite:
        before = {name: table.named(name) for name in pending}
        wanted = {name: change(crawl) for name, crawl in before.items()}
        differing = {name: crawl for name, crawl in wanted.items() if crawl != table.crawls.get(name)}
        writes = {name: table.crawls.get(name) for name in to_rewrite} | differing
        written = await _write(pipeline, writes)
        ignored = writes.keys() - written.keys()
        applied = {name: Update(old, written.get(name, old)) for name, old in before.items() if name not in ignored}
        await _publish_events(pipeline, applied.values())
        updates |= applied
        pending, to_rewrite = [name for name in pending if name in ignored], ignored & table.to_rewrite
    return updates


async def _write(pipeline: Pipeline, writes: Mapping[str, Crawl | None]) -> dict[str, Crawl]:
    """Writes records that are based on the table as it is, and returns the crawls of those that have applied."""
    if not writes:
        return {}
    table = pipeline.crawls
    places = await pipeline.producer.publish([conditional_message(*each, table.revision) for each in writes.items()])
    await table.refresh()
    return {
        name: replace(crawl, revision=place.offset + 1) if crawl else Crawl(name)
        for (name, crawl), place in zip(writes.items(), places, strict=True)
        if place.offset not in table.ignored
    }


async def _publish_events(pipeline: Pipeline, updates: Iterable[Update]) -> None:
    events = [event_message(event, each.after.name, time.time()) for each in updates if (event := _event(*each))]
    await pipeline.producer.publish(events)


def _event(before: Crawl, after: Crawl) -> str | None:
    if not after.revision:
        return None
    if after.incarnation != before.incarnation:
        return "forgotten"
    if after.state == before.state or (before.state, after.state) == ("forgotten", "running"):
        return None
    return "resumed" if after.state == "running" else after.state
