"""Finds where each URL of a crawl ended, through its redirects and its later visits."""

import sqlite3
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from crawlpipe.history.log.decode import DUPLICATE_REASONS, ResultHead, decode_result_head
from crawlpipe.history.log.final_results import RESULTS_SCHEMA, FinalResults
from crawlpipe.history.log.frontier_entries import FrontierEntries, arrival_of, confirmed_success, open_frontier_entries
from crawlpipe.history.log.reader import LogReader
from crawlpipe.history.log.temp_database import temp_database
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.messages import Record
from crawlpipe.model.orders import Purpose

MAX_HOPS = 32

_SCHEMA = """
CREATE TABLE results (id TEXT PRIMARY KEY, value BLOB, links BLOB);
CREATE TABLE unchanged (part INTEGER, at INTEGER, id TEXT, PRIMARY KEY (part, at)) WITHOUT ROWID;
"""
_CONFIRMED = ("group", "reason", "detail", "status", "content_type", "title", "fetched_at", "links")
_NO_LINKS = msgspec.Raw(b"null")


class FinalUrl(NamedTuple):
    result: ResultHead
    hops: int


class FinalUrlIndex:
    """A crawl's final results by order id. Their links are stored apart, since few look-ups need them."""

    def __init__(self, entries: FrontierEntries, database: sqlite3.Connection) -> None:
        self.entries, self._database = entries, database

    def results(self) -> Iterator[ResultHead]:
        return (decode_result_head(value) for (value,) in self._database.execute("SELECT value FROM results"))

    async def load(self, reader: LogReader) -> None:
        """Reads the latest pass's results. A 304 gets the outcome and the links of the success that it confirms."""
        finals = FinalResults(self._database)
        with temp_database(RESULTS_SCHEMA) as database:
            successes = FinalResults(database)
            for _, entry in self.entries:
                if (final := self.entries.current_verdict(entry)) and entry.order.purpose is not Purpose.LINKS:
                    finals.add([final])
                    if success := confirmed_success(entry):
                        successes.add([success])
                        self._database.execute(
                            "REPLACE INTO unchanged VALUES (?, ?, ?)", (*success.result, entry.order.id)
                        )
            await finals.read(reader, self._add)
            await successes.read(reader, self._add_confirmed)

    def _add(self, records: list[Record]) -> None:
        for record in records:
            self._store(decode_result_head(record.value or b""))

    def _add_confirmed(self, records: list[Record]) -> None:
        for record in records:
            (id,) = self._database.execute(
                "SELECT id FROM unchanged WHERE part = ? AND at = ?", record.place
            ).fetchone()
            if own := self.result(id):
                success = decode_result_head(record.value or b"")
                self._store(replace(own, **{name: getattr(success, name) for name in _CONFIRMED}))

    def _store(self, result: ResultHead) -> None:
        row = (result.id, msgspec.json.encode(replace(result, links=_NO_LINKS)), bytes(result.links))
        self._database.execute("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", row)

    def result(self, id: str) -> ResultHead | None:
        row = self._database.execute("SELECT value FROM results WHERE id = ?", (id,)).fetchone()
        return decode_result_head(row[0]) if row else None

    def links_json(self, id: str) -> bytes:
        row = self._database.execute("SELECT links FROM results WHERE id = ?", (id,)).fetchone()
        return bytes(row[0] if row else _NO_LINKS)

    def for_url(self, url: str, request_digest: str | None = None) -> FinalUrl | None:
        """Follows a request's redirects. Returns None if it has not ended. A loop ends at the hop that turns back."""
        final, visited = None, set[str]()
        while len(visited) < MAX_HOPS and (entry := self.entries.latest_visit(url, request_digest)):
            if entry.order.id in visited or (result := self.result(entry.order.id)) is None:
                break
            visited.add(result.id)
            final = FinalUrl(result, (final.hops + 1 if final else 0) + len(result.chain) - len(entry.order.chain))
            if result.reason != "redirected" or result.location is None:
                break
            url = result.location
        return final

    def for_seed(self, answer: ResultHead) -> FinalUrl:
        """Returns the result that answered the seed, unless that is a duplicate or its URL was fetched again."""
        if own := self.entries.by_id(answer.id):
            request = own.order.url, own.order.request_digest
            latest = self.entries.latest_visit(*request)
            refetched = latest and latest.order.refetch and arrival_of(latest) > arrival_of(own)
            if (refetched or answer.reason in DUPLICATE_REASONS) and (final := self.for_url(*request)):
                return FinalUrl(final.result, len(own.order.chain) + final.hops)
        return FinalUrl(answer, len(answer.chain))


@asynccontextmanager
async def open_final_urls(reader: LogReader, crawl: Crawl) -> AsyncIterator[FinalUrlIndex]:
    with open_frontier_entries(reader, crawl) as entries, temp_database(RESULTS_SCHEMA + _SCHEMA) as database:
        await entries.load()
        final_urls = FinalUrlIndex(entries, database)
        await final_urls.load(reader)
        yield final_urls
