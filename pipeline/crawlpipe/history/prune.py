"""Deletes old records, but none that an agent or an unfinished crawl still needs."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from aiokafka.admin import RecordsToDelete

from crawlpipe.frontier.records import crawl_id_in_key
from crawlpipe.history.log.decode import crawl_of, frontier_message_in
from crawlpipe.history.log.pass_starts import PassStart, pass_starts
from crawlpipe.history.log.positions import LogPosition
from crawlpipe.history.log.reader import LogReader, Span
from crawlpipe.kafka.admin.feature_topics import FeatureUnavailable
from crawlpipe.kafka.admin.offsets import ByPartition
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.topic_catalog import declared_topics
from crawlpipe.model.crawls import crawl_name_of
from crawlpipe.model.document_updates import UPDATES_TOPIC
from crawlpipe.model.features import FEATURES
from crawlpipe.model.frontier_messages import ReplayedOrder, Verdict
from crawlpipe.model.messages import Record
from crawlpipe.model.orders_topic import order_of
from crawlpipe.model.renders_topic import RENDERS_TOPIC
from crawlpipe.model.stages import Stage
from crawlpipe.topology import FETCH, STAGES

FirstNeeded = dict[int, tuple[int, str]]  # By partition: the first offset that an unfinished crawl needs, and its name.


@dataclass(frozen=True)
class PrunePlan:
    spans: list[Span]  # What may be deleted, on each topic.
    kept_for: list[str]  # The agents and the crawls for which more is kept.


def count_records(span: Span) -> int:
    return sum(span.ends[number] - start for number, start in span.starts.items())


async def plan_prune(reader: LogReader, before: LogPosition, unfinished: Callable[[], Collection[str]]) -> PrunePlan:
    """Returns what may be deleted. The limits are read in the order in which work flows, so none slips past them.

    `unfinished` names the crawls whose latest pass is to be kept, by the tables as they stand when it is called.
    """
    offsets = reader.pipeline.offsets
    names = await _prunable_topics(reader.pipeline)
    requested = [Span(name, await offsets.starts(name), await before.resolve(offsets, name, "start")) for name in names]
    consumed = await _consumed_offsets(reader.pipeline)
    began, first_orders = await _crawl_starts(reader, unfinished())
    spans, kept_for = [], dict[str, None]()
    for span in requested:
        firsts = first_orders if span.topic == "orders" else await _first_records(reader, span, began)
        for needed_by, limit in _limits(span, firsts, consumed):
            if (shorter := _clip(span, limit)) != span:
                span, kept_for[needed_by] = shorter, None
        spans.append(span)
    return PrunePlan(spans, list(kept_for))


async def delete_records(pipeline: Pipeline, spans: Collection[Span]) -> None:
    deletions = {
        pipeline.cluster.partition(span.topic, number): RecordsToDelete(end)
        for span in spans
        for number, end in span.ends.items()
        if end > span.starts[number]
    }
    async with pipeline.cluster.admin() as admin:
        await admin.delete_records(deletions)


async def _prunable_topics(pipeline: Pipeline) -> list[str]:
    """Returns the topics that are not compacted. A feature's are among them if they exist, in use or not."""
    for feature in FEATURES:
        with suppress(FeatureUnavailable):
            await pipeline.has_topics(feature)
    return [name for name in pipeline.layout.partitions if declared_topics()[name].config["cleanup.policy"] == "delete"]


async def _consumed_offsets(pipeline: Pipeline) -> dict[Stage, ByPartition]:
    """Returns where each agent would restart. For fetch that is its checkpoints, whatever it has committed."""
    consumed: dict[Stage, ByPartition] = {}
    for stage in STAGES:
        if stage != FETCH and stage.reads in pipeline.layout.partitions:
            is_unused = stage.feature and not any((await pipeline.offsets.ends(stage.reads)).values())
            consumed[stage] = {} if is_unused else await pipeline.offsets.committed(stage)  # Its group may be denied.
    await pipeline.crawls.refresh()
    await pipeline.progress.refresh()
    return {**consumed, FETCH: pipeline.progress.checkpointed}


def _limits(span: Span, first: FirstNeeded, consumed: Mapping[Stage, ByPartition]) -> Iterator[tuple[str, ByPartition]]:
    for number, (offset, name) in first.items():
        yield f"the unfinished crawl {name}", {number: offset}
    for stage, offsets in consumed.items():
        if stage.reads == span.topic:
            yield f"the {stage.name} agent", {number: offsets.get(number, 0) for number in span.ends}


def _clip(span: Span, limit: ByPartition) -> Span:
    ends = {number: max(span.starts[number], min(end, limit.get(number, end))) for number, end in span.ends.items()}
    return span._replace(ends=ends)


async def _crawl_starts(reader: LogReader, names: Collection[str]) -> tuple[dict[str, PassStart], FirstNeeded]:
    """Returns where each unfinished crawl's latest pass began, and the first of their orders on each partition.

    A crawl is unfinished too if it has an order that no checkpoint covers yet. One with an `every` seed never
    finishes, so nothing is kept for it.
    """
    crawls, checkpointed = reader.pipeline.crawls, reader.pipeline.progress.checkpointed
    unfinished, times, places = set(names), dict[str, float](), dict[tuple[str, int], int]()

    is_endless = cache(lambda crawl_id: reader.pipeline.progress.summary(crawl_id).repeats)
    unfinished -= {name for name in names if is_endless(crawls.named(name).id)}
    passes = await pass_starts(reader)

    def collect(record: Record) -> None:
        crawl_id, (number, offset) = _crawl_id_in(record), record.place
        name = crawl_name_of(crawl_id)
        if crawl_id == crawls.named(name).id and not is_endless(crawl_id):
            if name not in passes or passes[name].includes(record):
                times[name] = min(times.get(name, record.time), record.time)
                places.setdefault((name, number), offset)
            if offset >= checkpointed.get(number, 0):
                unfinished.add(name)

    await reader.for_each(await reader.retained("orders"), collect)
    latest_first = sorted(((at, name, n) for (name, n), at in places.items() if name in unfinished), reverse=True)
    # What is older than a crawl belongs to an earlier incarnation.
    began = {name: passes.get(name) or PassStart.about(times.get(name, 0.0)) for name in unfinished}
    return began, {n: (at, name) for at, name, n in latest_first}


def _crawl_id_in(record: Record) -> str:
    """Returns the crawl id of an order or a verdict. A pass may write only verdicts."""
    message = frontier_message_in(record)
    if isinstance(message, Verdict):
        return crawl_id_in_key(message.key)
    order = message.order if isinstance(message, ReplayedOrder) else order_of(message) if message else None
    return order.crawl_id if order else ""


async def _first_records(reader: LogReader, span: Span, began: Mapping[str, PassStart]) -> FirstNeeded:
    if not began or span.topic in (UPDATES_TOPIC, RENDERS_TOPIC):  # Only its agent reads that.
        return {}
    earliest = min(start.time_on(span.topic) for start in began.values())
    starts = await reader.pipeline.offsets.offsets_at_time(span.topic, earliest)
    found = [await _first_record(reader, span._replace(starts={n: start}), began) for n, start in starts.items()]
    return {each.place.partition: (each.place.offset, crawl_of(each)) for each in found if each}


async def _first_record(reader: LogReader, span: Span, began: Mapping[str, PassStart]) -> Record | None:
    async with reader.batches(span) as batches:
        async for records in batches:
            for record in records:
                if (start := began.get(crawl_of(record))) and start.includes(record):
                    return record
    return None
