"""Keeps a SQLite full-text index in step with the topic `crawl.documents`, and searches it.

crawlpipe up &
crawlpipe crawl https://a.example/ --name docs --preset index
CRAWLPIPE_BROKER=127.0.0.1:19092 python examples/search_index.py update    # Or `follow`, which never ends.
python examples/search_index.py search connection pool

Tombstones last 30 days. Delete an index that has been left for longer, or whose topic was deleted, and update it anew.
"""

import argparse
import asyncio
import json
import os
import sqlite3
import sys
from contextlib import closing, suppress

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

SCHEMA = """
PRAGMA journal_mode = WAL;  -- A search need not wait for `follow`.
CREATE TABLE IF NOT EXISTS offsets (topic TEXT, partition INTEGER, next INTEGER, PRIMARY KEY (topic, partition));
CREATE TABLE IF NOT EXISTS keys (id INTEGER PRIMARY KEY, key TEXT UNIQUE);  -- FTS5 finds a row fast only by its id.
CREATE VIRTUAL TABLE IF NOT EXISTS documents USING fts5(title, text, url UNINDEXED);
"""
SEARCH = """
SELECT title, url, snippet(documents, 1, '[', ']', '...', 24) FROM documents
WHERE documents MATCH ? ORDER BY bm25(documents, 5, 1) LIMIT 10
"""


async def update(index: sqlite3.Connection, broker: str, topic: str, for_ever: bool) -> None:
    """Applies what is new. Each batch is committed with its offsets, so a crash loses and repeats nothing."""
    async with AIOKafkaConsumer(
        bootstrap_servers=broker, isolation_level="read_committed", auto_offset_reset="earliest"
    ) as consumer:
        partitions = await resume(consumer, index, topic)
        ends = await consumer.end_offsets(partitions)
        # Positions tell the end, and records do not: a transaction's marker takes an offset too.
        while for_ever or any([await consumer.position(each) < ends[each] for each in partitions]):
            batches = await consumer.getmany(timeout_ms=500, max_records=500)
            with index:
                for partition, records in batches.items():
                    for record in records:
                        apply(index, record)
                    index.execute("REPLACE INTO offsets VALUES (?, ?, ?)", (*partition, records[-1].offset + 1))


async def resume(consumer: AIOKafkaConsumer, index: sqlite3.Connection, topic: str) -> list[TopicPartition]:
    """Assigns all partitions, each at the offset that the index has reached. No consumer group is needed."""
    if topic not in await consumer.topics():
        sys.exit(f"There is no topic {topic}: run a crawl with --preset index first.")
    consumer.subscribe([topic])  # With no group, this assigns every partition.
    while not consumer.assignment():
        await asyncio.sleep(0.05)
    for number, offset in index.execute("SELECT partition, next FROM offsets WHERE topic = ?", (topic,)):
        consumer.seek(TopicPartition(topic, number), offset)
    return list(consumer.assignment())


def apply(index: sqlite3.Connection, record: ConsumerRecord) -> None:
    """Replaces the document under the record's key: a crawl's name, a space and a URL. A tombstone removes it."""
    key = record.key.decode()
    index.execute("DELETE FROM documents WHERE rowid = (SELECT id FROM keys WHERE key = ?)", (key,))
    index.execute("DELETE FROM keys WHERE key = ?", (key,))
    if record.value is not None:
        document = json.loads(record.value)
        id = index.execute("INSERT INTO keys (key) VALUES (?)", (key,)).lastrowid
        row = id, document["title"], document["main_text"], document["url"]
        index.execute("INSERT INTO documents (rowid, title, text, url) VALUES (?, ?, ?, ?)", row)


def search(index: sqlite3.Connection, words: list[str]) -> None:
    """Prints the best documents that have all the words. They are quoted, so that none is read as FTS5's syntax."""
    query = " ".join('"{}"'.format(word.replace('"', '""')) for word in words)
    for title, url, snippet in index.execute(SEARCH, (query,)):
        print(f"{printable(title or url)}\n  {printable(url)}\n  {printable(snippet)}\n")


def printable(text: str) -> str:
    """Returns one line with no control character, since a page's text could steer a terminal."""
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["update", "follow", "search"])
    parser.add_argument("words", nargs="*", help="What to search for.")
    parser.add_argument("--index", default="index.sqlite", metavar="FILE")
    given, broker = parser.parse_args(), os.environ.get("CRAWLPIPE_BROKER", "")
    if given.command == "search" and not (given.words and os.path.exists(given.index)):
        parser.error(f"search needs words, and the file {given.index} that `update` writes")
    if given.command != "search" and not broker:
        parser.error("set CRAWLPIPE_BROKER to the broker's HOST:PORT")
    with closing(sqlite3.connect(given.index)) as index, suppress(KeyboardInterrupt):
        index.executescript(SCHEMA)
        if given.command == "search":
            return search(index, given.words)
        topic = os.environ.get("CRAWLPIPE_PREFIX", "crawl.") + "documents"
        try:
            return asyncio.run(update(index, broker, topic, for_ever=given.command == "follow"))
        except KafkaError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
