"""Selects the responses in `fetched` that make up a crawl's archive."""

from msgspec.structs import replace

from crawlpipe.history.export.warc_records import WarcWriter
from crawlpipe.history.log.decode import belongs_to, response_head
from crawlpipe.history.log.expired_records import require_unexpired
from crawlpipe.history.log.filters import ResultFilter
from crawlpipe.history.log.frontier_entries import FrontierEntries, confirmed_success, open_frontier_entries
from crawlpipe.history.log.reader import LogReader
from crawlpipe.history.log.temp_database import temp_database
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.exchanges import METHOD_KEEPING_STATUSES, Exchange
from crawlpipe.model.messages import PartitionOffset, Record
from crawlpipe.model.responses import Response, decode_response
from crawlpipe.model.urls import origin_of
from crawlpipe.parsing.headers.cookies import redact_cookies

ROBOTS_PER_READ = 64

# Each robots.txt that an archived response obeyed, and each that was fetched but not archived when it was first read.
_SCHEMA = """
CREATE TABLE obeyed (origin TEXT, generation INTEGER, PRIMARY KEY (origin, generation)) WITHOUT ROWID;
CREATE TABLE skipped (origin TEXT, generation INTEGER, part INTEGER, at INTEGER);
"""


async def archive_crawl(reader: LogReader, crawl: Crawl, wanted: ResultFilter, archive: WarcWriter) -> None:
    """Archives the response of every matching try, and each robots.txt they obeyed, whichever crawl fetched it."""

    def select(record: Record) -> None:
        response = response_head(record)
        if response and (response.rendered or response.order.login_origin):  # Nothing of a login is kept.
            return
        if response and belongs_to(response.order, crawl) and _matches(wanted, response, entries):
            if not (response.order.robots_target or response.ignores_robots):
                obeyed = (origin_of(response.order.url), response.turn.generation)
                database.execute("INSERT OR IGNORE INTO obeyed VALUES (?, ?)", obeyed)
            _add(archive, record)
        elif response and (robots := response.order.robots_target):
            skipped = (robots.origin, robots.generation, *record.place)
            database.execute("INSERT INTO skipped VALUES (?, ?, ?, ?)", skipped)

    await require_unexpired(reader, crawl, "fetched")
    with open_frontier_entries(reader, crawl) as entries, temp_database(_SCHEMA) as database:
        if wanted.groups or wanted.reasons:
            await entries.load()
        await reader.for_each(await reader.retained("fetched"), select)
        rows = database.execute("SELECT part, at FROM skipped JOIN obeyed USING (origin, generation) ORDER BY part, at")
        while places := [PartitionOffset(*row) for row in rows.fetchmany(ROBOTS_PER_READ)]:
            for record in (await reader.read_at("fetched", places)).values():
                _add(archive, record)


def _matches(wanted: ResultFilter, response: Response, entries: FrontierEntries) -> bool:
    entry = entries.by_key(response.turn.key)
    verdicts = [entry.final_verdict, confirmed_success(entry)] if entry else [None]
    return any(wanted.matches_verdict(each, response.order.host) for each in verdicts)


def _add(archive: WarcWriter, record: Record) -> None:
    try:
        response, body = decode_response(record.value or b"")
    except ValueError:  # The classify agent has rejected it.
        return
    post = response.turn.order.post
    for hop in response.hops:
        archive.add(_as_archived(hop, response), None, post)
        post = post if hop.status in METHOD_KEEPING_STATUSES else None
    if response.exchange:
        archive.add(_as_archived(response.exchange, response), body, post)


def _as_archived(exchange: Exchange, response: Response) -> Exchange:
    """Redacts a session's cookies, which may still be good."""
    return replace(exchange, headers=redact_cookies(exchange.headers)) if response.turn.session else exchange
