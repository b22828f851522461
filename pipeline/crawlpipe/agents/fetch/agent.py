"""The fetch agent: owns partitions of `orders`, and makes the requests that their frontiers ask for."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from crawlpipe.agents.fetch.completion import announce
from crawlpipe.agents.fetch.lease import RENEW_SECONDS, Lease, Moment
from crawlpipe.agents.fetch.partition_lifecycle import Tenure
from crawlpipe.agents.fetch.partition_loop import GRACE_SECONDS
from crawlpipe.agents.fetch.running_turns import Fetching
from crawlpipe.agents.fetch.store_files import store_path
from crawlpipe.kafka.consume.group_consumer import Batch, Feed
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.task_group import cancel

MAX_HANDOVER_SECONDS = GRACE_SECONDS + 2.0
WATCH_SECONDS = 0.2


class Fetch(Feed):
    def __init__(self, pipeline: Pipeline, fetching: Fetching, folder: Path) -> None:
        super().__init__(pipeline.cluster, "orders", fetching.crew)
        self._pipeline, self._fetching, self._folder = pipeline, fetching, folder
        self.lease = Lease()
        self.tenures: dict[int, Tenure] = {}
        self._runs: dict[Tenure, asyncio.Task[None]] = {}
        self._chores: list[asyncio.Task[NoReturn]] = []

    async def handle(self, batch: Batch) -> None:
        for each in batch:
            if self.current([each]) and (owner := self.tenures[each.partition].owner):
                await owner.take(each.records or [each.end])

    def stored(self) -> Collection[int]:
        partitions = range(self._pipeline.layout.partitions["orders"])
        return [each for each in partitions if store_path(self._pipeline, self._folder, each).exists()]

    def assigned(self, partitions: Collection[int]) -> None:
        """Each partition is restored in a task, and stays paused until then."""
        self.lease, spawn = Lease(), self._crew.spawn
        for partition in partitions:
            self.pause(partition)
            tenure = Tenure(self._pipeline, self, self._fetching, self.lease, partition, self._folder)
            self.tenures[partition], self._runs[tenure] = tenure, spawn(tenure.run())
        if partitions:
            self._chores.append(spawn(self._renew(self.lease)))
        if 0 in partitions:
            self._chores.append(spawn(announce(self._pipeline, self.lease)))

    async def revoked(self) -> None:
        runs, chores = self._runs, self._chores
        self._runs, self._chores = {}, []
        try:
            for tenure, run in runs.items():
                tenure.leaving = True
                tenure.owner.leave() if tenure.owner and self.lease.valid else run.cancel()
            with suppress(TimeoutError):
                async with asyncio.timeout(MAX_HANDOVER_SECONDS):
                    if runs:
                        await asyncio.wait(runs.values())
                    await self._fetching.outbox.drained()  # Without a lease too: a response may hold its host.
        finally:
            self.lease.renewed, self.tenures = Moment(0.0, 0.0), {}
            await cancel(*chores, *runs.values())

    async def attend(self) -> NoReturn:
        """Aborts open requests before the group can give their partitions to another worker."""
        self._crew.spawn(self._fetching.outbox.run())
        seen = self._pipeline.crawls.revision
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            changed, seen = seen != self._pipeline.crawls.revision, self._pipeline.crawls.revision
            for owner in [tenure.owner for tenure in self.tenures.values() if tenure.owner]:
                if self.lease.lapsed:
                    owner.requests.abort()
                if changed or owner.budgeted:
                    owner.wake()

    async def _renew(self, lease: Lease) -> NoReturn:
        """The offsets that it commits only show the lag to Kafka's tools: a checkpoint holds the position."""
        offsets = dict.fromkeys(self.tenures, 0)
        while True:
            sent = Moment.now()
            offsets = {number: self._pipeline.progress.folded.get(number, 0) for number in offsets}
            if accepted := await self.commit(offsets):
                lease.renewed = sent
            await asyncio.sleep(RENEW_SECONDS if accepted else WATCH_SECONDS)
