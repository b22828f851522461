"""What a replay of `fetched` tells the documents agent. It waits on disk until the new crawl is stored."""

import sqlite3
from collections.abc import Iterator, Sequence

from crawlpipe.history.log.decode import belongs_to, response_head_of
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.document_updates import decode_update, update_message
from crawlpipe.model.messages import Message, PartitionOffset, Record
from crawlpipe.model.orders import Purpose
from crawlpipe.model.responses import Response

UPDATES_SCHEMA = """
CREATE TABLE updates (part INTEGER, offset INTEGER, at REAL, value BLOB);
CREATE INDEX updates_by_source ON updates (part, offset);
"""


class ReplayUpdates:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._run = database.execute

    def __iter__(self) -> Iterator[Message]:
        """Yields them in the order of their responses, since what a visit means depends on those before it."""
        rows = self._run("SELECT value FROM updates ORDER BY at, rowid")
        return (update_message(decode_update(value)) for (value,) in rows)

    def put(self, source: PartitionOffset, at: float, updates: Sequence[Message]) -> None:
        """Stores a response's updates, in place of any that it gave before."""
        self._run("DELETE FROM updates WHERE part = ? AND offset = ?", source)
        for update in updates:
            self._run("INSERT INTO updates VALUES (?, ?, ?, ?)", (*source, at, update.value))


def telling_response(record: Record, crawl: Crawl) -> Response | None:
    """Returns the record's response if it is to a page of the crawl, and no 304."""
    response = response_head_of(crawl, record)
    if response is None or not belongs_to(response.order, crawl) or response.order.purpose is not Purpose.PAGE:
        return None
    return None if response.exchange and response.exchange.status == 304 else response
