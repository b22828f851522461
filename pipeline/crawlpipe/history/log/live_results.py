"""The final results of a running crawl, each once: a result is given out only when a checkpoint has named it."""

import sqlite3
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager

from crawlpipe.history.log.final_results import ended_pages
from crawlpipe.history.log.reader import scratch
from crawlpipe.kafka.admin.offsets import ByPartition
from crawlpipe.kafka.consume.topic_reader import read_range
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.groups import FINAL_GROUPS, Group
from crawlpipe.model.messages import Record

_SCHEMA = """
CREATE TABLE places (grp TEXT, part INTEGER, at INTEGER, round INTEGER, PRIMARY KEY (grp, part, at)) WITHOUT ROWID;
CREATE INDEX rounds ON places (round, grp);
"""


class LiveResults:
    """The places that have been given out lie in a temporary file, so memory does not grow with the crawl."""

    def __init__(self, pipeline: Pipeline, crawl_id: str, index: sqlite3.Connection) -> None:
        self._pipeline, self._crawl_id, self._index = pipeline, crawl_id, index
        self._positions: ByPartition = {}
        self._round = 0

    async def skip_if_new(self) -> None:
        """A crawl with no orders yet has nothing in what other crawls have written."""
        ends = await self._pipeline.offsets.ends("frontier")
        await self._pipeline.progress.refresh()
        if not self._pipeline.progress.summary(self._crawl_id).admitted:
            self._positions = ends

    async def new(self) -> AsyncGenerator[list[Record]]:
        """Those that have ended since the last call, in batches."""
        self._round += 1
        await self._read_frontier()
        for group in FINAL_GROUPS:
            query = "SELECT part, min(at), max(at) + 1 FROM places WHERE round = ? AND grp = ? GROUP BY part"
            spans = self._index.execute(query, (self._round, group.value)).fetchall()
            starts, ends = {part: start for part, start, _ in spans}, {part: end for part, _, end in spans}
            async with aclosing(read_range(self._pipeline.cluster, group.topic, starts, ends)) as batches:
                async for records in batches:
                    yield [record for record in records if self._is_new(group, record)]

    async def _read_frontier(self) -> None:
        offsets = self._pipeline.offsets
        starts, ends = self._positions or await offsets.starts("frontier"), await offsets.written("frontier")
        async with aclosing(read_range(self._pipeline.cluster, "frontier", starts, ends)) as batches:
            async for records in batches:
                rows = [
                    (each.group.value, *each.result, self._round) for each, _ in ended_pages(records, self._crawl_id)
                ]
                self._index.executemany("INSERT OR IGNORE INTO places VALUES (?, ?, ?, ?)", rows)
        self._positions = ends

    def _is_new(self, group: Group, record: Record) -> bool:
        query = "SELECT round FROM places WHERE grp = ? AND part = ? AND at = ?"
        return bool(self._index.execute(query, (group.value, *record.place)).fetchone() == (self._round,))


@contextmanager
def open_live_results(pipeline: Pipeline, crawl_id: str) -> Iterator[LiveResults]:
    with scratch(_SCHEMA) as index:
        yield LiveResults(pipeline, crawl_id, index)
