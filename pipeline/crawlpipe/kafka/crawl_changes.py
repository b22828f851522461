"""Writes changes to `crawls`, in batches, and so that no change undoes one that another writer makes meanwhile."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from crawlpipe.kafka.consume.crawl_table import conditional_message
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.features import features_of

Change = Callable[[Crawl], Crawl | None]  # Returns what the crawl becomes. None deletes its record.


class Update(NamedTuple):
    before: Crawl
    after: Crawl  # With its revision, unless it has no record.


async def write_changes(pipeline: Pipeline, names: Iterable[str], change: Change) -> AsyncIterator[dict[str, Update]]:
    """Applies `change` to each crawl, and again to any that another writer changed first. Yields each round's updates.

    A crawl with no record is passed as a default one, with revision 0. If a crawl would begin to ask for a feature
    that the cluster refuses, FeatureUnavailable is raised, and nothing of that round is written.
    """
    table, pending = pipeline.crawls, list(dict.fromkeys(names))
    await table.refresh()
    # An ignored record must not stay the last of its crawl, even if its writer has died. Kafka compacts a segment
    # only after a later write has closed it, so each writer stores those crawls again.
    to_rewrite = set(table.to_rewrite)
    while pending or to_rewrite:
        before = {name: table.named(name) for name in pending}
        wanted = {name: change(crawl) for name, crawl in before.items()}
        differing = {name: crawl for name, crawl in wanted.items() if crawl != table.crawls.get(name)}
        if new := _new_features(before, differing) - pipeline.required:
            await pipeline.require(min(new))
            continue  # The table may have moved on meanwhile, and a write is based on the table as it is.
        writes = {name: table.crawls.get(name) for name in to_rewrite} | differing
        written = await _write(pipeline, writes)
        ignored = writes.keys() - written.keys()
        yield {name: Update(old, written.get(name, old)) for name, old in before.items() if name not in ignored}
        pending, to_rewrite = [name for name in pending if name in ignored], ignored & table.to_rewrite


def _new_features(before: Mapping[str, Crawl], after: Mapping[str, Crawl | None]) -> set[str]:
    """Returns the features that the changes turn on. So a crawl whose feature is refused can still be steered."""
    return {
        feature
        for name, crawl in after.items()
        if crawl
        for feature in features_of(crawl.settings)
        if crawl.id != before[name].id or feature not in features_of(before[name].settings)
    }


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
