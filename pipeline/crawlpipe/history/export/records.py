"""The `records` view: what processors emitted on each request's latest successful visit."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from crawlpipe.history.export.views import ExportRow
from crawlpipe.history.log.decode import DUPLICATE_REASONS
from crawlpipe.history.log.expired_records import require_unexpired
from crawlpipe.history.log.filters import ResultFilter
from crawlpipe.history.log.final_results import RESULTS_SCHEMA, FinalResults
from crawlpipe.history.log.page_verdicts import VERDICTS_SCHEMA, PageSuccesses
from crawlpipe.history.log.reader import LogReader
from crawlpipe.history.log.temp_database import temp_database
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Record
from crawlpipe.model.result_fields import SourceFields
from crawlpipe.model.seen_keys import seen_key
from crawlpipe.model.urls import host_of

_SCHEMA = """
CREATE TABLE visits (
    request TEXT PRIMARY KEY, time TEXT, part INTEGER, at INTEGER, plain INTEGER, url TEXT, records BLOB
);
CREATE INDEX by_time ON visits (time);
"""
# Of two responses on one partition of `fetched`, the offset tells the later, whatever the workers' clocks say.
# A visit with no context, as an internal redirect can make, never replaces one with a context.
_KEEP_LATEST = """
INSERT OR REPLACE INTO visits SELECT :request, :time, :part, :at, :plain, :url, :records WHERE NOT EXISTS (
    SELECT 1 FROM visits WHERE request = :request
    AND CASE WHEN plain != :plain THEN :plain WHEN part = :part THEN at > :at ELSE time > :time END
)
"""


class _Visit(msgspec.Struct):
    """The fields of a result that the view needs. Older results lack those with a default."""

    url: str
    reason: str
    fetched_at: str | None
    source: SourceFields
    request_digest: str | None = None
    context: Any = None
    records: msgspec.Raw = msgspec.Raw(b"null")


_decode_visit = msgspec.json.Decoder(_Visit).decode
_decode_records = msgspec.json.Decoder(list[dict[str, Any]] | None).decode


class RecordRows:
    """One row for each record, in the order fetched. The rows stay on disk, and can be iterated more than once."""

    def __init__(self, database: sqlite3.Connection, crawl: Crawl, wanted: ResultFilter) -> None:
        self._database, self._crawl, self._wanted = database, crawl, wanted

    def __iter__(self) -> Iterator[ExportRow]:
        for url, records in self._database.execute("SELECT url, records FROM visits ORDER BY time"):
            for record in _decode_records(records) or ():
                yield {"url": url, **record}

    async def load(self, reader: LogReader) -> None:
        verdicts = PageSuccesses(self._database, self._crawl)
        await verdicts.load(reader)
        if verdicts.has_earlier_rounds:  # After many 304s, only `orders` names the round that has the records.
            await require_unexpired(reader, self._crawl, "orders")
        results = FinalResults(self._database)
        results.add(verdicts.take())
        await results.read(reader, self.add)

    def add(self, results: list[Record]) -> None:
        """Takes successful results, in any order. A later visit replaces an earlier one even if it has no records."""
        for visit in (_decode_visit(result.value or b"") for result in results):
            if visit.reason in DUPLICATE_REASONS:  # `groups` can make them successful.
                continue
            matches = self._wanted.matches(Group.SUCCESSFUL, visit.reason, host_of(visit.url))
            row = {
                "request": seen_key(visit.url, self._crawl.settings.scope, visit.request_digest),
                "time": visit.fetched_at or "",
                "part": visit.source["partition"],
                "at": visit.source["offset"],
                "plain": visit.context is None,
                "url": visit.url,
                "records": bytes(visit.records) if matches else b"null",
            }
            self._database.execute(_KEEP_LATEST, row)


@contextmanager
def open_record_rows(crawl: Crawl, wanted: ResultFilter) -> Iterator[RecordRows]:
    with temp_database(RESULTS_SCHEMA + VERDICTS_SCHEMA + _SCHEMA) as database:
        yield RecordRows(database, crawl, wanted)


def has_records(result: Record) -> bool:
    value = result.value or b""
    return b'"records":[' in value and bytes(_decode_visit(value).records) != b"null"
