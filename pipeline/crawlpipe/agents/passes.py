"""Begins a crawl's next pass, for `refresh` and for `refresh.every`."""

import asyncio
import time
from contextlib import suppress
from typing import NoReturn

from msgspec.structs import replace

from crawlpipe.kafka.admin.feature_topics import FeatureUnavailable
from crawlpipe.kafka.crawl_changes import write_changes
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.passes import next_pass

CHECK_SECONDS = 0.5


async def begin_next_pass(pipeline: Pipeline, finished: Crawl, allow_removals: bool = False) -> Crawl:
    """Stores the pass that follows a crawl's finished one, unless another writer has. Returns the crawl as stored."""
    ends: list[int] = []
    if finished.settings.output.documents:
        await pipeline.require("documents")
        ends = list((await pipeline.offsets.high_watermarks("documents")).values())
    summary = pipeline.progress.summary(finished.id)

    def change(stored: Crawl) -> Crawl:
        following = next_pass(stored.latest_pass, summary, time.time(), ends)
        is_same = (stored.id, stored.latest_pass.number) == (finished.id, finished.latest_pass.number)
        return replace(stored, latest_pass=replace(following, allow_removals=allow_removals)) if is_same else stored

    async for _ in write_changes(pipeline, [finished.name], change):
        pass
    return pipeline.crawls.named(finished.name)


def next_pass_at(pipeline: Pipeline, crawl: Crawl) -> float | None:
    """Returns when `refresh.every` begins the crawl's next pass, or None if it is not waiting for one."""
    every = crawl.settings.refresh.every
    if every is None or crawl.state != "running" or not pipeline.is_finished(crawl):
        return None
    return pipeline.progress.last_events[crawl.id].at + every


async def begin_due_passes(pipeline: Pipeline) -> NoReturn:
    """Begins each pass of `refresh.every` when it is due. The owner of partition 0 runs it."""
    crawls, names, revision = pipeline.crawls, set[str](), 0
    while True:
        names.update(crawl.name for crawl in crawls.changed_since(revision))
        names, revision = {name for name in names if crawls.named(name).settings.refresh.every}, crawls.revision
        for name in names:
            if (due := next_pass_at(pipeline, crawl := crawls.named(name))) and due <= time.time():
                with suppress(FeatureUnavailable):  # `status` reports it.
                    await begin_next_pass(pipeline, crawl)
        await asyncio.sleep(CHECK_SECONDS)
