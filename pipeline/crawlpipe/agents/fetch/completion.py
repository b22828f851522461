"""The `started` and `finished` events. The owner of partition 0 publishes them."""

import asyncio
import time
from typing import NoReturn

import msgspec

from crawlpipe.agents.fetch.lease import Lease
from crawlpipe.kafka.admin.offsets import reaches
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.task_group import Crew
from crawlpipe.model.crawl_summary import Summary
from crawlpipe.model.crawls import crawl_in
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Message, event
from crawlpipe.model.progress import Announced


async def announce(pipeline: Pipeline, lease: Lease) -> NoReturn:
    await pipeline.crawls.refresh()
    # A dead owner's open transaction may stand before its last announcements.
    await pipeline.progress.reach(await pipeline.offsets.written("progress"))
    announcer = _Announcer(pipeline, lease)
    async with Crew() as crew:
        crew.spawn(announcer.announce_starts())
        await crew.watch(announcer.announce_ends())


class _Announcer:
    def __init__(self, pipeline: Pipeline, lease: Lease) -> None:
        self._pipeline, self._progress, self._lease = pipeline, pipeline.progress, lease
        self._announced = dict(pipeline.progress.announced)
        self._speaking = asyncio.Lock()

    async def announce_starts(self) -> NoReturn:
        while True:
            await self._progress.until(self._started)
            async with self._speaking:
                await self._say_started()

    async def announce_ends(self) -> NoReturn:
        """If no order is admitted while all that is in Kafka is passed, nothing is left that could lead to one."""
        while True:
            await self._progress.until(self._idle)
            before = self._idle()
            covers = await self._pass_all()
            async with self._speaking:
                ended = [each for each in before if _counts(self._progress.summary(each.lane)) == _counts(each)]
                await self._say_started()
                await self._say_finished(ended, covers)

    def _summaries(self) -> list[Summary]:
        current = (lane for lane in self._progress.tallies if self._pipeline.crawls.named(crawl_in(lane)).lane == lane)
        return [summary for lane in current if not self._is_announced(summary := self._progress.summary(lane))]

    def _is_announced(self, summary: Summary) -> bool:
        last = self._announced.get(summary.lane)
        return last is not None and last.event == "finished" and _counts(last) == _counts(summary)

    def _started(self) -> list[Summary]:
        """A seed that is only repeated admits nothing, and so starts nothing."""
        lasts = ((each, self._announced.get(each.lane)) for each in self._summaries())
        return [
            each for each, last in lasts if not last or (last.event == "finished" and last.admitted < each.admitted)
        ]

    def _idle(self) -> list[Summary]:
        return [summary for summary in self._summaries() if not summary.open]

    async def _pass_all(self) -> dict[str, list[int]]:
        """In the order in which work flows, so that what one agent passes on is caught at the next."""
        offsets = self._pipeline.offsets
        seeds = await offsets.await_passing("seeds")
        await offsets.await_passing("fetched")
        await offsets.await_passing("redirects")
        orders = await offsets.ends("orders")
        await self._progress.until(lambda: reaches(self._progress.folded, orders))
        return {"seeds": list(seeds.values()), "orders": list(orders.values())}

    async def _say_started(self) -> None:
        now, started = time.time(), self._started()
        events = [event("started", crawl_in(each.lane), now) for each in started]
        await self._say(events, [Announced(each.lane, "started", *_counts(each), now) for each in started])

    async def _say_finished(self, ended: list[Summary], covers: dict[str, list[int]]) -> None:
        if not ended:
            return
        cluster, now = self._pipeline.cluster, time.time()
        ends = {cluster.topic("seeds"): covers["seeds"]}
        for group in Group:
            ends[cluster.topic(group.topic)] = list((await self._pipeline.offsets.ends(group.topic)).values())
        events = [
            event(
                "finished",
                crawl_in(each.lane),
                now,
                pages=each.done,
                totals=each.totals,
                retries=each.retries,
                dropped=each.dropped,
                offsets=ends,
            )
            for each in ended
        ]
        await self._say(events, [Announced(each.lane, "finished", *_counts(each), now, covers) for each in ended])

    async def _say(self, events: list[Message], records: list[Announced]) -> None:
        """The event goes first, so a crash repeats it and never loses it."""
        while events and not self._lease.valid:
            await asyncio.sleep(0.05)
        await self._pipeline.log.publish(events)
        notes = [Message("progress", f"0 announced {each.lane}", msgspec.json.encode(each), 0) for each in records]
        await self._pipeline.log.publish(notes)
        self._announced.update((each.lane, each) for each in records)


def _counts(of: Summary | Announced) -> tuple[int, int]:
    return of.admitted, of.seeds_heard
