"""Each order's final result, once. After a crash a topic can hold two, and the frontier names the one that counts."""

import sqlite3
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing

import msgspec

from crawlpipe.frontier.records import FinalVerdict
from crawlpipe.history.log.filters import Filter
from crawlpipe.history.log.reader import LogReader, Span, scratch
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.groups import FINAL_GROUPS, Group
from crawlpipe.model.messages import Record

_SCHEMA = "CREATE TABLE finals (grp TEXT, part INTEGER, at INTEGER, PRIMARY KEY (grp, part, at)) WITHOUT ROWID"


class _Located(msgspec.Struct, gc=False):
    host: str


class _Ended(msgspec.Struct, gc=False):
    order: _Located
    final_verdict: FinalVerdict | None = msgspec.field(default=None, name="ending")


_decode = msgspec.json.Decoder(_Ended).decode


def ended_pages(records: Iterable[Record], crawl_id: str) -> Iterator[tuple[FinalVerdict, str]]:
    """The ending and the host of each of the lane's pages that has ended, among records of `frontier`."""
    prefix = f"{crawl_id} ".encode()
    entries = (_decode(each.value) for each in records if each.value and (each.key or b"").startswith(prefix))
    return (
        (each.final_verdict, each.order.host) for each in entries if each.final_verdict and each.final_verdict.label
    )


async def chosen_pages(reading: LogReader, crawl: Crawl, wanted: Filter) -> AsyncGenerator[list[Record]]:
    """The frontier knows each group, reason and host, so no result is parsed."""
    with scratch(_SCHEMA) as index:
        async with reading.batches(await reading.whole("frontier")) as batches:
            async for records in batches:
                pages = ended_pages(records, crawl.id)
                _index(index, (ending for ending, host in pages if wanted.takes_ending(ending, host)))
        async with aclosing(_indexed(reading, index)) as batches:
            async for records in batches:
                yield records


async def results_of(reading: LogReader, endings: Iterable[FinalVerdict]) -> AsyncGenerator[list[Record]]:
    with scratch(_SCHEMA) as index:
        _index(index, endings)
        async with aclosing(_indexed(reading, index)) as batches:
            async for records in batches:
                yield records


async def _indexed(reading: LogReader, index: sqlite3.Connection) -> AsyncGenerator[list[Record]]:
    """In batches, group by group."""
    for group, span in await _spans(reading, index):
        async with reading.batches(span) as batches:
            async for records in batches:
                yield [record for record in records if _counts(index, group, record)]


def _index(index: sqlite3.Connection, endings: Iterable[FinalVerdict]) -> None:
    rows = ((ending.group.value, *ending.result) for ending in endings)
    index.executemany("INSERT OR IGNORE INTO finals VALUES (?, ?, ?)", rows)


async def _spans(reading: LogReader, index: sqlite3.Connection) -> list[tuple[Group, Span]]:
    """All are checked before any is read, so that nothing is written of an export that must fail."""
    spans, query = [], "SELECT part, min(at), max(at) + 1 FROM finals WHERE grp = ? GROUP BY part"
    for group in FINAL_GROUPS:
        bounds, held = index.execute(query, (group.value,)).fetchall(), await reading.whole(group.topic)
        if any(start < held.starts[part] or end > held.ends[part] for part, start, end in bounds):
            reading.miss(group.topic)
        starts = {part: max(start, held.starts[part]) for part, start, _ in bounds}
        spans.append((group, Span(group.topic, starts, {part: min(end, held.ends[part]) for part, _, end in bounds})))
    return spans


def _counts(index: sqlite3.Connection, group: Group, record: Record) -> bool:
    query = "SELECT 1 FROM finals WHERE grp = ? AND part = ? AND at = ?"
    return index.execute(query, (group.value, *record.place)).fetchone() is not None
