"""Reads the tries of a few orders on one host: their verdicts in `orders`, and the records that those name."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from crawlpipe.frontier.records import Entry, KeyedEntry
from crawlpipe.history.explain.report import TopicOffset, Try
from crawlpipe.history.log.decode import ResultHead, decode_result_head, frontier_message_in, response_head
from crawlpipe.history.log.reader import LogReader
from crawlpipe.model.frontier_messages import Verdict
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import PartitionOffset, Record, rfc3339
from crawlpipe.model.orders import Links, Order


@dataclass
class OrderHistory:
    """What `orders` still holds of one order, in the latest pass."""

    stored: KeyedEntry
    ordered: Record | None = None  # The record that created it.
    verdicts: dict[int, tuple[Verdict, PartitionOffset]] = field(default_factory=dict)  # The first on each turn.


async def read_histories(reader: LogReader, orders: Sequence[KeyedEntry]) -> list[OrderHistory]:
    histories = {stored.key: OrderHistory(stored) for stored in orders}
    host = orders[0].entry.order.host
    began = _pass_began(reader, orders[0].entry)

    def collect(record: Record) -> None:
        message = frontier_message_in(record) if record.key == host.encode() and record.time >= began else None
        if isinstance(message, Verdict) and (own := histories.get(message.key)):
            if message.turn >= max(own.stored.entry.first_turn, own.stored.entry.pass_turn):
                own.verdicts.setdefault(message.turn, (message, record.place))
        elif isinstance(message, Order | Links):
            for history in histories.values():
                entry = history.stored.entry
                if history.ordered is None and not entry.pass_turn and _creates(message, entry.order):
                    history.ordered = record

    await reader.for_each(await reader.retained("orders", host), collect)
    return list(histories.values())


async def read_tries(reader: LogReader, history: OrderHistory) -> list[Try]:
    tries, since = [], history.ordered.time if history.ordered else None
    for bare in _tries_from_verdicts(history):
        result = await result_at(reader, Group(bare.group), PartitionOffset(bare.result.partition, bare.result.offset))
        if result is None:
            tries.append(bare)
            since = None
        else:
            timed, since = await _fill_in(reader, bare, result, since)
            tries.append(timed)
    return tries


async def result_at(reader: LogReader, group: Group, place: PartitionOffset) -> ResultHead | None:
    record = (await reader.read_at(group.topic, [place])).get(place)
    return decode_result_head(record.value) if record and record.value else None


def _pass_began(reader: LogReader, entry: Entry) -> float:
    """Returns when the order's partition began its present pass. A deleted key counts its turns anew."""
    progress, partition = reader.pipeline.progress, reader.partition_of(entry.order.host)
    counts = progress.counts.get(entry.order.crawl_id, {}).get(partition)
    began = counts.pass_began - progress.clock_offset(partition) if counts and counts.pass_began else 0.0
    return math.floor(began * 1000) / 1000  # As a record's time is.


def _creates(message: Order | Links, order: Order) -> bool:
    if isinstance(message, Order):
        return message.id == order.id
    template = message.template
    return template.via == order.via and template.crawl_id == order.crawl_id and order.url in message.urls


def _tries_from_verdicts(history: OrderHistory) -> Iterator[Try]:
    """Yields a try for each verdict. The frontier names the last result even where `orders` has lost its verdict."""
    entry = history.stored.entry
    for turn, (verdict, place) in sorted(history.verdicts.items()):
        result, until = TopicOffset(verdict.group.topic, *verdict.result), verdict.hold_until
        hold_until = rfc3339(until - verdict.clock_offset) if until else None
        render = TopicOffset("fetched", *verdict.rendered_at) if verdict.rendered_at else None
        yield Try(
            turn - entry.pass_turn, verdict.group, result, TopicOffset("orders", *place), render, hold_until=hold_until
        )
    if (final := entry.final_verdict) and entry.turn - 1 not in history.verdicts:
        yield Try(entry.turn - 1 - entry.pass_turn, final.group, TopicOffset(final.group.topic, *final.result))


async def _fill_in(reader: LogReader, bare: Try, result: ResultHead, since: float | None) -> tuple[Try, float | None]:
    """Returns the try with what its result and its response say, and the time at which it ended."""
    shared = ("reason", "detail", "status", "processor", "rule", "elapsed_seconds", "retry_at", "prerequisite")
    copied = {name: getattr(result, name) for name in (*shared, "rendered")}
    place = PartitionOffset(bare.response.partition, bare.response.offset) if bare.response else result.response_at
    filled = replace(bare, response=TopicOffset("fetched", *place), at=result.fetched_at, **copied)
    record = (await reader.read_at("fetched", [place])).get(place)
    if (response := response_head(record) if record else None) is None:
        return filled, None
    if response.rendered:
        ended, loaded = response.at - response.clock_offset, response.rendered.whole_urls
        return replace(filled, at=rfc3339(ended), elapsed_seconds=None, loaded=loaded), ended
    began = response.exchange.began if response.exchange else response.at - response.clock_offset
    waited = None if since is None else round(max(0.0, began - since), 3)
    return replace(
        filled, at=rfc3339(began), delay=response.turn.delay, waited_seconds=waited
    ), response.at - response.clock_offset
