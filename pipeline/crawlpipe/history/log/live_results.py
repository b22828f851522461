"""Follows the final results of a running crawl. Each is yielded once, and only when a checkpoint has named it."""

import sqlite3
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager

from crawlpipe.history.log.filters import EVERYTHING
from crawlpipe.history.log.final_results import RESULTS_SCHEMA, FinalResults
from crawlpipe.history.log.page_verdicts import VERDICTS_SCHEMA, PageVerdicts
from crawlpipe.history.log.temp_database import temp_database
from crawlpipe.kafka.admin.offsets import ByPartition
from crawlpipe.kafka.consume.topic_reader import read_range
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import crawl_name_of
from crawlpipe.model.groups import FINAL_GROUPS
from crawlpipe.model.messages import Record


class LiveResults:
    """It begins with the pass that is the crawl's latest when it is opened."""

    def __init__(self, pipeline: Pipeline, crawl_id: str, database: sqlite3.Connection) -> None:
        self._pipeline, self._crawl_id = pipeline, crawl_id
        crawl = pipeline.crawls.named(crawl_name_of(crawl_id))
        self._verdicts, self._results = PageVerdicts(database, crawl, EVERYTHING), FinalResults(database)
        self._positions: ByPartition = {}  # In `frontier`.

    async def skip_if_new(self) -> None:
        """Skips to the end of `frontier` if the crawl has no orders yet, since all before is of other crawls."""
        ends = await self._pipeline.offsets.ends("frontier")
        await self._pipeline.progress.refresh()
        if not self._pipeline.progress.summary(self._crawl_id).admitted:
            self._positions = ends

    async def read_new(self) -> AsyncGenerator[list[Record]]:
        """Yields the results of the orders that have ended since the last call, in batches."""
        self._results.round += 1
        offsets, cluster = self._pipeline.offsets, self._pipeline.cluster
        starts, ends = self._positions or await offsets.starts("frontier"), await offsets.high_watermarks("frontier")
        async with aclosing(read_range(cluster, "frontier", starts, ends)) as batches:
            async for records in batches:
                for record in records:
                    self._verdicts.add_from_frontier(record)
        self._results.add(self._verdicts.take())
        self._positions = ends
        for group in FINAL_GROUPS:
            async with aclosing(read_range(cluster, *self._results.span(group))) as batches:
                async for records in batches:
                    yield self._results.among(group, records)


@contextmanager
def open_live_results(pipeline: Pipeline, crawl_id: str) -> Iterator[LiveResults]:
    with temp_database(f"{RESULTS_SCHEMA} {VERDICTS_SCHEMA} CREATE INDEX by_round ON finals (round, grp);") as database:
        yield LiveResults(pipeline, crawl_id, database)
