"""Checks whether a topic that has lost its oldest records has lost any of one crawl's.

`frontier` is compacted, so it still knows every seed, order and turn. Each has a key here, which the topic must yield.
"""

from crawlpipe.frontier.records import Entry, url_key
from crawlpipe.history.log.decode import frontier_message_in, orders_in, response_head_of, seed_and_order
from crawlpipe.history.log.frontier_entries import open_frontier_entries
from crawlpipe.history.log.reader import LogReader
from crawlpipe.history.log.temp_database import temp_database
from crawlpipe.model.crawls import Crawl, SeedsTopic
from crawlpipe.model.frontier_messages import Verdict
from crawlpipe.model.messages import Record
from crawlpipe.model.orders import Order
from crawlpipe.model.seen_keys import seen_key


async def require_unexpired(reader: LogReader, crawl: Crawl, topic: str) -> None:
    """Raises if `seeds`, `orders` or `fetched` has lost records of the crawl. It reads only if some were deleted."""
    span = await reader.retained(topic)
    if reader.partial or crawl.is_fetched_replay or not any(span.starts.values()):
        return
    seeds_topic = await reader.pipeline.crawls.seeds_topic()
    with temp_database("CREATE TABLE missing (key TEXT PRIMARY KEY) WITHOUT ROWID") as database:
        with open_frontier_entries(reader, crawl) as entries:
            await entries.load()
            keys = ((key,) for stored in entries for key in _expected_keys(topic, crawl, *stored))
            database.executemany("INSERT OR IGNORE INTO missing VALUES (?)", keys)
        async with reader.batches(await reader.retained(topic)) as batches:
            async for records in batches:
                keys = ((key,) for record in records for key in _found_keys(record, crawl, seeds_topic))
                database.executemany("DELETE FROM missing WHERE key = ?", keys)
        if database.execute("SELECT 1 FROM missing").fetchone():
            reader.fail_unless_partial(topic)


def _expected_keys(topic: str, crawl: Crawl, key: str, entry: Entry) -> list[str]:
    order = entry.order
    if topic == "seeds":
        return [entry.first_id or order.id] if order.is_seed_as_sent else []
    turns = [f"{turn} {key}" for turn in range(entry.first_turn, entry.turn)]
    return turns if topic == "fetched" else [_url_key(order, crawl), *turns]


def _found_keys(record: Record, crawl: Crawl, seeds_topic: SeedsTopic) -> list[str]:
    if record.topic == "seeds":
        return [found[1].id] if (found := seed_and_order(record, crawl, seeds_topic)) else []
    if record.topic == "fetched":
        response = response_head_of(crawl, record)
        return [f"{response.turn.number} {response.turn.key}"] if response else []
    message = frontier_message_in(record)
    turns = [f"{message.turn} {message.key}"] if isinstance(message, Verdict) else []
    return [*turns, *(_url_key(order, crawl) for order in orders_in(message))]


def _url_key(order: Order, crawl: Crawl) -> str:
    return url_key(order.crawl_id, seen_key(order.url, crawl.settings.scope, order.request_digest))
