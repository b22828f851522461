"""Which of the responses in `fetched` make up a crawl's archive."""

import sqlite3
from itertools import islice

from crawlpipe.history.export.warc import Archive
from crawlpipe.history.log.decode import belongs, head_of
from crawlpipe.history.log.filters import Filter
from crawlpipe.history.log.frontier_entries import FrontierEntries, open_entries
from crawlpipe.history.log.reader import LogReader, scratch
from crawlpipe.history.log.retention import require_whole
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.messages import PartitionOffset, Record
from crawlpipe.model.responses import Response, decode_response
from crawlpipe.model.urls import origin_of

ROBOTS_PER_READ = 64

_SCHEMA = """
CREATE TABLE used (origin TEXT, generation INTEGER, PRIMARY KEY (origin, generation)) WITHOUT ROWID;
CREATE TABLE borrowed (origin TEXT, generation INTEGER, part INTEGER, at INTEGER);
"""


async def archive_crawl(reading: LogReader, crawl: Crawl, wanted: Filter, archive: Archive) -> None:
    """Every response of every try. robots.txt serves all crawls, so the one that it obeyed may be another's."""
    await require_whole(reading, crawl, "fetched")
    with open_entries(reading, crawl) as entries, scratch(_SCHEMA) as database:
        if wanted.groups or wanted.reasons:
            await entries.load()
        chooser = _Chooser(crawl, wanted, entries, database)
        await reading.each(await reading.whole("fetched"), lambda each: _add(archive, each) if chooser(each) else None)
        rows = database.execute("SELECT part, at FROM borrowed JOIN used USING (origin, generation) ORDER BY part, at")
        while places := [PartitionOffset(*row) for row in islice(rows, ROBOTS_PER_READ)]:
            for record in (await reading.at("fetched", places)).values():
                _add(archive, record)


class _Chooser:
    def __init__(self, crawl: Crawl, wanted: Filter, entries: FrontierEntries, database: sqlite3.Connection) -> None:
        self._crawl, self._wanted, self._entries, self._database = crawl, wanted, entries, database

    def __call__(self, record: Record) -> bool:
        response = head_of(record)
        if response is None or not (belongs(response.order, self._crawl) and self._is_wanted(response)):
            if response and (robots_target := response.order.robots_target):
                row = (robots_target.origin, robots_target.generation, *record.place)
                self._database.execute("INSERT INTO borrowed VALUES (?, ?, ?, ?)", row)
            return False
        if not (response.order.robots_target or response.ignores_robots):
            used = (origin_of(response.order.url), response.turn.generation)
            self._database.execute("INSERT OR IGNORE INTO used VALUES (?, ?)", used)
        return True

    def _is_wanted(self, response: Response) -> bool:
        entry = self._entries.with_key(response.turn.key)
        return self._wanted.takes_ending(entry.final_verdict if entry else None, response.order.host)


def _add(archive: Archive, record: Record) -> None:
    try:
        response, body = decode_response(record.value or b"")
    except ValueError:  # The classify agent has rejected it.
        return
    for hop in response.hops:
        archive.add(hop, None)
    if response.exchange:
        archive.add(response.exchange, body)
