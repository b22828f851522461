"""Replays `fetched`: classifies again the response that ended each order, and keeps the differences."""

import sqlite3
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from crawlpipe.agents.classify.parser_pool import ParserPool, running_parsers
from crawlpipe.agents.render.browser import Browser
from crawlpipe.agents.render.renderer import Renderer
from crawlpipe.frontier.records import Entry
from crawlpipe.history.log.decode import orders_in
from crawlpipe.history.log.frontier_entries import FrontierEntries, arrival_of, open_frontier_entries
from crawlpipe.history.log.reader import LogReader, Span
from crawlpipe.history.log.temp_database import temp_database
from crawlpipe.history.replay.contexts import CONTEXTS_SCHEMA, ReplayContexts
from crawlpipe.history.replay.ending_responses import ENDINGS_SCHEMA, EndingResponses, Stored, standing_verdict
from crawlpipe.history.replay.page_updates import UPDATES_SCHEMA, ReplayUpdates, telling_response
from crawlpipe.history.replay.reclassify import Reclassified, Reclassifier, batches_to_fill_the_cores
from crawlpipe.history.replay.requeue import requeue_order
from crawlpipe.history.replay.stored_renders import StoredRenders
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.frontier_messages import ReplayedOrder
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Message, PartitionOffset, Record
from crawlpipe.model.orders import Links, Order
from crawlpipe.model.orders_topic import order_of, orders_message
from crawlpipe.processors.chains import MAX_PROCESSOR_SECONDS, Processors

_SCHEMA = """
CREATE TABLE verdicts (id TEXT UNIQUE, arrival INTEGER, value BLOB);
CREATE TABLE changes (id TEXT UNIQUE, value BLOB);
CREATE TABLE new_orders (seen TEXT UNIQUE, plain INTEGER, depth INTEGER, value BLOB);
"""
_encode = msgspec.json.encode
_T = TypeVar("_T")


class GroupChange(Struct, frozen=True):
    url: str
    old_group: Group
    old_reason: str | None
    group: Group
    reason: str


class NewLink(Struct, frozen=True):
    url: str
    via: str | None


class FetchedReplay:
    def __init__(
        self,
        reader: LogReader,
        old: Crawl,
        entries: FrontierEntries,
        database: sqlite3.Connection,
        parsers: ParserPool,
        browser: Browser,
    ) -> None:
        self._reader, self._old, self._entries, self._database = reader, old, entries, database
        self._contexts, self._parsers, self.replayed = ReplayContexts(database), parsers, 0
        self._endings, self.page_updates = EndingResponses(entries, database), ReplayUpdates(database)
        self._renders = StoredRenders(reader, Renderer(browser))

    async def run(self, span: Span, new: Crawl, processors: Processors) -> None:
        """Classifies the responses and publishes the new crawl's results, which count once `verdicts` are sent."""
        await self._endings.load()
        async with self._reader.batches(span) as batches:
            async for records in batches_to_fill_the_cores(batches, new):
                responses = list(filter(None, map(self._endings.select, records)))
                self.replayed += len(responses)
                await self._first_reading(responses, new, processors)
                if new.settings.output.documents and self._old.latest_pass.number:
                    selected = {each.record.place for each in responses}
                    await self._read_for_documents(
                        [each for each in records if each.place not in selected], new, processors
                    )
        await self._later_readings(new, processors)

    def verdict_messages(self) -> Iterator[Message]:
        """Yields them in the old crawl's order, so that each URL's latest visit stays its latest."""
        return map(orders_message, self._load(ReplayedOrder, "verdicts ORDER BY arrival"))

    def changes(self) -> Iterator[GroupChange]:
        return self._load(GroupChange, "changes")

    def new_links(self) -> Iterator[NewLink]:
        orders = self._load(Order, "new_orders")
        return (NewLink(order.url, order.chain[-1].url if order.chain else order.via) for order in orders)

    def requeue_orders(self, old: Crawl) -> Iterator[Order | Links]:
        """Yields orders for what changed group, unless it has been or is being visited again, and for the new links."""
        for (id,) in self._database.execute("SELECT id FROM changes"):
            entry = self._entries.by_id(id)
            assert entry is not None
            request = entry.order.url, entry.order.request_digest
            if (
                entry.order.host
                and self._entries.latest_visit(*request) == entry
                and not self._entries.is_open(*request)
            ):
                yield requeue_order(self._entries, entry, old)
        for order in self._load(Order, "new_orders"):
            own = replace(order, crawl=old.name, incarnation=old.incarnation, revision=old.revision, answers_seed=False)
            yield own if own.chain else Links(replace(own, url=""), [own.url])

    def _load(self, type: type[_T], table: str) -> Iterator[_T]:
        rows = self._database.execute(f"SELECT value FROM {table}")
        return (msgspec.json.decode(value, type=type) for (value,) in rows)

    async def _first_reading(self, responses: list[Stored], new: Crawl, processors: Processors) -> None:
        """Classifies the responses that had no context. The others wait until their links have been found again."""
        for each in responses:
            if each.context is not None:
                self._contexts.put_off(each.record.place, self._context_key(each), each.response.at)
        await self._reclassify([each for each in responses if each.context is None], new, processors)

    async def _later_readings(self, new: Crawl, processors: Processors) -> None:
        """Classifies with the new contexts. A replay of a part keeps an old one, whose link may lie outside it."""
        while places := self._contexts.take_next():
            responses = filter(
                None, map(self._endings.select, (await self._reader.read_at("fetched", places)).values())
            )
            await self._reclassify([self._with_new_context(each) for each in responses], new, processors)

    async def _read_for_documents(self, records: list[Record], new: Crawl, processors: Processors) -> None:
        """Classifies earlier visits, which get no result. A page that fails or shows a login keeps its text of then."""
        visits = [(record, response) for record in records if (response := telling_response(record, self._old))]
        limit, renders_anew = self._reader.pipeline.producer.limit, not self._old.settings.render.enabled
        reclassify = Reclassifier(new, processors, limit, self._parsers, self._renders, renders_anew)
        outcomes = await reclassify.batch([(record, response.turn.order.context) for record, response in visits])
        for (record, response), outcome in zip(visits, outcomes, strict=True):
            self.page_updates.put(record.place, response.at, outcome.page_updates)

    @cached_property
    def _is_whole(self) -> bool:
        """Whether the first reading has met every order that has ended. It reads them all, so only contexts ask."""
        return self.replayed == sum(entry.final_verdict is not None for _, entry in self._entries)

    def _with_new_context(self, stored: Stored) -> Stored:
        context = self._contexts.of(self._context_key(stored))
        return stored if context is None and not self._is_whole else stored._replace(context=context)

    def _context_key(self, stored: Stored) -> str:
        """Returns its request's key, or the id of a revisit that only passed through: that has its series' context."""
        order, final = stored.entry.order, stored.entry.final_verdict
        passed_through = order.chain and final and final.label == "redirected"
        return (stored.entry.first_id or order.id) if passed_through else self._seen(order)

    def _seen(self, order: Order) -> str:
        return self._entries.seen_key(order.url, order.request_digest)

    async def _reclassify(self, responses: list[Stored], new: Crawl, processors: Processors) -> None:
        producer = self._reader.pipeline.producer
        reclassify = Reclassifier(new, processors, producer.limit, self._parsers, self._renders)
        outcomes = await reclassify.batch([(each.record, each.context) for each in responses])
        places = await producer.publish([outcome.result for outcome in outcomes])
        for stored, outcome, place in zip(responses, outcomes, places, strict=True):
            self._store(stored.entry, outcome, place)
            self._note_contexts(stored, outcome.children)
            self.page_updates.put(stored.record.place, stored.response.at, outcome.page_updates)

    def _note_contexts(self, stored: Stored, children: list[Links | Order]) -> None:
        place, at = stored.record.place, stored.response.at
        offering = [child for child in children if (order := order_of(child)) and order.context is not None]
        offers = [(self._seen(order), order.context) for child in offering for order in orders_in(child)]
        revisits = (child for child in offering if isinstance(child, Order))
        offers += [(stored.entry.order.revisit_id(each.url), each.context) for each in revisits]
        self._contexts.offer(place, at, offers)
        if stored.context is None:
            passes_on = bool(offering) or any(isinstance(child, Order) for child in children)
            self._contexts.classified_without(place, self._context_key(stored), at, passes_on)

    def _store(self, entry: Entry, outcome: Reclassified, place: PartitionOffset) -> None:
        """Stores what came of a response, in place of what an earlier reading has made of it."""
        old, verdict, order = standing_verdict(entry), outcome.verdict, replace(outcome.order, cookies=())
        assert old is not None
        id, execute = entry.order.id, self._database.execute
        replayed = ReplayedOrder(order, verdict.group, place, verdict.label, verdict.last_visit, entry.attempts)
        execute("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?)", (id, arrival_of(entry), _encode(replayed)))
        execute("DELETE FROM changes WHERE id = ?", (id,))
        if outcome.group is not old.group:
            change = GroupChange(order.url, old.group, old.label, outcome.group, outcome.reason)
            execute("INSERT INTO changes VALUES (?, ?)", (id, _encode(change)))
        for child in outcome.children:
            self._store_new_orders(child, entry.order)

    def _store_new_orders(self, child: Links | Order, parent: Order) -> None:
        """Stores one order for each URL that is new to the old crawl: one with a context, and the shallowest."""
        knows = self._entries.knows
        if isinstance(child, Links):
            orders = [
                replace(child.template, url=url) for url in child.urls if not knows(url, child.template.request_digest)
            ]
        else:
            revisit = replace(child, id=parent.revisit_id(child.url))
            orders = [] if knows(child.url, child.request_digest) else [revisit]
        self._database.executemany(
            "INSERT INTO new_orders VALUES (?, ?, ?, ?) ON CONFLICT (seen) DO UPDATE "
            "SET plain = excluded.plain, depth = excluded.depth, value = excluded.value "
            "WHERE (excluded.plain, excluded.depth) < (plain, depth)",
            ((self._seen(order), order.context is None, order.depth, _encode(order)) for order in orders),
        )


@asynccontextmanager
async def open_fetched_replay(
    reader: LogReader, old: Crawl, timeout: float = MAX_PROCESSOR_SECONDS, browser: str | None = None
) -> AsyncIterator[FetchedReplay]:
    """`timeout` limits the parsing of each response that has main text. `browser` is `render.browser`."""
    schema = _SCHEMA + CONTEXTS_SCHEMA + ENDINGS_SCHEMA + UPDATES_SCHEMA
    with open_frontier_entries(reader, old) as entries, temp_database(schema) as database:
        await entries.load()
        async with running_parsers(timeout) as parsers, TaskGroup() as tasks:
            yield FetchedReplay(reader, old, entries, database, parsers, Browser(browser, tasks))
