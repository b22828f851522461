"""Whether delays, holds and robots.txt were kept, from the log alone.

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
from crawlpipe.history.audit.politeness_checks import Command, Conduct, Happening, Hold, HostAudit, Request
from crawlpipe.history.log.decode import belongs, head_of, message_in
from crawlpipe.history.log.reader import LogReader, Span, scratch
from crawlpipe.history.log.retention import require_whole
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.frontier_messages import HostCommand, RobotsResult, Verdict
from crawlpipe.model.messages import PartitionOffset, Record
from crawlpipe.model.responses import Response
from crawlpipe.model.urls import origin_of
from crawlpipe.parsing.headers.retry_after import retry_after
from crawlpipe.parsing.robots.robots_txt import RobotsTxt

GRACE_SECONDS = 2.0  # For a message in `orders` to reach the frontier.
MAX_STALE_SECONDS = 3600.0  # A turn can outlast the robots.txt that it began with.

_SCHEMA = """
CREATE TABLE happenings (host TEXT, at REAL, value BLOB);
CREATE INDEX in_order ON happenings (host, at);
CREATE TABLE robots (origin TEXT, generation INTEGER, value BLOB, PRIMARY KEY (origin, generation));
"""
_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Happening).decode


async def audit_crawl(
    reading: LogReader, crawl: Crawl | None = None, host: str | None = None
) -> AsyncGenerator[HostAudit]:
    """By host. With a crawl, only its requests are judged, but against those of all crawls."""
    for topic in ("orders", "fetched"):
        if crawl:
            await require_whole(reading, crawl, topic)
        elif any((await reading.whole(topic)).starts.values()):
            reading.miss(topic)
    fetched = await reading.whole("fetched")  # Noted first, so that `orders` holds all that led to its requests.
    with scratch(_SCHEMA) as database:
        evidence = _Evidence(database, crawl, host, reading)
        await reading.each(await _on_host(reading, "orders", host), evidence.take_message)
        await reading.each(await _on_host(reading, "hosts", host), evidence.take_state)
        await reading.each(fetched, evidence.take_response)
        for found in evidence.audits():
            yield found
            await asyncio.sleep(0)  # So that Ctrl-C is heard.


async def _on_host(reading: LogReader, topic: str, host: str | None) -> Span:
    span = await reading.whole(topic)
    return span if host is None else span.only([reading.partition_of(host)])


class _Evidence:
    def __init__(self, database: sqlite3.Connection, crawl: Crawl | None, host: str | None, reading: LogReader) -> None:
        self._database, self._crawl, self._reading = database, crawl, reading
        self._host = None if host is None else host.encode()
        self._robots = lru_cache(64)(self._load_robots)

    def take_message(self, record: Record) -> None:
        match message_in(record) if self._host in (None, record.key) else None:
            case Verdict() as verdict if verdict.hold_until:
                known = record.time + GRACE_SECONDS
                hold = Hold(
                    verdict.ended or known, verdict.hold_until, known, verdict.dispatch_id, _owner(verdict.dispatch_id)
                )
                self._add(verdict.host, hold.since, hold)
            case HostCommand() as command:
                self._add(command.host, record.time, Command(command, record.time + GRACE_SECONDS))
            case RobotsResult() as robots:
                self._learn(robots)

    def take_state(self, record: Record) -> None:
        """The latest robots.txt of each origin outlives the records of `orders`."""
        if record.value and isinstance(robots := decode_host_record(record.value), RobotsResult):
            self._learn(robots)

    def take_response(self, record: Record) -> None:
        response = head_of(record) if self._host in (None, record.key) else None
        if response is None:
            return
        turn = response.turn
        for exchange in filter(None, (*response.hops, response.exchange)):
            self._add(turn.order.host, exchange.began, self._request(response, exchange, record.place))
            if until := _asked_hold(exchange):
                hold = Hold(exchange.ended, until, math.inf, turn.dispatch_id, _owner(turn.dispatch_id))
                self._add(turn.order.host, hold.since, hold)

    def audits(self) -> Iterator[HostAudit]:
        rows = self._database.execute("SELECT host, value FROM happenings ORDER BY host, at")
        for host, own in groupby(rows, key=lambda row: row[0]):
            conduct = Conduct(host)
            for _, value in own:
                conduct.take(_decode(value))
            if conduct.audit.requests:
                yield conduct.audit

    def _request(self, response: Response, exchange: Exchange, place: PartitionOffset) -> Request:
        turn, order = response.turn, response.turn.order
        ruled, audited = order.robots_target is None, self._crawl is None or belongs(order, self._crawl)
        request = Request(
            exchange.began,
            exchange.ended,
            exchange.url,
            order.crawl,
            place,
            _owner(turn.dispatch_id),
            turn.delay,
            turn.connections,
            obeys=ruled and not response.ignores_robots,
            ignores=ruled and response.ignores_robots,
            audited=audited,
        )
        return self._under_robots(request, exchange, turn.generation) if request.obeys and audited else request

    def _under_robots(self, request: Request, exchange: Exchange, generation: int) -> Request:
        if not generation:
            return replace(request, forbidden="No robots.txt had been read for its origin.")
        if (found := self._robots(origin_of(exchange.url), generation)) is None:
            self._reading.miss("orders")
            return replace(request, obeys=False)
        robots, rules = found
        if robots.failure or exchange.began > robots.expires + MAX_STALE_SECONDS:
            why = f"ended as {robots.failure}" if robots.failure else "had expired"
            return replace(request, forbidden=f"robots.txt {why}, so nothing was allowed.")
        agent = next((value for name, value in exchange.request_headers if name.lower() == "user-agent"), None)
        if agent is None:  # No connection was made, so nothing was sent.
            return request
        rule, delay = rules.forbidding(exchange.url, agent), max(request.delay, rules.delay(agent))
        return replace(request, forbidden=rule and f"robots.txt says {rule}", delay=delay)

    def _add(self, host: str, at: float, happening: Happening) -> None:
        self._database.execute("INSERT INTO happenings VALUES (?, ?, ?)", (host, at, _encode(happening)))

    def _learn(self, robots: RobotsResult) -> None:
        """As in the frontier, the first of a generation counts."""
        row = (robots.origin, robots.generation, _encode(robots))
        self._database.execute("INSERT OR IGNORE INTO robots VALUES (?, ?, ?)", row)

    def _load_robots(self, origin: str, generation: int) -> tuple[RobotsResult, RobotsTxt] | None:
        query = "SELECT value FROM robots WHERE origin = ? AND generation = ?"
        row = self._database.execute(query, (origin, generation)).fetchone()
        robots = row and msgspec.msgpack.decode(row[0], type=RobotsResult)
        return (robots, RobotsTxt(robots.rules)) if robots else None


def _asked_hold(exchange: Exchange) -> float | None:
    """Read from the response itself, so that a verdict that left it out is caught."""
    if not exchange.status or exchange.status < 300:
        return None
    seconds = retry_after(exchange.values("retry-after"), exchange.values("date"), exchange.ended)
    return exchange.ended + seconds if seconds else None


def _owner(dispatch_id: str) -> float:
    """A ticket starts with the time at which its frontier was opened."""
    try:
        return float(dispatch_id.partition("/")[0])
    except ValueError:
        return 0.0
