"""Replays a range of one crawl's `seeds` or `orders`, as the messages that start a new crawl."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from crawlpipe.agents.admit import seed_position
from crawlpipe.history.log.decode import frontier_message_in, orders_in, seed_and_order
from crawlpipe.history.log.expired_records import require_unexpired
from crawlpipe.history.log.frontier_entries import FrontierEntries, open_frontier_entries
from crawlpipe.history.log.positions import END, START, LogPosition
from crawlpipe.history.log.reader import LogReader, Span
from crawlpipe.history.log.temp_database import temp_database
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.errors import UsageError
from crawlpipe.model.frontier_messages import Verdict
from crawlpipe.model.messages import Record
from crawlpipe.model.orders import Order, Purpose, Role, derive_id
from crawlpipe.model.seeds import Seed
from crawlpipe.model.seen_keys import seen_key

REPLAY_TOPICS = ("seeds", "orders", "fetched")


@dataclass(frozen=True)
class ReplayRange:
    """From `start` up to but without `end`. A list of offsets leaves out the partitions that it does not name."""

    topic: str
    start: LogPosition = START
    end: LogPosition = END

    async def locate(self, reader: LogReader, crawl: Crawl) -> Span:
        """Returns its offsets. Raises CrawlpipeError if it may reach into deleted records, some of them the crawl's."""
        offsets, retained = reader.pipeline.offsets, await reader.retained(self.topic)
        starts = await self.start.resolve(offsets, self.topic, "end")
        ends = await self.end.resolve(offsets, self.topic, "start")
        if self._is_backwards():
            raise UsageError("--from lies after --to.")
        exact = self.start.names_offsets  # A time cannot tell the first retained record from those before it.
        if any(first and starts[number] < first + (not exact) for number, first in retained.starts.items()):
            await require_unexpired(reader, crawl, self.topic)
        return Span(self.topic, {number: max(starts[number], first) for number, first in retained.starts.items()}, ends)

    def _is_backwards(self) -> bool:
        start, end = self.start.place, self.end.place
        if isinstance(start, tuple) and isinstance(end, tuple):
            return any(offset > dict(end).get(number, offset) for number, offset in start)
        return isinstance(start, float) and isinstance(end, float) and start > end


class ReplaySpool:
    """The seeds or orders to replay, on disk: each key once, in order of time."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self.count = database, 0

    def __iter__(self) -> Iterator[bytes]:
        return (value for (value,) in self._database.execute("SELECT value FROM spool ORDER BY at, rowid"))

    def add(self, key: str, at: float, value: object) -> None:
        row = (key, at, msgspec.json.encode(value))
        self.count += self._database.execute("INSERT OR IGNORE INTO spool VALUES (?, ?, ?)", row).rowcount

    def add_context(self, key: str, order: Order) -> None:
        """Replaces the order under that key by one that has a context, unless it has one itself."""
        query = "UPDATE spool SET value = ? WHERE key = ? AND json_type(CAST(value AS TEXT), '$.context') IS NULL"
        self._database.execute(query, (msgspec.json.encode(order), key))


@contextmanager
def open_spool() -> Iterator[ReplaySpool]:
    with temp_database("CREATE TABLE spool (key TEXT UNIQUE, at REAL, value BLOB)") as database:
        yield ReplaySpool(database)


async def spool_seeds(reader: LogReader, crawl: Crawl, span: Span, spool: ReplaySpool) -> None:
    """Spools this incarnation's seeds. A seed names none, so the frontier must have the very order that it makes."""

    def copy(record: Record) -> None:
        if found := seed_and_order(record, crawl, topic):
            seed, order = found
            if (entry := entries.by_id(order.id)) and entry.order.lineage == order.lineage:
                position = ":".join(map(str, seed_position(record.place, topic)))  # So that it can be sent twice.
                spool.add(order.id, record.time, replace(seed, id=position if seed.id is None else seed.id))

    topic = await reader.pipeline.crawls.seeds_topic()
    with open_frontier_entries(reader, crawl) as entries:
        await entries.load()
        await reader.for_each(span, copy)


def seeds_for(new: Crawl, spool: ReplaySpool) -> Iterator[Seed]:
    return (replace(msgspec.json.decode(value, type=Seed), crawl=new.name) for value in spool)


async def spool_orders(reader: LogReader, crawl: Crawl, span: Span, spool: ReplaySpool) -> None:
    """Spools each request once. A pass sends no orders for the URLs that it knows, so its verdicts stand for them."""

    def copy(record: Record) -> None:
        message = frontier_message_in(record)
        for order in _refreshed(entries, message) if isinstance(message, Verdict) else ():
            add(order, record.time)
        for order in orders_in(message):
            add(order, record.time)

    def add(order: Order, at: float) -> None:
        if order.crawl_id == crawl.id and order.host and order.purpose not in (Purpose.LOGIN, Purpose.RESOURCE):
            spool.add(key := seen_key(order.url, crawl.settings.scope, order.request_digest), at, order)
            if order.context is not None:
                spool.add_context(key, order)

    with open_frontier_entries(reader, crawl) as entries:
        if crawl.latest_pass.number:
            await entries.load()
        await reader.for_each(span, copy)


def _refreshed(entries: FrontierEntries, verdict: Verdict) -> list[Order]:
    entry = entries.by_key(verdict.key)
    return [entry.order] if entry and entry.pass_turn else []


def orders_for(new: Crawl, spool: ReplaySpool) -> Iterator[Order]:
    """Yields orders that follow no link or redirect. Each id derives from the URL, so a second replay adds nothing."""
    for value in spool:
        old = msgspec.json.decode(value, type=Order)
        id = derive_id(new.id, "alone", seen_key(old.url, new.settings.scope, old.request_digest))
        is_no_document = new.settings.output.documents and old.role in (Role.ASSET, Role.OUTLINK)
        child = old.child(
            id, old.url, old.host, Role.OUTLINK if is_no_document else Role.ALONE, old.priority, old.depth
        )
        alone = replace(child, post=old.post, posted=old.posted, context=old.context)
        yield replace(alone, crawl=new.name, incarnation=new.incarnation, revision=new.revision, via=old.via)
