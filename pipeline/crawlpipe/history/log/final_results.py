"""Reads each order's final result once. After a crash a topic can hold two; the frontier names the one that counts."""

import sqlite3
from collections.abc import Callable, Iterable

from crawlpipe.frontier.records import FinalVerdict
from crawlpipe.history.log.reader import LogReader, Span
from crawlpipe.model.groups import FINAL_GROUPS, Group
from crawlpipe.model.messages import Record

RESULTS_SCHEMA = """
CREATE TABLE finals (grp TEXT, part INTEGER, at INTEGER, round INTEGER, PRIMARY KEY (grp, part, at)) WITHOUT ROWID;
"""


class FinalResults:
    """The offsets of the results that some verdicts name. Only those first added in the current `round` are read."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self.round = database, 0

    def add(self, verdicts: Iterable[FinalVerdict]) -> None:
        rows = ((verdict.group.value, *verdict.result, self.round) for verdict in verdicts)
        self._database.executemany("INSERT OR IGNORE INTO finals VALUES (?, ?, ?, ?)", rows)

    def span(self, group: Group) -> Span:
        query = "SELECT part, min(at), max(at) + 1 FROM finals WHERE round = ? AND grp = ? GROUP BY part"
        rows = self._database.execute(query, (self.round, group.value)).fetchall()
        return Span(group.topic, {part: start for part, start, _ in rows}, {part: end for part, _, end in rows})

    def among(self, group: Group, records: Iterable[Record]) -> list[Record]:
        execute, query = self._database.execute, "SELECT round FROM finals WHERE grp = ? AND part = ? AND at = ?"
        return [each for each in records if execute(query, (group.value, *each.place)).fetchone() == (self.round,)]

    async def read(self, reader: LogReader, handle: Callable[[list[Record]], None]) -> None:
        """Reads them in batches, group by group. It checks all spans first, so an export that must fail writes none."""
        spans = {group: await _retained_part(reader, self.span(group)) for group in FINAL_GROUPS}
        for group, span in spans.items():
            async with reader.batches(span) as batches:
                async for records in batches:
                    handle(self.among(group, records))


async def _retained_part(reader: LogReader, span: Span) -> Span:
    retained = await reader.retained(span.topic)
    starts = {partition: max(start, retained.starts[partition]) for partition, start in span.starts.items()}
    ends = {partition: min(end, retained.ends[partition]) for partition, end in span.ends.items()}
    if (starts, ends) != (span.starts, span.ends):
        reader.fail_unless_partial(span.topic)
    return Span(span.topic, starts, ends)
