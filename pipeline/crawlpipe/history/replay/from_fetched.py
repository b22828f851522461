"""A replay from `fetched`: the response that ended each order is judged again, and the differences are kept."""

import sqlite3
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from crawlpipe.frontier.records import Entry
from crawlpipe.history.log.decode import head_of, message_in
from crawlpipe.history.log.frontier_entries import FrontierEntries, open_entries
from crawlpipe.history.log.reader import LogReader, Span, scratch
from crawlpipe.history.replay.reclassify import Rejudge, Rejudged
from crawlpipe.history.replay.requeue import order_again
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.frontier_messages import ReplayedOrder, Verdict
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Message, PartitionOffset, Record
from crawlpipe.model.orders import Links, Order, derive_id
from crawlpipe.model.orders_topic import orders_message
from crawlpipe.model.responses import decode_response
from crawlpipe.model.traps import seen_key
from crawlpipe.processors.chains import Processors, run_each

_SCHEMA = """
CREATE TABLE winners (key TEXT, turn INTEGER, ticket TEXT, PRIMARY KEY (key, turn)) WITHOUT ROWID;
CREATE TABLE taken (key TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE judged (arrival INTEGER, value BLOB);
CREATE TABLE changes (id TEXT, value BLOB);
CREATE TABLE leads (seen TEXT UNIQUE, depth INTEGER, value BLOB);
"""
_encode = msgspec.json.encode


class Change(Struct, frozen=True):
    url: str
    old_group: Group
    old_reason: str | None
    group: Group
    reason: str


class NewLink(Struct, frozen=True):
    url: str
    via: str | None


class _Case(NamedTuple):
    record: Record
    entry: Entry


class Retrial:
    def __init__(self, reading: LogReader, old: Crawl, entries: FrontierEntries, database: sqlite3.Connection) -> None:
        self._reading, self._old, self._entries, self._database = reading, old, entries, database
        self.judged = 0

    async def hold(self, span: Span, new: Crawl, processors: Processors) -> None:
        """Publishes the results under the new crawl. They count once the frontier has the `verdicts`."""
        await self._reading.each(await self._reading.whole("orders"), self._note_winner)
        async with self._reading.batches(span) as batches:
            async for records in batches:
                await self._judge([case for case in map(self._case, records) if case], new, processors)

    def verdicts(self) -> Iterator[Message]:
        """In the old crawl's order, so that each URL's latest visit stays its latest."""
        rows = self._database.execute("SELECT value FROM judged ORDER BY arrival")
        return (orders_message(msgspec.json.decode(value, type=ReplayedOrder)) for (value,) in rows)

    def changes(self) -> Iterator[Change]:
        rows = self._database.execute("SELECT value FROM changes")
        return (msgspec.json.decode(value, type=Change) for (value,) in rows)

    def new_links(self) -> Iterator[NewLink]:
        return (NewLink(order.url, order.chain[-1].url if order.chain else order.via) for order in self._leads())

    def orders_for(self, old: Crawl) -> Iterator[Order | Links]:
        """What changed group, unless it has been or is being visited again, and then the new links."""
        for (id,) in self._database.execute("SELECT id FROM changes"):
            entry = self._entries.with_id(id)
            assert entry is not None
            url = entry.order.url
            if entry.order.host and self._entries.latest(url) == entry and not self._entries.is_open(url):
                yield order_again(self._entries, entry, old)
        for lead in self._leads():
            own = replace(lead, crawl=old.name, incarnation=old.incarnation, revision=old.revision, answers_seed=False)
            yield own if own.chain else Links(replace(own, url=""), [own.url])

    def _leads(self) -> Iterator[Order]:
        return (
            msgspec.json.decode(value, type=Order) for (value,) in self._database.execute("SELECT value FROM leads")
        )

    def _note_winner(self, record: Record) -> None:
        """After a crash one turn can have two responses. The first verdict names the one that counts."""
        verdict = message_in(record)
        if isinstance(verdict, Verdict) and verdict.key.startswith(f"{self._old.id} "):
            row = (verdict.key, verdict.turn, verdict.dispatch_id)
            self._database.execute("INSERT OR IGNORE INTO winners VALUES (?, ?, ?)", row)

    def _case(self, record: Record) -> _Case | None:
        response = head_of(record) if record.header("crawl") == self._old.name.encode() else None
        entry = self._entries.with_key(response.turn.key) if response else None
        if not (response and entry and entry.final_verdict) or (turn := response.turn).number != entry.turn - 1:
            return None
        query = "SELECT 1 FROM winners WHERE key = ? AND turn = ? AND ticket != ?"
        if self._database.execute(query, (turn.key, turn.number, turn.dispatch_id)).fetchone():
            return None
        is_first = self._database.execute("INSERT OR IGNORE INTO taken VALUES (?)", (turn.key,)).rowcount
        return _Case(record, entry) if is_first else None

    async def _judge(self, cases: Sequence[_Case], new: Crawl, processors: Processors) -> None:
        log = self._reading.pipeline.producer
        rejudge = Rejudge(new, processors, log.limit)

        async def handle(case: _Case) -> Rejudged:
            return await rejudge(*decode_response(case.record.value or b""), case.record.place)

        answers = await run_each(handle, cases, [*processors.on_response, *processors.on_redirect])
        places = await log.publish([answer.result for answer in answers])
        for case, answer, place in zip(cases, answers, places, strict=True):
            self._keep(case.entry, answer, place)

    def _keep(self, entry: Entry, answer: Rejudged, place: PartitionOffset) -> None:
        assert entry.final_verdict is not None
        verdict, order = answer.verdict, replace(answer.order, cookies=())
        judged = ReplayedOrder(order, verdict.group, place, verdict.label, verdict.last_visit, entry.attempts)
        self._database.execute("INSERT INTO judged VALUES (?, ?)", (entry.arrival, _encode(judged)))
        self.judged += 1
        if answer.group is not entry.final_verdict.group:
            change = Change(
                order.url, entry.final_verdict.group, entry.final_verdict.label, answer.group, answer.reason
            )
            self._database.execute("INSERT INTO changes VALUES (?, ?)", (entry.order.id, _encode(change)))
        for lead in answer.leads:
            self._keep_lead(lead, entry.order)

    def _keep_lead(self, lead: Links | Order, parent: Order) -> None:
        """Of the ways to one URL, the shortest is kept."""
        if isinstance(lead, Links):
            orders = [replace(lead.template, url=url) for url in lead.urls if not self._entries.knows(url)]
        else:
            revisit = replace(lead, id=derive_id(parent.id, "revisit", lead.url))
            orders = [] if self._entries.knows(lead.url) else [revisit]
        self._database.executemany(
            "INSERT INTO leads VALUES (?, ?, ?) ON CONFLICT (seen) DO UPDATE "
            "SET depth = excluded.depth, value = excluded.value WHERE excluded.depth < depth",
            ((seen_key(order.url), order.depth, _encode(order)) for order in orders),
        )


@asynccontextmanager
async def open_retrial(reading: LogReader, old: Crawl) -> AsyncIterator[Retrial]:
    with open_entries(reading, old) as entries, scratch(_SCHEMA) as database:
        await entries.load()
        yield Retrial(reading, old, entries, database)
