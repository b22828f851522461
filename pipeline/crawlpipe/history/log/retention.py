"""Whether a topic that has lost its oldest records has lost any of one crawl's.

The frontier is compacted, so it still knows every seed, order and turn that the topic should hold.
"""

from collections.abc import Callable, Iterable, Mapping

from crawlpipe.agents.admit import seed_order
from crawlpipe.frontier.records import Entry, url_key
from crawlpipe.history.log.decode import head_of, message_in
from crawlpipe.history.log.frontier_entries import open_entries
from crawlpipe.history.log.reader import LogReader, scratch
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.frontier_messages import Verdict
from crawlpipe.model.messages import Record
from crawlpipe.model.orders import Links, Order
from crawlpipe.model.seeds import DEFAULT_CRAWL, Seed, read_seed


async def require_whole(reading: LogReader, crawl: Crawl, topic: str) -> None:
    """For `seeds`, `orders` or `fetched`. It reads nothing unless records have been deleted."""
    span = await reading.whole(topic)
    if reading.partial or crawl.judged_only or not any(span.starts.values()):
        return
    expected, found = _MARKS[topic]
    with scratch("CREATE TABLE marks (mark TEXT PRIMARY KEY) WITHOUT ROWID") as database:
        with open_entries(reading, crawl) as entries:
            await entries.load()
            marks = ((mark,) for key, entry in entries for mark in expected(key, entry))
            database.executemany("INSERT OR IGNORE INTO marks VALUES (?)", marks)
        async with reading.batches(await reading.whole(topic)) as batches:
            async for records in batches:
                marks = ((mark,) for record in records for mark in found(record, crawl))
                database.executemany("DELETE FROM marks WHERE mark = ?", marks)
        if database.execute("SELECT 1 FROM marks").fetchone():
            reading.miss(topic)


def seed_for(record: Record, crawl: Crawl) -> tuple[Seed, Order] | None:
    """The record's seed if it names the crawl, and the order that this incarnation would make of it."""
    try:
        seed = read_seed(record.value or b"")
    except ValueError:
        return None
    return (seed, seed_order(seed, record.place, crawl, 0)) if (seed.crawl or DEFAULT_CRAWL) == crawl.name else None


def _seed_expected(key: str, entry: Entry) -> Iterable[str]:
    return [entry.order.id] if entry.order.answers_seed and not entry.order.chain else []


def _seed_found(record: Record, crawl: Crawl) -> Iterable[str]:
    return [found[1].id] if (found := seed_for(record, crawl)) else []


def _turns_expected(key: str, entry: Entry) -> Iterable[str]:
    return (f"{turn} {key}" for turn in range(entry.turn))


def _turn_found(record: Record, crawl: Crawl) -> Iterable[str]:
    response = head_of(record) if record.header("crawl") == crawl.name.encode() else None
    return [f"{response.turn.number} {response.turn.key}"] if response else []


def _orders_expected(key: str, entry: Entry) -> Iterable[str]:
    return [url_key(entry.order.crawl_id, entry.order.url), *_turns_expected(key, entry)]


def _orders_found(record: Record, crawl: Crawl) -> Iterable[str]:
    match message_in(record):
        case Order() as order:
            return [url_key(order.crawl_id, order.url)]
        case Links() as links:
            return [url_key(links.template.crawl_id, url) for url in links.urls]
        case Verdict(prerequisite=awaited) as verdict:
            return [f"{verdict.turn} {verdict.key}", *([url_key(awaited.crawl_id, awaited.url)] if awaited else [])]
    return []


_MARKS: Mapping[str, tuple[Callable[[str, Entry], Iterable[str]], Callable[[Record, Crawl], Iterable[str]]]] = {
    "seeds": (_seed_expected, _seed_found),
    "orders": (_orders_expected, _orders_found),
    "fetched": (_turns_expected, _turn_found),
}
