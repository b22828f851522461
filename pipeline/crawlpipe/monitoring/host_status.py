"""What is known of one host: its politeness, its queues and its latest requests."""

import asyncio
from contextlib import aclosing, closing
from dataclasses import dataclass

from crawlpipe.frontier.politeness import Pace, pace_of, running_lanes
from crawlpipe.frontier.records import Host
from crawlpipe.frontier.state import Ledger, serves_all
from crawlpipe.frontier.store import Store, decode_host_record
from crawlpipe.history.log.decode import message_in
from crawlpipe.kafka.consume.topic_reader import scan
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.produce.record_batches import partition_of
from crawlpipe.model.crawls import crawl_in
from crawlpipe.model.frontier_messages import Verdict
from crawlpipe.model.messages import Place, Record, rfc3339
from crawlpipe.model.progress import DelaySource
from crawlpipe.monitoring.recent_results import Glance, glance_at

UNTIL_CLEARED = 253_402_300_799.0  # The last second of the year 9999, since JSON has no infinity.
MAX_REQUESTS = 10
MAX_LOOKBACK = 20_000  # Records of the host's partition of `orders`.


@dataclass(frozen=True)
class Queue:
    crawl: str
    open: int
    waiting: int  # Of those, for a retry or a prerequisite.


@dataclass(frozen=True)
class HostStatus:
    host: str
    delay: float | None  # None until a crawl, robots.txt or an operator has given it one.
    delay_source: DelaySource | None
    connections: int
    blocked: bool
    operator_hold_until: str | None
    held_until: str | None  # At the wish of the server or of a processor.
    queues: list[Queue]
    requests: list[Glance]  # The latest last.


async def host_status(pipeline: Pipeline, name: str, now: float) -> HostStatus:
    partition = partition_of(name, pipeline.layout.partitions["orders"])
    await pipeline.crawls.refresh()
    host, requests = await asyncio.gather(_stored(pipeline, name, partition), _requests(pipeline, name, partition))
    pace = _pace(pipeline, name, host)
    known = pace.delay > 0 or bool(host.lanes or host.last_lane)
    lanes = [(crawl_in(lane), each) for lane, each in host.lanes.items() if each.open and not serves_all(lane)]
    return HostStatus(
        name,
        pace.delay if known else None,
        pace.source if known else None,
        pace.connections,
        host.blocked,
        rfc3339(host.operator_hold) if host.operator_hold > now else None,
        rfc3339(min(host.held_until, UNTIL_CLEARED)) if host.held_until > now else None,
        [Queue(crawl, each.open, each.open - each.queued) for crawl, each in lanes],
        requests,
    )


def _pace(pipeline: Pipeline, name: str, host: Host) -> Pace:
    """The frontier's own rule. With no work under way, what would apply if it went on."""
    with closing(Store()) as store:
        ledger = Ledger(store, 0.0)
        ledger.crawls.update(pipeline.crawls.crawls)
        resting = [lane for lane, each in host.lanes.items() if each.open]
        return pace_of(ledger, name, host, running_lanes(ledger, host) or resting)


async def _stored(pipeline: Pipeline, name: str, partition: int) -> Host:
    records = await _keyed(pipeline, "hosts", name, partition, 0)
    record = decode_host_record(records[-1].value) if records and records[-1].value else None
    return record if isinstance(record, Host) else Host()


async def _requests(pipeline: Pipeline, name: str, partition: int) -> list[Glance]:
    since = (await pipeline.offsets.ends("orders"))[partition] - MAX_LOOKBACK
    messages = map(message_in, await _keyed(pipeline, "orders", name, partition, since))
    verdicts = [each for each in messages if isinstance(each, Verdict)]
    places = [(each.group.topic, Place(*each.result)) for each in verdicts if each.ended is not None]
    found = await asyncio.gather(*(glance_at(pipeline, *place) for place in places[-MAX_REQUESTS:]))
    return [each for each in found if each]


async def _keyed(pipeline: Pipeline, topic: str, name: str, partition: int, since: int) -> list[Record]:
    """The last records under that key, from that offset on."""
    start, key = max(since, (await pipeline.offsets.starts(topic))[partition]), name.encode()
    kept: list[Record] = []
    async with aclosing(scan(pipeline.cluster, topic, {partition: start}, await pipeline.offsets.ends(topic))) as found:
        async for records in found:
            kept = [*kept, *(each for each in records if each.key == key)][-MAX_LOOKBACK:]
    return kept
