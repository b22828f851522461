"""Reads one host's rate limit, holds, queues and latest requests from Kafka."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass

from crawlpipe.agents.fetch.status_figures import delay_source
from crawlpipe.frontier.politeness import rate_limit, runnable_crawls
from crawlpipe.frontier.records import HostState, decode_host_record
from crawlpipe.history.log.decode import frontier_message_in
from crawlpipe.kafka.consume.topic_reader import read_range
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.produce.record_batches import partition_of
from crawlpipe.model.crawls import crawl_name_of, is_shared
from crawlpipe.model.frontier_messages import Verdict
from crawlpipe.model.messages import Record, rfc3339
from crawlpipe.model.progress import DelaySource
from crawlpipe.monitoring.recent_results import RecentResult, read_results

UNTIL_CLEARED = 253_402_300_799.0  # The last second of the year 9999, since JSON has no infinity.
MAX_REQUESTS = 10
MAX_LOOKBACK = 20_000  # Records of the host's partition of `orders`.


@dataclass(frozen=True)
class CrawlQueue:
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
    held_until: str | None  # A hold that the server or a processor asked for.
    queues: list[CrawlQueue]
    requests: list[RecentResult]  # The latest last.


async def host_status(pipeline: Pipeline, name: str, now: float) -> HostStatus:
    partition = partition_of(name, pipeline.layout.partitions["orders"])
    await pipeline.crawls.refresh()
    reads = _stored_state(pipeline, name, partition), _latest_requests(pipeline, name, partition)
    host, requests = await asyncio.gather(*reads)
    crawls = pipeline.crawls.crawls
    open_queues = {crawl_id: each for crawl_id, each in host.queues.items() if each.open}
    # The frontier's own rule. If no crawl is runnable, this is the limit that would apply on resuming.
    limit = rate_limit(crawls, name, host, runnable_crawls(crawls, host) or list(open_queues))
    known = limit.delay > 0 or bool(host.queues or host.last_crawl_id)
    queues = [
        CrawlQueue(crawl_name_of(crawl_id), each.open, each.open - each.queued)
        for crawl_id, each in open_queues.items()
        if not is_shared(crawl_id)
    ]
    return HostStatus(
        name,
        limit.delay if known else None,
        delay_source(limit) if known else None,
        limit.connections,
        host.blocked,
        rfc3339(host.operator_hold) if host.operator_hold > now else None,
        rfc3339(min(host.held_until, UNTIL_CLEARED)) if host.held_until > now else None,
        queues,
        requests,
    )


async def _stored_state(pipeline: Pipeline, name: str, partition: int) -> HostState:
    records = await _records_with_key(pipeline, "hosts", name, partition, 0)
    record = decode_host_record(records[-1].value) if records and records[-1].value else None
    return record if isinstance(record, HostState) else HostState()


async def _latest_requests(pipeline: Pipeline, name: str, partition: int) -> list[RecentResult]:
    since = (await pipeline.offsets.ends("orders"))[partition] - MAX_LOOKBACK
    messages = map(frontier_message_in, await _records_with_key(pipeline, "orders", name, partition, since))
    verdicts = [each for each in messages if isinstance(each, Verdict)]
    places = [(each.group.topic, *each.result) for each in verdicts if each.ended is not None][-MAX_REQUESTS:]
    reads = (read_results(pipeline, topic, {number: offset}, {number: offset + 1}) for topic, number, offset in places)
    return [each for results in await asyncio.gather(*reads) for each in results]


async def _records_with_key(pipeline: Pipeline, topic: str, name: str, partition: int, since: int) -> list[Record]:
    """Returns the last records whose key is the host's name, from that offset on."""
    start, key = max(since, (await pipeline.offsets.starts(topic))[partition]), name.encode()
    ends = await pipeline.offsets.ends(topic)
    kept: list[Record] = []
    async with aclosing(read_range(pipeline.cluster, topic, {partition: start}, ends)) as batches:
        async for records in batches:
            kept = [*kept, *(each for each in records if each.key == key)][-MAX_LOOKBACK:]
    return kept
