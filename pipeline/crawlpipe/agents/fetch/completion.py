"""Publishes the `started` and `finished` events. The owner of partition 0 runs it."""

import asyncio
import time
from collections.abc import Sequence
from typing import Literal, NoReturn

import msgspec

from crawlpipe.agents.fetch.lease import Lease
from crawlpipe.agents.fetch.pass_ends import PassEnds
from crawlpipe.agents.passes import begin_due_passes
from crawlpipe.kafka.admin.offsets import has_reached
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.crawl_summary import CrawlSummary
from crawlpipe.model.crawls import crawl_name_of
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Message, event_message
from crawlpipe.model.progress import LastEvent
from crawlpipe.model.stages import Stage

DELETE_SECONDS = 10.0
ENDLESS_SECONDS = 5.0


async def publish_crawl_events(pipeline: Pipeline, lease: Lease, upstream: Sequence[Stage]) -> NoReturn:
    """Publishes events for ever. `upstream` has the stages that write to `orders`, in the order in which work flows."""
    await pipeline.crawls.refresh()
    # A dead owner's open transaction may stand before the records of its last events.
    await pipeline.progress.wait_for_offsets(await pipeline.offsets.high_watermarks("progress"))
    publisher = _EventPublisher(pipeline, lease, upstream)
    async with TaskGroup() as tasks:
        tasks.spawn(publisher.detect_starts())
        tasks.spawn(publisher.delete_forgotten())
        tasks.spawn(publisher.end_passes_of_endless_crawls())
        tasks.spawn(begin_due_passes(pipeline))
        await tasks.watch(publisher.detect_finishes())


class _EventPublisher:
    def __init__(self, pipeline: Pipeline, lease: Lease, upstream: Sequence[Stage]) -> None:
        self._pipeline, self._progress, self._lease, self._upstream = pipeline, pipeline.progress, lease, upstream
        self._last_events = dict(pipeline.progress.last_events)
        self._publishing, self._pass_ends = asyncio.Lock(), PassEnds(pipeline)
        self._version = 0  # Of the counts that have been looked at.
        self._candidates: set[str] = set()  # The ids of the crawls that may need an event.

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
            owed = {each.crawl_id: self._pass_ends.owed(each) for each in before}
            covers = await self._wait_until_all_consumed()
            await self._wait_for_settings(before)
            async with self._publishing:
                pairs = ((each, self._progress.summary(each.crawl_id)) for each in before)
                ended = [now for then, now in pairs if _intake(now) == _intake(then) and not now.open]
                await self._publish_started()
                await self._publish_finished([each for each in ended if not owed[each.crawl_id]], covers)
            await self._pass_ends.send(filter(None, (owed[each.crawl_id] for each in ended)))

    async def end_passes_of_endless_crawls(self) -> NoReturn:
        """A crawl with an `every` seed never finishes, so its documents are brought in step whenever it only waits."""
        crawls = self._pipeline.crawls
        while True:
            await asyncio.sleep(ENDLESS_SECONDS)
            summaries = (self._progress.summary(crawls.named(name).id) for name in crawls.asking_for["documents"])
            waiting = [each for each in summaries if each.repeats and 0 < each.open == each.later]
            await self._pass_ends.send(filter(None, map(self._pass_ends.owed, waiting)))

    async def delete_forgotten(self) -> NoReturn:
        """Deletes the last event of each crawl whose counts are gone, which is the last of its records."""
        while True:
            await asyncio.sleep(DELETE_SECONDS)
            async with self._publishing:
                gone = [crawl_id for crawl_id in self._last_events if crawl_id not in self._progress.counts]
                await self._pipeline.producer.publish([_last_event_message(crawl_id, None) for crawl_id in gone])
                for crawl_id in gone:
                    del self._last_events[crawl_id]

    def _unfinished(self) -> list[CrawlSummary]:
        """Returns the crawls that may need an event now. One that is at work is looked at when its counts change."""
        self._candidates.update(self._progress.changed_since(self._version))
        self._version, named = self._progress.version, self._pipeline.crawls.named
        current = (id for id in self._candidates if id in self._progress.counts and named(crawl_name_of(id)).id == id)
        summaries = (each for each in map(self._progress.summary, current) if not self._is_finished(each))
        unfinished = [each for each in summaries if not each.open or self._has_started(each)]
        self._candidates = {each.crawl_id for each in unfinished}
        return unfinished

    def _is_finished(self, summary: CrawlSummary) -> bool:
        last = self._last_events.get(summary.crawl_id)
        return last is not None and last.event == "finished" and _intake(last) == _intake(summary)

    def _has_started(self, summary: CrawlSummary) -> bool:
        """Whether it needs a `started` event. A repeated seed admits nothing, and so starts nothing."""
        last = self._last_events.get(summary.crawl_id)
        if not last or last.event != "finished":
            return not last
        return last.admitted < summary.admitted or last.pass_number < summary.pass_number

    def _started(self) -> list[CrawlSummary]:
        return list(filter(self._has_started, self._unfinished()))

    def _idle(self) -> list[CrawlSummary]:
        """Returns the crawls with no open order, whose pass all partitions have begun, and that await no answer."""
        named = self._pipeline.crawls.named
        idle = (each for each in self._unfinished() if not each.open)
        begun = (each for each in idle if each.pass_number >= named(crawl_name_of(each.crawl_id)).latest_pass.number)
        return [each for each in begun if not self._pass_ends.is_awaited(each)]

    async def _wait_until_all_consumed(self) -> dict[str, list[int]]:
        """Waits for each stage in turn, so that what one of them writes is caught at the next."""
        offsets = self._pipeline.offsets
        ends = {stage.reads: await offsets.wait_until_consumed(stage) for stage in self._upstream}
        orders = await offsets.ends("orders")
        await self._progress.wait_until(lambda: has_reached(self._progress.checkpointed, orders))
        return {"seeds": list(ends["seeds"].values()), "orders": list(orders.values())}

    async def _wait_for_settings(self, idle: list[CrawlSummary]) -> None:
        """Waits until every partition has applied the crawls' settings, since a higher limit can reopen orders."""
        crawls = (self._pipeline.crawls.named(crawl_name_of(each.crawl_id)) for each in idle if each.is_cut)
        revision = max((crawl.revision for crawl in crawls), default=0)
        await self._progress.wait_until(lambda: self._pipeline.has_applied(revision))

    def _record(
        self, event: Literal["started", "finished"], of: CrawlSummary, now: float, covers: dict[str, list[int]]
    ) -> LastEvent:
        last = self._last_events.get(of.crawl_id)
        if last is None or last.pass_number < of.pass_number:
            began, reopened = now, False
        else:
            began, reopened = last.started_at or (last.at if last.event == "started" else 0.0), last.has_finished
        return LastEvent(of.crawl_id, event, of.admitted, of.seeds_seen, now, covers, began, of.pass_number, reopened)

    async def _publish_started(self) -> None:
        now, started = time.time(), self._started()
        events = [event_message("started", crawl_name_of(each.crawl_id), now) for each in started]
        await self._publish(events, [self._record("started", each, now, {}) for each in started])

    async def _publish_finished(self, ended: list[CrawlSummary], covers: dict[str, list[int]]) -> None:
        if not ended:
            return
        cluster, now = self._pipeline.cluster, time.time()
        ends = {cluster.topic("seeds"): covers["seeds"]}
        for group in Group:
            ends[cluster.topic(group.topic)] = list((await self._pipeline.offsets.ends(group.topic)).values())
        records = [self._record("finished", each, now, covers) for each in ended]
        await self._publish([_finished_event(self._pipeline, each, now, ends) for each in ended], records)

    async def _publish(self, events: list[Message], records: list[LastEvent]) -> None:
        """Publishes the events and then records them, so that a crash repeats an event and never loses one."""
        while events and not self._lease.valid:
            await asyncio.sleep(0.05)
        await self._pipeline.producer.publish(events)
        await self._pipeline.producer.publish([_last_event_message(each.crawl_id, each) for each in records])
        self._last_events.update((each.crawl_id, each) for each in records)


def _last_event_message(crawl_id: str, event: LastEvent | None) -> Message:
    return Message("progress", f"0 announced {crawl_id}", msgspec.json.encode(event) if event else None, 0)


def _finished_event(pipeline: Pipeline, summary: CrawlSummary, now: float, offsets: dict[str, list[int]]) -> Message:
    counts = {"pages": summary.done, "totals": summary.totals, "retries": summary.retries, "dropped": summary.dropped}
    name = crawl_name_of(summary.crawl_id)
    passes = {"refreshes": summary.pass_number, "documents": pipeline.document_figures(pipeline.crawls.named(name))}
    return event_message("finished", name, now, **counts, **passes, offsets=offsets)


def _intake(of: CrawlSummary | LastEvent) -> tuple[int, int, int]:
    return of.admitted, of.seeds_seen, of.pass_number
