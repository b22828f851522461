"""Collects each host's events from the log, to check that delays, holds and robots.txt were kept.

`fetched` holds every request with its times. `orders` holds every hold, robots.txt and operator's command.
Events are in their partition's time, which runs on evenly when the clock steps.
"""

import asyncio
import math
import sqlite3
from collections.abc import AsyncGenerator, Iterator
from functools import lru_cache
from itertools import groupby

import msgspec
from msgspec.structs import replace

from crawlpipe.agents.disposition.retry_delay import retry_after_of
from crawlpipe.history.audit.politeness_checks import (
    HostAudit,
    HostEvent,
    LoggedCommand,
    LoggedHold,
    LoggedRequest,
    PolitenessChecker,
)
from crawlpipe.history.log.decode import belongs_to, frontier_message_in, response_head
from crawlpipe.history.log.expired_records import require_unexpired
from crawlpipe.history.log.reader import LogReader
from crawlpipe.history.log.state_records import host_record_in
from crawlpipe.history.log.temp_database import temp_database
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.frontier_messages import HostCommand, RobotsResult, Verdict
from crawlpipe.model.messages import PartitionOffset, Record
from crawlpipe.model.partition_time import shifted
from crawlpipe.model.responses import Response
from crawlpipe.model.urls import origin_of
from crawlpipe.parsing.robots.robots_txt import RobotsTxt

GRACE_SECONDS = 2.0  # For a message in `orders` to reach the frontier.
MAX_STALE_SECONDS = 3600.0  # A turn can outlast the robots.txt that it began with.

_SCHEMA = """
CREATE TABLE events (host TEXT, at REAL, value BLOB);
CREATE INDEX by_host ON events (host, at);
CREATE TABLE robots (origin TEXT, generation INTEGER, value BLOB, PRIMARY KEY (origin, generation));
"""
_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(HostEvent).decode


async def audit_crawl(
    reader: LogReader, crawl: Crawl | None = None, host: str | None = None
) -> AsyncGenerator[HostAudit]:
    """Yields each host's audit. With a crawl, only its requests are checked, but against those of all crawls."""
    for topic in ("orders", "fetched"):
        if crawl:
            await require_unexpired(reader, crawl, topic)
        elif any((await reader.retained(topic)).starts.values()):
            reader.fail_unless_partial(topic)
    fetched = await reader.retained("fetched")  # Taken first, so that `orders` holds all that led to its requests.
    with temp_database(_SCHEMA) as database:
        events = _HostEventLog(database, crawl, host, reader)
        await reader.for_each(await reader.retained("orders", host), events.add_from_orders)
        await reader.for_each(await reader.retained("hosts", host), events.add_from_hosts)
        await reader.for_each(fetched, events.add_from_fetched)
        for audit in events.audits():
            yield audit
            await asyncio.sleep(0)  # Lets Ctrl-C through.


class _HostEventLog:
    def __init__(self, database: sqlite3.Connection, crawl: Crawl | None, host: str | None, reader: LogReader) -> None:
        self._database, self._crawl, self._reader = database, crawl, reader
        self._host = None if host is None else host.encode()
        self._clock_offsets: dict[int, float] = {}  # By partition, as of its latest verdict.
        self._robots = lru_cache(64)(self._load_robots)

    def add_from_orders(self, record: Record) -> None:
        message = frontier_message_in(record) if self._host in (None, record.key) else None
        if isinstance(message, Verdict):
            self._clock_offsets[record.place.partition] = message.clock_offset
        offset = self._clock_offsets.get(record.place.partition, 0.0)
        match message:
            case Verdict() if message.hold_until:
                known_at, id = record.time + offset + GRACE_SECONDS, message.dispatch_id
                hold = LoggedHold(message.ended or known_at, message.hold_until, known_at, id, _assigned_at(id))
                self._add(message.host, hold.since, hold)
            case HostCommand():
                command = replace(message, hold_until=message.hold_until and shifted(message.hold_until, offset))
                at = record.time + offset
                self._add(command.host, at, LoggedCommand(command, at + GRACE_SECONDS, record.time))
            case RobotsResult():
                self._store_robots(message.after(self._robots_before(message)), "IGNORE")

    def add_from_hosts(self, record: Record) -> None:
        """Stores an origin's latest robots.txt from `hosts`, where it outlives the records of `orders`."""
        if isinstance(robots := host_record_in(record), RobotsResult):
            self._store_robots(robots, "REPLACE")

    def add_from_fetched(self, record: Record) -> None:
        response = response_head(record) if self._host in (None, record.key) else None
        if response is None or response.rendered:
            return
        turn = response.turn
        for sent in filter(None, (*response.hops, response.exchange)):
            offset = response.clock_offset
            exchange = replace(sent, began=sent.began + offset, ended=sent.ended + offset)
            self._add(turn.order.host, exchange.began, self._logged_request(response, exchange, record.place))
            if seconds := retry_after_of(sent):  # Not from the verdict, so that one that left it out is caught.
                until = exchange.ended + seconds
                hold = LoggedHold(exchange.ended, until, math.inf, turn.dispatch_id, _assigned_at(turn.dispatch_id))
                self._add(turn.order.host, hold.since, hold)

    def audits(self) -> Iterator[HostAudit]:
        rows = self._database.execute("SELECT host, value FROM events ORDER BY host, at")
        for host, events in groupby(rows, key=lambda row: row[0]):
            checker = PolitenessChecker(host)
            for _, value in events:
                checker.add(_decode(value))
            if checker.audit.requests:
                yield checker.audit

    def _logged_request(self, response: Response, exchange: Exchange, place: PartitionOffset) -> LoggedRequest:
        turn, order = response.turn, response.turn.order
        needs_robots = not (order.robots_target or order.login_origin)
        audited = self._crawl is None or belongs_to(order, self._crawl)
        request = LoggedRequest(
            exchange.began,
            exchange.ended,
            exchange.url,
            order.crawl,
            place,
            _assigned_at(turn.dispatch_id),
            turn.delay,
            turn.connections,
            robots_checked=needs_robots and not response.ignores_robots,
            robots_ignored=needs_robots and response.ignores_robots,
            audited=audited,
            clock_offset=response.clock_offset,
        )
        return self._check_robots(request, exchange, turn.generation) if request.robots_checked and audited else request

    def _check_robots(self, request: LoggedRequest, exchange: Exchange, generation: int) -> LoggedRequest:
        if not generation:
            return replace(request, forbidden="No robots.txt had been read for its origin.")
        if (found := self._robots(origin_of(exchange.url), generation)) is None:
            self._reader.fail_unless_partial("orders")
            return replace(request, robots_checked=False)
        robots, rules = found
        if robots.failure or exchange.began > robots.expires + MAX_STALE_SECONDS:
            why = f"ended as {robots.failure}" if robots.failure else "had expired"
            return replace(request, forbidden=f"robots.txt {why}, so nothing was allowed.")
        agent = next((value for name, value in exchange.request_headers if name.lower() == "user-agent"), None)
        if agent is None:  # No connection was made, so nothing was sent.
            return request
        rule, delay = rules.disallowing_rule(exchange.url, agent), max(request.delay, rules.crawl_delay(agent))
        return replace(request, forbidden=rule and f"robots.txt says {rule}", delay=delay)

    def _add(self, host: str, at: float, event: HostEvent) -> None:
        self._database.execute("INSERT INTO events VALUES (?, ?, ?)", (host, at, _encode(event)))

    def _store_robots(self, robots: RobotsResult, on_conflict: str) -> None:
        row = (robots.origin, robots.generation, _encode(robots))  # As in the frontier, a generation's first counts.
        self._database.execute(f"INSERT OR {on_conflict} INTO robots VALUES (?, ?, ?)", row)

    def _robots_before(self, robots: RobotsResult) -> RobotsResult | None:
        query = "SELECT value FROM robots WHERE origin = ? AND generation < ? ORDER BY generation DESC"
        row = self._database.execute(query, (robots.origin, robots.generation)).fetchone()
        return msgspec.msgpack.decode(row[0], type=RobotsResult) if row else None

    def _load_robots(self, origin: str, generation: int) -> tuple[RobotsResult, RobotsTxt] | None:
        query = "SELECT value FROM robots WHERE origin = ? AND generation = ?"
        row = self._database.execute(query, (origin, generation)).fetchone()
        robots = row and msgspec.msgpack.decode(row[0], type=RobotsResult)
        return (robots, RobotsTxt(robots.rules)) if robots else None


def _assigned_at(dispatch_id: str) -> float:
    """Returns the time at which the dispatching frontier was opened, with which a dispatch id starts."""
    try:
        return float(dispatch_id.partition("/")[0])
    except ValueError:
        return 0.0
