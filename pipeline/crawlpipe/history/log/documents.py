"""Reads one crawl's documents, or their changes, from `documents`. The topic must exist: see `has_topics`.

It holds all crawls, and whatever older records compaction has not dropped yet. So the rows are gathered on disk.
"""

import asyncio
import sqlite3
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import msgspec

from crawlpipe.history.log.reader import LogReader, Span
from crawlpipe.history.log.state_records import decode_state
from crawlpipe.history.log.temp_database import temp_database
from crawlpipe.kafka.admin.offsets import ByPartition
from crawlpipe.model.documents import CHANGE_HEADER, SAME_AS_HEADER, document_key
from crawlpipe.model.messages import Record

DocumentRow = dict[str, Any]

BATCH_BYTES = 2**20

# `is_new` follows from a URL's first record in the range, `has_changed` from any, and `value` is its last.
_SCHEMA = "CREATE TABLE documents (url TEXT PRIMARY KEY, is_new INTEGER, has_changed INTEGER, value BLOB)"
_KEEP_LAST = """
INSERT INTO documents VALUES (?, ?, ?, ?)
ON CONFLICT DO UPDATE SET has_changed = has_changed OR excluded.has_changed, value = excluded.value
"""
_decode_row = msgspec.json.Decoder(DocumentRow).decode


async def read_documents(
    reader: LogReader, crawl_name: str, ends: ByPartition | None = None
) -> AsyncIterator[list[DocumentRow]]:
    """Yields the present documents in batches, sorted by URL. `ends` is by default the topic's present end."""
    with temp_database(_SCHEMA) as database:
        await _load(reader, crawl_name, {}, ends, database)
        async for batch in _select(database, "value IS NOT NULL"):
            yield [_decode_row(value) for _, _, value in batch]


async def read_changes(
    reader: LogReader, crawl_name: str, starts: ByPartition, ends: ByPartition | None = None
) -> AsyncIterator[list[DocumentRow]]:
    """Yields a row for each URL that has changed from `starts` on, in batches, sorted by URL.

    One that was added and removed again is a removal: compaction may hide that it was there before.
    """
    with temp_database(_SCHEMA) as database:
        await _load(reader, crawl_name, starts, ends, database)
        async for batch in _select(database, "has_changed"):
            yield [_change_row(crawl_name, *each) for each in batch]


async def has_written_documents(reader: LogReader, crawl_name: str) -> bool:
    """Whether the topic holds any record of the crawl, if only a tombstone."""
    prefix = document_key(crawl_name, "").encode()
    async with reader.batches(await reader.retained("documents")) as batches:
        async for records in batches:
            if any((record.key or b"").startswith(prefix) for record in records):
                return True
    return False


async def _load(
    reader: LogReader, crawl_name: str, starts: ByPartition, ends: ByPartition | None, database: sqlite3.Connection
) -> None:
    retained, prefix = await reader.retained("documents"), document_key(crawl_name, "").encode()
    firsts = {partition: max(first, starts.get(partition, 0)) for partition, first in retained.starts.items()}

    def add(record: Record) -> None:
        if not (record.key or b"").startswith(prefix) or (record.value and not decode_state(record, _is_row)):
            return
        start = starts.get(record.place.partition, 0)
        url = (record.key or b"").removeprefix(prefix).decode(errors="replace")
        is_new = start == 0 or record.header(CHANGE_HEADER) == b"added"  # Before offset 0 there was nothing.
        database.execute(_KEEP_LAST, (url, is_new, _changed_at(record) >= start, record.value or None))

    await reader.for_each(Span("documents", firsts, ends or retained.ends), add)


def _is_row(_key: str, value: bytes) -> bool:
    return "url" in _decode_row(value)


def _changed_at(record: Record) -> int:
    """Returns the offset at which the document got the title and text that it has in this record."""
    with suppress(ValueError):
        return int(record.header(SAME_AS_HEADER) or record.place.offset)
    return record.place.offset


async def _select(database: sqlite3.Connection, where: str) -> AsyncIterator[list[Any]]:
    batch, size = [], 0
    for row in database.execute(f"SELECT url, is_new, value FROM documents WHERE {where} ORDER BY url"):
        batch.append(row)
        if (size := size + len(row[0]) + len(row[2] or b"")) >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
            await asyncio.sleep(0)  # Lets Ctrl-C through.
    if batch:
        yield batch


def _change_row(crawl_name: str, url: str, is_new: bool, value: bytes | None) -> DocumentRow:
    if value is None:
        return {"crawl": crawl_name, "url": url, "change": "removed"}
    return _decode_row(value) | {"change": "added" if is_new else "changed"}
