"""Collects each host's events from the log, to check that delays, holds and robots.txt were kept.

`fetched` holds every request with its times. `orders` holds every hold, robots.txt and operator's command.
"""

import asyncio
import math
import sqlite3
from collections.abc import AsyncGenerator, Iterator
from functools import lru_cache
from itertools import groupby

import msgspec
from msgspec.structs import replace

from crawlpipe.frontier.records import decode_host_record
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
from crawlpipe.history.log.temp_database import temp_database
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.frontier_messages import HostCommand, RobotsResult, Verdict
from crawlpipe.model.messages import PartitionOffset, Record
from crawlpipe.model.responses import Response
from crawlpipe.model.urls import origin_of
from crawlpipe.parsing.headers.retry_after import parse_retry_after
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
        self._robots = lru_cache(64)(self._load_robots)

    def add_from_orders(self, record: Record) -> None:
        match frontier_message_in(record) if self._host in (None, record.key) else None:
            case Verdict() as verdict if verdict.hold_until:
                known_at, id = record.time + GRACE_SECONDS, verdict.dispatch_id
                hold = LoggedHold(verdict.ended or known_at, verdict.hold_until, known_at, id, _assigned_at(id))
                self._add(verdict.host, hold.since, hold)
            case HostCommand() as command:
                self._add(command.host, record.time, LoggedCommand(command, record.time + GRACE_SECONDS))
            case RobotsResult() as robots:
                self._store_robots(robots)

    def add_from_hosts(self, record: Record) -> None:
        """Stores an origin's latest robots.txt from `hosts`, where it outlives the records of `orders`."""
        if record.value and isinstance(robots := decode_host_record(record.value), RobotsResult):
            self._store_robots(robots)

    def add_from_fetched(self, record: Record) -> None:
        response = response_head(record) if self._host in (None, record.key) else None
        if response is None:
            return
        turn = response.turn
        for exchange in filter(None, (*response.hops, response.exchange)):
            self._add(turn.order.host, exchange.began, self._logged_request(response, exchange, record.place))
            if until := _retry_after_until(exchange):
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
        needs_robots, audited = order.robots_target is None, self._crawl is None or belongs_to(order, self._crawl)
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

    def _store_robots(self, robots: RobotsResult) -> None:
        row = (robots.origin, robots.generation, _encode(robots))  # As in the frontier, a generation's first counts.
        self._database.execute("INSERT OR IGNORE INTO robots VALUES (?, ?, ?)", row)

    def _load_robots(self, origin: str, generation: int) -> tuple[RobotsResult, RobotsTxt] | None:
        query = "SELECT value FROM robots WHERE origin = ? AND generation = ?"
        row = self._database.execute(query, (origin, generation)).fetchone()
        robots = row and msgspec.msgpack.decode(row[0], type=RobotsResult)
        return (robots, RobotsTxt(robots.rules)) if robots else None


def _retry_after_until(exchange: Exchange) -> float | None:
    """Returns when Retry-After ends. It is read from the response, so that a verdict that left it out is caught."""
    if not exchange.status or exchange.status < 300:
        return None
    seconds = parse_retry_after(exchange.values("retry-after"), exchange.values("date"), exchange.ended)
    return exchange.ended + seconds if seconds else None


def _assigned_at(dispatch_id: str) -> float:
    """Returns the time at which the dispatching frontier was opened, with which a dispatch id starts."""
    try:
        return float(dispatch_id.partition("/")[0])
    except ValueError:
        return 0.0
