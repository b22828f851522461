"""Decodes records for the commands over the log, leaving bodies aside."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from crawlpipe.model.crawls import Crawl
from crawlpipe.model.frontier_messages import FrontierMessage
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import PartitionOffset, Record
from crawlpipe.model.orders import Order
from crawlpipe.model.orders_topic import read_frontier_message
from crawlpipe.model.responses import Response
from crawlpipe.model.result_fields import HopFields, SourceFields

# Results that only point to an earlier visit, which still says how the URL ended.
ECHOES = ("already_seen", "not_modified")


class ResultHead(Struct, frozen=True):
    """The fields of a result that the commands over the log need."""

    id: str
    url: str
    group: Group
    reason: str
    detail: str | None
    processor: str
    rule: str
    status: int | None
    attempt: int
    retry_at: str | None
    prerequisite: str | None
    seed: str
    seed_id: str | int | None
    answers_seed: bool
    meta: Any
    priority: float
    location: str | None
    chain: list[HopFields]
    fetched_at: str | None
    elapsed_seconds: float | None
    content_type: str | None
    title: str | None
    source: SourceFields
    links: Raw

    @property
    def response_at(self) -> PartitionOffset:
        return PartitionOffset(self.source["partition"], self.source["offset"])


read_brief = msgspec.json.Decoder(ResultHead).decode
_read_response = msgspec.json.Decoder(Response).decode


def head_of(record: Record) -> Response | None:
    """A `fetched` record's first line. None for what the classify agent rejects."""
    value = record.value or b""
    try:
        return _read_response(value[: max(0, value.find(b"\n"))])
    except (ValueError, RecursionError):
        return None


def message_in(record: Record) -> FrontierMessage | None:
    """An `orders` record's message. None for what the fetch agent rejects."""
    try:
        return read_frontier_message(record)
    except ValueError:
        return None


def belongs(order: Order, crawl: Crawl) -> bool:
    """Whether this incarnation of the crawl made the order. That includes the robots.txt that it asked for."""
    return (order.crawl, order.incarnation) == (crawl.name, crawl.incarnation)
