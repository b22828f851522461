"""Messages as the agents see them, independent of any Kafka client. Topics go by their names in `topics.yaml`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, Protocol

import orjson

from crawlpipe.model.crawls import Crawl

FORMAT_VERSION = b"2"  # The newest that can be read.
# A message has the oldest version that reads it rightly: 1, unless its first header says otherwise.
VERSION_HEADER = ("v", b"1")
VERSION_2_HEADER = ("v", b"2")
MAX_REJECTED_BYTES = 10_000

KafkaHeaders = Sequence[tuple[str, bytes]]


class PartitionOffset(NamedTuple):
    partition: int
    offset: int


NOWHERE = PartitionOffset(0, 0)  # The place of what is handled without Kafka.


class Message(NamedTuple):
    """A message to write. The `route` is a partition, or a name that is hashed to one."""

    topic: str
    key: str
    value: bytes | None
    route: str | int
    headers: KafkaHeaders = ()


class Record(NamedTuple):
    """A message that was read."""

    topic: str
    place: PartitionOffset
    key: bytes | None
    value: bytes | None
    headers: KafkaHeaders = ()
    time: float = 0.0

    def header(self, name: str) -> bytes | None:
        return next((value for key, value in self.headers if key == name), None)


class Producer(Protocol):
    """Where an agent writes."""

    @property
    def limit(self) -> int:
        """The most bytes that a value may have."""

    async def publish(self, messages: Sequence[Message]) -> list[PartitionOffset]:
        """Writes the messages in order, and returns when all of them are acknowledged."""


class CrawlLookup(Protocol):
    """Where an agent finds a crawl's settings."""

    async def refresh(self) -> int:
        """Reads to the end, and returns that revision."""

    async def get(self, name: str, revision: int = 0) -> Crawl:
        """Returns the crawl, as of that revision or a later one."""


def version_headers(fits_format_1: bool) -> KafkaHeaders:
    """Returns the headers that a message starts with. The producer adds version 1 to one that names none."""
    return () if fits_format_1 else (VERSION_2_HEADER,)


def rfc3339(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def event_message(name: str, crawl: str, now: float, **fields: Any) -> Message:
    value = orjson.dumps({"event": name, "crawl": crawl, "at": rfc3339(now), **fields})
    return Message("events", crawl, value, crawl, [("crawl", crawl.encode())])


def rejection_message(record: Record, why: object) -> Message:
    """Returns the report of an unreadable record. It quotes only the start, since the record stays in its topic."""
    source = {"topic": record.topic, **record.place._asdict()}
    start = (record.value or b"")[:MAX_REJECTED_BYTES].decode(errors="replace")
    value = orjson.dumps({"source": source, "why": clip_text(str(why)), "value": start})
    return Message("rejected", record.topic, value, record.topic)


def clip_text(text: str, limit: int = 2000) -> str:
    """Returns the text cut to `limit`, with `?` for each lone surrogate, which UTF-8 cannot encode."""
    return text[:limit].encode(errors="replace").decode()
