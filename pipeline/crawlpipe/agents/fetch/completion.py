"""Publishes the `started` and `finished` events. The owner of partition 0 runs it."""

import asyncio
import time
from collections.abc import Sequence
from typing import NoReturn

import msgspec

from crawlpipe.agents.fetch.lease import Lease
from crawlpipe.kafka.admin.offsets import has_reached
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.crawl_summary import CrawlSummary
from crawlpipe.model.crawls import crawl_name_of
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Message, event_message
from crawlpipe.model.progress import LastEvent
from crawlpipe.model.stages import Stage


async def publish_crawl_events(pipeline: Pipeline, lease: Lease, upstream: Sequence[Stage]) -> NoReturn:
    """Publishes events for ever. `upstream` has the stages that write to `orders`, in the order in which work flows."""
    await pipeline.crawls.refresh()
    # A dead owner's open transaction may stand before the records of its last events.
    await pipeline.progress.wait_for_offsets(await pipeline.offsets.high_watermarks("progress"))
    publisher = _EventPublisher(pipeline, lease, upstream)
    async with TaskGroup() as tasks:
        tasks.spawn(publisher.detect_starts())
        await tasks.watch(publisher.detect_finishes())


class _EventPublisher:
    def __init__(self, pipeline: Pipeline, lease: Lease, upstream: Sequence[Stage]) -> None:
        self._pipeline, self._progress, self._lease, self._upstream = pipeline, pipeline.progress, lease, upstream
        self._last_events = dict(pipeline.progress.last_events)
        self._publishing = asyncio.Lock()

    async def detect_starts(self) -> NoReturn:
        while True:
            await self._progress.wait_until(self._started)
            async with self._publishing:
                await self._publish_started()

    async def detect_finishes(self) -> NoReturn:
        """Finishes each idle crawl that admits no order while the agents consume all that is in their topics."""
        while True:
            await self._progress.wait_until(self._idle)
            before = self._idle()
            covers = await self._wait_until_all_consumed()
            async with self._publishing:
                ended = [each for each in before if _intake(self._progress.summary(each.crawl_id)) == _intake(each)]
                await self._publish_started()
                await self._publish_finished(ended, covers)

    def _unfinished(self) -> list[CrawlSummary]:
        named = self._pipeline.crawls.named
        current = (crawl_id for crawl_id in self._progress.counts if named(crawl_name_of(crawl_id)).id == crawl_id)
        return [summary for summary in map(self._progress.summary, current) if not self._is_finished(summary)]

    def _is_finished(self, summary: CrawlSummary) -> bool:
        last = self._last_events.get(summary.crawl_id)
        return last is not None and last.event == "finished" and _intake(last) == _intake(summary)

    def _started(self) -> list[CrawlSummary]:
        """Returns the crawls that need a `started` event. A repeated seed admits nothing, and so starts nothing."""
        lasts = ((each, self._last_events.get(each.crawl_id)) for each in self._unfinished())
        return [
            each for each, last in lasts if not last or (last.event == "finished" and last.admitted < each.admitted)
        ]

    def _idle(self) -> list[CrawlSummary]:
        return [summary for summary in self._unfinished() if not summary.open]

    async def _wait_until_all_consumed(self) -> dict[str, list[int]]:
        """Waits for each stage in turn, so that what one of them writes is caught at the next."""
        offsets = self._pipeline.offsets
        ends = {stage.reads: await offsets.wait_until_consumed(stage) for stage in self._upstream}
        orders = await offsets.ends("orders")
        await self._progress.wait_until(lambda: has_reached(self._progress.checkpointed, orders))
        return {"seeds": list(ends["seeds"].values()), "orders": list(orders.values())}

    async def _publish_started(self) -> None:
        now, started = time.time(), self._started()
        events = [event_message("started", crawl_name_of(each.crawl_id), now) for each in started]
        await self._publish(events, [LastEvent(each.crawl_id, "started", *_intake(each), now) for each in started])

    async def _publish_finished(self, ended: list[CrawlSummary], covers: dict[str, list[int]]) -> None:
        if not ended:
            return
        cluster, now = self._pipeline.cluster, time.time()
        ends = {cluster.topic("seeds"): covers["seeds"]}
        for group in Group:
            ends[cluster.topic(group.topic)] = list((await self._pipeline.offsets.ends(group.topic)).values())
        records = [LastEvent(each.crawl_id, "finished", *_intake(each), now, covers) for each in ended]
        await self._publish([_finished_event(each, now, ends) for each in ended], records)

    async def _publish(self, events: list[Message], records: list[LastEvent]) -> None:
        """Publishes the events and then records them, so that a crash repeats an event and never loses one."""
        while events and not self._lease.valid:
            await asyncio.sleep(0.05)
        await self._pipeline.producer.publish(events)
        saved = [Message("progress", f"0 announced {each.crawl_id}", msgspec.json.encode(each), 0) for each in records]
        await self._pipeline.producer.publish(saved)
        self._last_events.update((each.crawl_id, each) for each in records)


def _finished_event(summary: CrawlSummary, now: float, offsets: dict[str, list[int]]) -> Message:
    counts = {"pages": summary.done, "totals": summary.totals, "retries": summary.retries, "dropped": summary.dropped}
    return event_message("finished", crawl_name_of(summary.crawl_id), now, **counts, offsets=offsets)


def _intake(of: CrawlSummary | LastEvent) -> tuple[int, int]:
    return of.admitted, of.seeds_seen
