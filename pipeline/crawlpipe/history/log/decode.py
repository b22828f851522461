"""Decodes the parts of records that the history commands need, without the bodies."""

from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from crawlpipe.agents.admit import seed_order
from crawlpipe.model.crawls import Crawl, SeedsTopic
from crawlpipe.model.frontier_messages import FrontierMessage, ReplayedOrder, Verdict
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import PartitionOffset, Record
from crawlpipe.model.orders import Links, Order
from crawlpipe.model.orders_topic import decode_frontier_message
from crawlpipe.model.responses import Response
from crawlpipe.model.result_fields import HopFields, RenderedFields, SourceFields
from crawlpipe.model.seeds import Seed, parse_seed, seed_crawl

# A result with one of these only points to an earlier visit, which still says how the URL ended.
DUPLICATE_REASONS = ("already_seen", "not_modified")
_FIRST_TOPIC = SeedsTopic()


class ResultHead(Struct, frozen=True):
    """The fields of a result that the history commands need."""

    id: str
    url: str
    group: Group
    reason: str
    detail: str | None
    processor: str
    rule: str
    status: int | None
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
    request_digest: str | None = None  # Older results lack it.
    rendered: RenderedFields | None = None

    @property
    def response_at(self) -> PartitionOffset:
        return PartitionOffset(self.source["partition"], self.source["offset"])


decode_result_head = msgspec.json.Decoder(ResultHead).decode
_decode_response = msgspec.json.Decoder(Response).decode


def response_head(record: Record) -> Response | None:
    """Returns a `fetched` record's first line, or None if the classify agent rejects it."""
    value = record.value or b""
    try:
        return _decode_response(value[: max(0, value.find(b"\n"))])
    except (ValueError, RecursionError):
        return None


def response_head_of(crawl: Crawl, record: Record) -> Response | None:
    """Returns a `fetched` record's first line if it is under the crawl's name. Another crawl's is not decoded."""
    return response_head(record) if record.header("crawl") == crawl.name.encode() else None


def frontier_message_in(record: Record) -> FrontierMessage | None:
    """Returns an `orders` record's message, or None if the fetch agent rejects it."""
    try:
        return decode_frontier_message(record)
    except ValueError:
        return None


def orders_in(message: FrontierMessage | None) -> list[Order]:
    """Returns every order that a message carries, with one for each link."""
    match message:
        case (Order() as order) | ReplayedOrder(order=order) | Verdict(prerequisite=Order() as order):
            return [order]
        case Links():
            return [replace(message.template, url=url) for url in message.urls]
    return []


def seed_and_order(record: Record, crawl: Crawl, topic: SeedsTopic = _FIRST_TOPIC) -> tuple[Seed, Order] | None:
    """Returns a `seeds` record's seed if it names the crawl, and the order that this incarnation would make of it."""
    try:
        seed = parse_seed(record.value or b"")
    except ValueError:
        return None
    return (seed, seed_order(seed, record.place, crawl, 0, topic)) if seed_crawl(seed) == crawl.name else None


def crawl_of(record: Record) -> str:
    """Returns the name of the crawl that a seed or a `crawl` header names, or "" if there is none."""
    if record.topic != "seeds":
        return (record.header("crawl") or b"").decode(errors="replace")
    try:
        return seed_crawl(parse_seed(record.value or b""))
    except ValueError:
        return ""


def belongs_to(order: Order, crawl: Crawl) -> bool:
    """Whether this incarnation of the crawl made the order. That includes the robots.txt that it asked for."""
    return (order.crawl, order.incarnation) == (crawl.name, crawl.incarnation)
