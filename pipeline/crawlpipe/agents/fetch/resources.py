"""What all partitions of one fetch agent share."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from crawlpipe.agents.fetch.clock import Clock
from crawlpipe.agents.fetch.network_watch import NetworkWatch
from crawlpipe.agents.fetch.response_batcher import ResponseBatcher
from crawlpipe.agents.fetch.turn_runner import TurnRunner
from crawlpipe.agents.fetch.worker_lacks import WorkerLacks
from crawlpipe.kafka.admin.offsets import ByPartition
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.stages import Stage
from crawlpipe.processors.selection import Processors

WARN_AFTER_SECONDS = 15.0

log = logging.getLogger(__name__)


@dataclass
class FetchResources:
    pipeline: Pipeline
    run_turn: TurnRunner
    batcher: ResponseBatcher
    tasks: TaskGroup
    clock: Clock
    verdicts_from: Sequence[Stage]  # In the order in which a response goes through them.
    max_requests: int
    processors: Processors
    network: NetworkWatch = field(default_factory=NetworkWatch)
    running: int = 0
    waiting_for_room: dict[Callable[[], None], None] = field(default_factory=dict)  # An ordered set of loops to wake.
    lacks: WorkerLacks = field(init=False)

    def __post_init__(self) -> None:
        self.lacks = WorkerLacks(self.pipeline, self.tasks)

    @property
    def room(self) -> int:
        """How many more turns may start."""
        return 0 if self.batcher.full else self.max_requests - self.running

    def turn_started(self) -> None:
        self.running += 1
        self.batcher.nothing_running.clear()

    def turn_ended(self) -> None:
        self.running -= 1
        if not self.running:
            self.batcher.nothing_running.set()
        if wake := next(iter(self.waiting_for_room), None):
            del self.waiting_for_room[wake]
            wake()

    async def wait_for_verdicts(self, partition: int) -> ByPartition:
        """Waits until every response so far has its verdict in `orders`, and returns that topic's end offsets."""
        await self.batcher.flushed()
        for stage in self.verdicts_from:
            warning = "Partition %d waits for the %s stage to handle earlier responses.", partition, stage.name
            timer = asyncio.get_running_loop().call_later(WARN_AFTER_SECONDS, log.warning, *warning)
            try:
                await self.pipeline.offsets.wait_until_consumed(stage)
            finally:
                timer.cancel()
        return await self.pipeline.offsets.ends("orders")
