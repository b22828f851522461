"""Reads one host's rate limit, holds, queues and latest requests from Kafka."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass

from crawlpipe.agents.fetch.host_backlogs import delay_source
from crawlpipe.frontier.host_queues import HostQueues
from crawlpipe.frontier.records import HostQueue, HostState, QueueRecord
from crawlpipe.history.log.decode import frontier_message_in
from crawlpipe.history.log.state_records import host_record_in
from crawlpipe.kafka.consume.topic_reader import read_range
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.produce.record_batches import partition_of
from crawlpipe.model.crawls import crawl_name_of, is_shared
from crawlpipe.model.frontier_messages import Verdict
from crawlpipe.model.host_backlog import DelaySource
from crawlpipe.model.messages import PartitionOffset, Record, rfc3339
from crawlpipe.model.partition_time import UNTIL_CLEARED, shifted
from crawlpipe.monitoring.recent_results import RecentResult, RecentResults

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
    await pipeline.refresh_tables()
    reads = _stored_state(pipeline, name, partition), _latest_requests(pipeline, name, partition)
    (host, all_queues), requests = await asyncio.gather(*reads)
    open_queues = {crawl_id: each for crawl_id, each in all_queues.items() if each.open}
    # The frontier's own rule. If no crawl is runnable, this is the limit that would apply on resuming.
    running = HostQueues(name, pipeline.crawls.crawls, open_queues)
    limit = running.rate_limit(host, () if running.any_runnable else list(open_queues))
    known = limit.delay > 0 or bool(all_queues or host.last_crawl_id)
    offset = pipeline.progress.clock_offset(partition)
    operator_hold, held_until = shifted(host.operator_hold, -offset), shifted(host.held_until, -offset)
    queues = [
        CrawlQueue(crawl_name_of(crawl_id), each.open, each.open - (0 if each.is_waiting else each.queued))
        for crawl_id, each in open_queues.items()
        if not is_shared(crawl_id)
    ]
    return HostStatus(
        name,
        limit.delay if known else None,
        delay_source(limit) if known else None,
        limit.connections,
        host.blocked,
        rfc3339(operator_hold) if operator_hold > now else None,
        rfc3339(min(held_until, UNTIL_CLEARED)) if held_until > now else None,
        queues,
        requests,
    )


async def _stored_state(pipeline: Pipeline, name: str, partition: int) -> tuple[HostState, dict[str, HostQueue]]:
    latest: dict[bytes | None, object] = {}
    starts, ends = await pipeline.offsets.starts("hosts"), await pipeline.offsets.ends("hosts")
    async with aclosing(read_range(pipeline.cluster, "hosts", {partition: starts[partition]}, ends)) as batches:
        async for records in batches:
            for record in (each for each in records if (each.key or b"").rpartition(b" ")[2] == name.encode()):
                if (decoded := host_record_in(record)) or not record.value:
                    latest[record.key] = decoded
    host = next((each for each in latest.values() if isinstance(each, HostState)), HostState())
    queues = {each.crawl_id: each.queue for each in latest.values() if isinstance(each, QueueRecord)}
    return host, host.format_1_queues or queues


async def _latest_requests(pipeline: Pipeline, name: str, partition: int) -> list[RecentResult]:
    since = (await pipeline.offsets.ends("orders"))[partition] - MAX_LOOKBACK
    messages = map(frontier_message_in, await _orders_of_host(pipeline, name, partition, since))
    verdicts = [each for each in messages if isinstance(each, Verdict)]
    latest, recent = [each for each in verdicts if each.ended is not None][-MAX_REQUESTS:], RecentResults(pipeline)
    reads = (recent.read(each.group.topic, [PartitionOffset(*each.result)]) for each in latest)
    return [each for results in await asyncio.gather(*reads) for each in results]


async def _orders_of_host(pipeline: Pipeline, name: str, partition: int, since: int) -> list[Record]:
    """Returns the host's records of `orders`, from that offset on."""
    start, key = max(since, (await pipeline.offsets.starts("orders"))[partition]), name.encode()
    ends = await pipeline.offsets.ends("orders")
    kept: list[Record] = []
    async with aclosing(read_range(pipeline.cluster, "orders", {partition: start}, ends)) as batches:
        async for records in batches:
            kept += [each for each in records if each.key == key]
    return kept
