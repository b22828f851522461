"""A stretch of one crawl's `seeds` or `orders`, as the messages that start a new crawl."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from crawlpipe.history.log.decode import message_in
from crawlpipe.history.log.frontier_entries import FrontierEntries, open_entries
from crawlpipe.history.log.positions import END, START, LogPosition
from crawlpipe.history.log.reader import LogReader, Span, scratch
from crawlpipe.history.log.retention import require_whole, seed_for
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.errors import UsageError
from crawlpipe.model.frontier_messages import ReplayedOrder, Verdict
from crawlpipe.model.messages import Record
from crawlpipe.model.orders import Links, Order, Role, derive_id
from crawlpipe.model.seeds import Seed
from crawlpipe.model.traps import seen_key

TOPICS = ("seeds", "orders", "fetched")


@dataclass(frozen=True)
class Stretch:
    """`start` is inclusive and `end` exclusive. A list of offsets leaves out the partitions that it does not name."""

    topic: str
    start: LogPosition = START
    end: LogPosition = END

    async def locate(self, reading: LogReader, crawl: Crawl) -> Span:
        """Raises CrawlpipeError if it may reach into deleted records, and some of the crawl's are among those."""
        offsets, held = reading.pipeline.offsets, await reading.whole(self.topic)
        starts = await self.start.resolve(offsets, self.topic, "end")
        ends = await self.end.resolve(offsets, self.topic, "start")
        if self._is_backwards():
            raise UsageError("--from lies after --to.")
        exact = self.start.names_offsets  # A time cannot tell the first record that is held from those before it.
        if any(first and starts[number] < first + (not exact) for number, first in held.starts.items()):
            await require_whole(reading, crawl, self.topic)
        return Span(self.topic, {number: max(starts[number], first) for number, first in held.starts.items()}, ends)

    def _is_backwards(self) -> bool:
        start, end = self.start.place, self.end.place
        if isinstance(start, tuple) and isinstance(end, tuple):
            return any(offset > dict(end).get(number, offset) for number, offset in start)
        return isinstance(start, float) and isinstance(end, float) and start > end


class Copies:
    """Values on disk, each key once, in the order in which they came."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self.count = database, 0

    def __iter__(self) -> Iterator[bytes]:
        return (value for (value,) in self._database.execute("SELECT value FROM copies ORDER BY at, rowid"))

    def add(self, key: str, at: float, value: object) -> None:
        row = (key, at, msgspec.json.encode(value))
        self.count += self._database.execute("INSERT OR IGNORE INTO copies VALUES (?, ?, ?)", row).rowcount


@contextmanager
def open_copies() -> Iterator[Copies]:
    with scratch("CREATE TABLE copies (key TEXT UNIQUE, at REAL, value BLOB)") as database:
        yield Copies(database)


async def copy_seeds(reading: LogReader, crawl: Crawl, span: Span, copies: Copies) -> None:
    with open_entries(reading, crawl) as entries:
        await entries.load()
        await reading.each(span, lambda record: _copy_seed(record, crawl, entries, copies))


def seeds_for(new: Crawl, copies: Copies) -> Iterator[Seed]:
    return (replace(msgspec.json.decode(value, type=Seed), crawl=new.name) for value in copies)


async def copy_orders(reading: LogReader, crawl: Crawl, span: Span, copies: Copies) -> None:
    def take(record: Record) -> None:
        for order in _orders_in(record):
            if order.crawl_id == crawl.id and order.host:
                copies.add(seen_key(order.url), record.time, order)

    await reading.each(span, take)


def orders_for(new: Crawl, copies: Copies) -> Iterator[Order]:
    """Each leads to nothing. Its id derives from its URL, so the same replay again adds nothing."""
    for value in copies:
        old = msgspec.json.decode(value, type=Order)
        id = derive_id(new.id, "alone", seen_key(old.url))
        alone = old.child(id, old.url, old.host, Role.ALONE, old.priority, old.depth)
        yield replace(alone, crawl=new.name, incarnation=new.incarnation, revision=new.revision, via=old.via)


def _copy_seed(record: Record, crawl: Crawl, entries: FrontierEntries, copies: Copies) -> None:
    """A seed names no incarnation. It is this one's if the frontier has the very order that it makes."""
    if found := seed_for(record, crawl):
        seed, order = found
        if (entry := entries.with_id(order.id)) and entry.order.lineage == order.lineage:
            id = "{}:{}".format(*record.place) if seed.id is None else seed.id  # So that it can be sent twice.
            copies.add(order.id, record.time, replace(seed, id=id))


def _orders_in(record: Record) -> list[Order]:
    match message_in(record):
        case (Order() as order) | ReplayedOrder(order=order):
            return [order]
        case Links() as links:
            return [replace(links.template, url=url) for url in links.urls]
        case Verdict(prerequisite=Order() as awaited):
            return [awaited]
    return []
