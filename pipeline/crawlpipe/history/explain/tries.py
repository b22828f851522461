"""The tries of a few orders on one host: their verdicts in `orders`, and the records that those name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from crawlpipe.frontier.records import KeyedEntry
from crawlpipe.history.explain.report import Offset, Try
from crawlpipe.history.log.decode import ResultHead, head_of, message_in, read_brief
from crawlpipe.history.log.reader import LogReader
from crawlpipe.model.frontier_messages import Verdict
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import PartitionOffset, Record, rfc3339
from crawlpipe.model.orders import Links, Order


@dataclass
class Trail:
    """What `orders` still holds of one order."""

    stored: KeyedEntry
    ordered: Record | None = None
    verdicts: dict[int, tuple[Verdict, PartitionOffset]] = field(default_factory=dict)  # The first on each turn.


async def find_trails(reading: LogReader, orders: Sequence[KeyedEntry]) -> list[Trail]:
    trails = {stored.key: Trail(stored) for stored in orders}
    host = orders[0].entry.order.host
    span = (await reading.whole("orders")).only([reading.partition_of(host)])
    await reading.each(span, lambda record: _note(record, trails) if record.key == host.encode() else None)
    return list(trails.values())


async def tries_of(reading: LogReader, trail: Trail) -> list[Try]:
    tries, since = [], trail.ordered.time if trail.ordered else None
    for bare in _bare_tries(trail):
        brief = await result_at(reading, Group(bare.group), PartitionOffset(bare.result.partition, bare.result.offset))
        if brief is None:
            tries.append(bare)
            since = None
        else:
            timed, since = await _with_times(reading, _with_result(bare, brief), brief.response_at, since)
            tries.append(timed)
    return tries


async def result_at(reading: LogReader, group: Group, place: PartitionOffset) -> ResultHead | None:
    record = (await reading.at(group.topic, [place])).get(place)
    return read_brief(record.value) if record and record.value else None


def _note(record: Record, trails: dict[str, Trail]) -> None:
    message = message_in(record)
    if isinstance(message, Verdict) and message.key in trails:
        trails[message.key].verdicts.setdefault(message.turn, (message, record.place))
    elif isinstance(message, Order | Links):
        for trail in trails.values():
            if trail.ordered is None and _asks_for(message, trail.stored.entry.order):
                trail.ordered = record


def _asks_for(message: Order | Links, order: Order) -> bool:
    if isinstance(message, Order):
        return message.id == order.id
    return (
        message.template.via == order.via and message.template.crawl_id == order.crawl_id and order.url in message.urls
    )


def _bare_tries(trail: Trail) -> Iterator[Try]:
    """The frontier names the last result, even where `orders` has no verdict for it."""
    entry = trail.stored.entry
    for turn, (verdict, place) in sorted(trail.verdicts.items()):
        result, held = Offset(verdict.group.topic, *verdict.result), verdict.hold_until
        yield Try(turn, verdict.group, result, Offset("orders", *place), hold_until=rfc3339(held) if held else None)
    if entry.final_verdict and entry.turn - 1 not in trail.verdicts:
        yield Try(
            entry.turn - 1,
            entry.final_verdict.group,
            Offset(entry.final_verdict.group.topic, *entry.final_verdict.result),
        )


def _with_result(bare: Try, brief: ResultHead) -> Try:
    shared = ("reason", "detail", "status", "processor", "rule", "elapsed_seconds", "retry_at", "prerequisite")
    response = Offset("fetched", *brief.response_at)
    return replace(bare, response=response, at=brief.fetched_at, **{name: getattr(brief, name) for name in shared})


async def _with_times(
    reading: LogReader, told: Try, place: PartitionOffset, since: float | None
) -> tuple[Try, float | None]:
    """Also returns when the try ended."""
    record = (await reading.at("fetched", [place])).get(place)
    response = head_of(record) if record else None
    if response is None:
        return told, None
    began = response.exchange.began if response.exchange else response.at
    waited = None if since is None else round(max(0.0, began - since), 3)
    return replace(told, at=rfc3339(began), delay=response.turn.delay, waited_seconds=waited), response.at
