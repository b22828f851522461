"""Selects a crawl's URLs to visit again, and makes their orders."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from msgspec.structs import replace

from crawlpipe.frontier.records import Entry, FinalVerdict
from crawlpipe.history.log.filters import ResultFilter
from crawlpipe.history.log.frontier_entries import FrontierEntries, confirmed_success
from crawlpipe.history.log.positions import START, LogPosition
from crawlpipe.kafka.admin.offsets import ByPartition
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.groups import FINAL_GROUPS, Group
from crawlpipe.model.messages import Message
from crawlpipe.model.orders import Order, derive_id

MESSAGES_PER_WRITE = 1000


async def first_result_offsets(
    pipeline: Pipeline, where: LogPosition, wanted: ResultFilter
) -> Mapping[Group, ByPartition]:
    """Returns the first offsets that count on each group's topic. `start` sets none, so expired results count too."""
    groups = () if where == START else wanted.groups or FINAL_GROUPS
    return {group: await where.resolve(pipeline.offsets, group.topic, "end") for group in groups}


def matching_visits(
    entries: FrontierEntries, wanted: ResultFilter, since: Mapping[Group, ByPartition]
) -> Iterator[Entry]:
    """Yields each URL's latest visit if it matches, so a URL that an earlier requeue has fixed matches no more.

    A page that a pass found unchanged matches by its 304, and by the success that this confirmed.
    """
    for entry in entries.latest_visits():
        verdicts, host = filter(None, (entry.final_verdict, confirmed_success(entry))), entry.order.host
        if host and any(wanted.matches_verdict(each, host) and _is_since(each, since) for each in verdicts):
            yield entry


def _is_since(verdict: FinalVerdict, since: Mapping[Group, ByPartition]) -> bool:
    partition, offset = verdict.result
    return offset >= since.get(verdict.group, {}).get(partition, 0)


def requeue_order(entries: FrontierEntries, entry: Entry, crawl: Crawl, conditional: bool = False) -> Order:
    """Returns an order to visit the URL again. Its id derives from the earlier ones, so the frontier drops a repeat.

    A redirect is always fetched again. It is not marked `refetch`, or each series would refetch a shared target.
    """
    id = entry.order.id
    while entries.by_id(id):
        id = derive_id(id, "requeue")
    return replace(
        entry.order,
        id=id,
        revision=crawl.revision,
        answers_seed=False,
        refetch=not (entry.final_verdict and entry.final_verdict.label == "redirected"),
        conditional=conditional,
        not_before=0.0,
        repeat=None,
    )


async def publish_in_batches(pipeline: Pipeline, messages: Iterable[Message]) -> dict[int, int]:
    """Publishes messages of one topic in batches, and returns the offsets just past them."""
    remaining, ends = iter(messages), dict[int, int]()
    while batch := list(islice(remaining, MESSAGES_PER_WRITE)):
        ends.update((place.partition, place.offset + 1) for place in await pipeline.producer.publish(batch))
    return ends
