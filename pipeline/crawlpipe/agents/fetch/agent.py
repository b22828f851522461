"""The fetch agent's consumer: runs a frontier for each partition of `orders` that it is assigned, under a lease."""

import asyncio
import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

from aiokafka.errors import KafkaError

from crawlpipe.agents.context import WorkerContext
from crawlpipe.agents.fetch.clock import Clock
from crawlpipe.agents.fetch.completion import publish_crawl_events
from crawlpipe.agents.fetch.lease import RENEW_SECONDS, Lease, both_clocks
from crawlpipe.agents.fetch.partition_lifecycle import PartitionLifecycle
from crawlpipe.agents.fetch.partition_loop import GRACE_SECONDS, PartitionLoop
from crawlpipe.agents.fetch.resources import FetchResources
from crawlpipe.agents.fetch.response_batcher import ResponseBatcher
from crawlpipe.agents.fetch.restore import store_path
from crawlpipe.agents.fetch.turn_runner import TurnRunner
from crawlpipe.kafka.consume.group_consumer import Batch, GroupConsumer
from crawlpipe.kafka.task_group import cancel_tasks
from crawlpipe.model.stages import Stage

MAX_HANDOVER_SECONDS = GRACE_SECONDS + 2.0
LEASE_CHECK_SECONDS = 0.2

log = logging.getLogger(__name__)


class FetchAgent(GroupConsumer):
    """`seeds_from` and `verdicts_from` are the stages that write to `orders`, in the order in which work flows."""

    def __init__(self, stage: Stage, worker: WorkerContext, seeds_from: Stage, verdicts_from: Sequence[Stage]) -> None:
        super().__init__(worker.pipeline.cluster, stage, worker.tasks)
        self._pipeline = pipeline = replace(worker.pipeline, producer=worker.producer(stage))
        self._folder, self._upstream, self._lease = worker.folder, (seeds_from, *verdicts_from), Lease()
        clock, most = Clock(), worker.settings.network.max_requests
        run_turn = TurnRunner(worker.http, worker.processors, clock.now, worker.settings.credentials)
        batcher = ResponseBatcher(pipeline.producer)
        self._resources = FetchResources(
            pipeline, run_turn, batcher, worker.tasks, clock, verdicts_from, most, worker.processors
        )
        self._partitions: dict[int, PartitionLifecycle] = {}
        self._assignment_tasks: list[asyncio.Task[NoReturn]] = []

    def wait_for_text_libraries(self) -> None:
        """Makes no request for a crawl with main text while this worker, which also classifies, lacks them."""
        self._resources.lacks.classifies = True

    async def route_to_partitions(self, batch: Batch) -> None:
        for each in batch.partitions:
            if self.is_current(each) and (loop := self._partitions[each.partition].loop):
                await loop.put(each.records or [each.end])

    def wake_outdated_partitions(self) -> None:
        for loop in self._loops().values():
            loop.wake_if_outdated()

    async def reissue_overdue_turns(self) -> None:
        """Issues turns again whose verdicts will never come, as when a response has expired from `fetched`."""
        overdue = [(number, loop, turns) for number, loop in self._loops().items() if (turns := loop.overdue_turns())]
        try:
            for partition, loop, turns in overdue:
                loop.reissue(turns, (await self._resources.wait_for_verdicts(partition))[partition])
        except KafkaError as error:
            log.warning("Turns without a verdict are checked again later, after: %r", error)

    def stored(self) -> Collection[int]:
        partitions = range(self._pipeline.layout.partitions["orders"])
        return [each for each in partitions if store_path(self._pipeline, self._folder, each).exists()]

    def assigned(self, partitions: Collection[int]) -> None:
        """Restores each partition in a task. It stays paused until then."""
        self._lease = lease = Lease()
        spawn = self._tasks.spawn
        for partition in partitions:
            self.pause(partition)
            self._partitions[partition] = PartitionLifecycle(self, self._resources, lease, partition, self._folder)
        if partitions:
            self._assignment_tasks.append(spawn(self._renew(lease, partitions)))
        if 0 in partitions:
            self._assignment_tasks.append(spawn(publish_crawl_events(self._pipeline, lease, self._upstream)))

    async def revoked(self) -> None:
        runs = [each.task for each in self._partitions.values()]
        background, self._assignment_tasks = self._assignment_tasks, []
        try:
            for lifecycle in self._partitions.values():
                lifecycle.leave()
            with suppress(TimeoutError):
                async with asyncio.timeout(MAX_HANDOVER_SECONDS):
                    if runs:
                        await asyncio.wait(runs)
                    await self._resources.batcher.flushed()  # Without a lease too: a response may hold its host.
        finally:
            self._lease.renewed, self._partitions = (0.0, 0.0), {}
            await cancel_tasks(*background, *runs)

    async def run_in_background(self) -> NoReturn:
        """Sends responses, and aborts open requests before the group can give their partitions to another worker."""
        self._tasks.spawn(self._resources.batcher.run())
        while True:
            await asyncio.sleep(LEASE_CHECK_SECONDS)
            if self._lease.lapsed:
                for loop in self._loops().values():
                    loop.turns.abort()

    async def _renew(self, lease: Lease, partitions: Collection[int]) -> NoReturn:
        """Renews the lease by committing offsets. Those only show the lag to Kafka's tools, and are never read."""
        while True:
            sent, checkpointed = both_clocks(), self._pipeline.progress.checkpointed
            if accepted := await self.commit({number: checkpointed.get(number, 0) for number in partitions}):
                lease.renewed = sent
            await asyncio.sleep(RENEW_SECONDS if accepted else LEASE_CHECK_SECONDS)

    def _loops(self) -> dict[int, PartitionLoop]:
        return {partition: each.loop for partition, each in self._partitions.items() if each.loop}
