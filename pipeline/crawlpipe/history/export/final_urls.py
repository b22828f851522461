"""Where each URL of a crawl ended, through its redirects and its later visits."""

import sqlite3
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from crawlpipe.history.log.decode import ECHOES, ResultHead, read_brief
from crawlpipe.history.log.final_results import results_of
from crawlpipe.history.log.frontier_entries import FrontierEntries, open_entries
from crawlpipe.history.log.reader import LogReader, scratch
from crawlpipe.model.crawls import Crawl

MAX_HOPS = 32

_SCHEMA = "CREATE TABLE briefs (id TEXT PRIMARY KEY, value BLOB, links BLOB)"
_NO_LINKS = msgspec.Raw(b"null")


class End(NamedTuple):
    brief: ResultHead
    hops: int


class Endings:
    def __init__(self, entries: FrontierEntries, database: sqlite3.Connection) -> None:
        self.entries, self._database = entries, database

    def __iter__(self) -> Iterator[ResultHead]:
        return (read_brief(value) for (value,) in self._database.execute("SELECT value FROM briefs"))

    def add(self, brief: ResultHead) -> None:
        row = (brief.id, msgspec.json.encode(replace(brief, links=_NO_LINKS)), bytes(brief.links))
        self._database.execute("INSERT OR REPLACE INTO briefs VALUES (?, ?, ?)", row)

    def brief(self, id: str) -> ResultHead | None:
        row = self._database.execute("SELECT value FROM briefs WHERE id = ?", (id,)).fetchone()
        return read_brief(row[0]) if row else None

    def links(self, id: str) -> bytes:
        """As JSON."""
        row = self._database.execute("SELECT links FROM briefs WHERE id = ?", (id,)).fetchone()
        return bytes(row[0] if row else _NO_LINKS)

    def of_url(self, url: str) -> End | None:
        """None if it has not ended. A series that returns to a URL ends where it turned."""
        end, passed = None, set[str]()
        while len(passed) < MAX_HOPS and (entry := self.entries.latest(url)) and entry.order.id not in passed:
            if (brief := self.brief(entry.order.id)) is None:
                break
            passed.add(brief.id)
            end = End(brief, (end.hops + 1 if end else 0) + len(brief.chain) - len(entry.order.chain))
            if brief.reason != "redirected" or brief.location is None:
                break
            url = brief.location
        return end

    def of_answer(self, answer: ResultHead) -> End:
        """A seed's own answer stands, unless it only echoes another visit or its URL was fetched again."""
        own, latest = self.entries.with_id(answer.id), None
        if own:
            latest = self.entries.latest(own.order.url)
        again = own and latest and latest.order.refetch and latest.arrival > own.arrival
        if own and (again or answer.reason in ECHOES) and (end := self.of_url(own.order.url)):
            return End(end.brief, len(own.order.chain) + end.hops)
        return End(answer, len(answer.chain))


@asynccontextmanager
async def open_endings(reading: LogReader, crawl: Crawl) -> AsyncIterator[Endings]:
    with open_entries(reading, crawl) as entries, scratch(_SCHEMA) as database:
        await entries.load()
        endings = Endings(entries, database)
        async with aclosing(
            results_of(reading, (entry.final_verdict for _, entry in entries if entry.final_verdict))
        ) as batches:
            async for records in batches:
                for record in records:
                    endings.add(read_brief(record.value or b""))
        yield endings
