"""The Faust app. Its agents read batches from channels, which our own group consumers fill.

Faust's topic consumer, tables and `exactly_once` are not used. They commit past an event whose agent raised, drop
records when a partition is paused, and cost about sixty times as much for each message.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial, wraps
from pathlib import Path
from typing import Any

import faust
from faust.app import BootStrategy
from mode import get_logger

from crawlpipe.kafka.agent_sensor import AgentSensor
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.at_least_once import AtLeastOnceConsumer
from crawlpipe.kafka.consume.group_consumer import Batch, GroupConsumer, PartitionBatch
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.stages import Stage

MAX_LEAVE_SECONDS = 3.0
MAX_STOP_SECONDS = 0.3
MAX_QUEUED_POLLS = 4
STATS_SECONDS = 1.0

_AsyncFunction = Callable[..., Awaitable[None]]


class _WithoutKafka(BootStrategy):
    enable_kafka = False


class App(faust.App):
    """An error in an agent or a timer fails `tasks`, and so ends the worker. A feature's stage has its own app."""

    BootStrategy = _WithoutKafka
    logger = get_logger("faust.app")

    def __init__(self, cluster: Cluster, tasks: TaskGroup, folder: Path, stages: Collection[Stage]) -> None:
        super().__init__("crawlpipe", web_enabled=False, datadir=folder, loop=asyncio.get_running_loop())
        self.stages, feature = stages, next((stage.feature for stage in stages if stage.feature), "")
        self._cluster, self._worker_tasks, self._sensor = cluster, tasks, AgentSensor(folder, feature)
        self._consumers: dict[faust.ChannelT[Any], GroupConsumer] = {}
        self.sensors.add(self._sensor)
        self.timer(STATS_SECONDS)(self._sensor.save)

    def consume(self, stage: Stage) -> faust.ChannelT[Batch]:
        """Returns a channel of batches from the stage's topic. A batch's offsets are committed once it is acked."""
        return self.consume_with(AtLeastOnceConsumer(self._cluster, stage, self._worker_tasks))

    def consume_with(self, consumer: GroupConsumer) -> faust.ChannelT[Batch]:
        """Returns a channel of the batches that the consumer reads."""
        channel = self.channel(maxsize=MAX_QUEUED_POLLS)
        self._consumers[channel] = consumer
        return channel

    def agent(self, channel: Any = None, **options: Any) -> Callable[[Any], faust.types.AgentT[Any]]:
        """Declares an agent on a channel from `consume`."""
        consumer, declare = self._consumers[channel], super().agent

        def decorate(function: _AsyncFunction) -> faust.types.AgentT[Any]:
            async def run(stream: faust.StreamT[Any]) -> None:
                stream.add_processor(partial(_merge_queued, stream, consumer))
                self._sensor.track(consumer.stage, stream)
                await function(stream)

            return declare(channel, name=consumer.stage.name, **options)(self._fail_worker_on_error(run))

        return decorate

    def timer(self, interval: float, **options: Any) -> Callable[[_AsyncFunction], Any]:  # type: ignore[override]
        """Declares a function that is called every `interval` seconds."""
        declare = super().timer(interval, **options)
        return lambda function: declare(self._fail_worker_on_error(function))

    async def on_first_start(self) -> None:
        """Does nothing, where Faust would create folders for its tables."""

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Runs the agents. A clean exit finishes their work in progress, and hands their partitions over."""
        async with AsyncExitStack() as stack:
            await self.start()
            stack.push_async_callback(self._stop_quickly)
            self.flow_control.resume()
            memberships = [AsyncExitStack() for _ in self._consumers]
            stack.push_async_callback(lambda: asyncio.gather(*(each.aclose() for each in memberships)))
            for (channel, consumer), membership in zip(self._consumers.items(), memberships, strict=True):
                await membership.enter_async_context(consumer.joined(partial(_send, channel)))
            yield
            await asyncio.gather(*map(_leave, self._consumers.values(), memberships))

    def _fail_worker_on_error(self, function: _AsyncFunction) -> _AsyncFunction:
        """Keeps errors from Faust, which would restart the agent and so commit past the batch that failed."""

        @wraps(function)
        async def guarded(*arguments: object) -> None:
            try:
                await function(*arguments)
            except (Exception, asyncio.CancelledError) as error:
                if self.should_stop:
                    raise
                self._worker_tasks.fail(error)
                await asyncio.Future()

        return guarded

    async def _stop_quickly(self) -> None:
        await asyncio.wait([asyncio.ensure_future(self.stop())], timeout=MAX_STOP_SECONDS)


async def _send(channel: faust.ChannelT[Any], polled: list[PartitionBatch]) -> None:
    await channel.send(value=polled, force=True)


def _merge_queued(stream: Any, consumer: GroupConsumer, polled: list[PartitionBatch]) -> Batch:
    """Joins a poll with those queued behind it, so that one round of writes serves them all."""
    queue = stream.channel.queue
    return consumer.begin(polled + [each for _ in range(queue.qsize()) for each in queue.get_nowait().value])


async def _leave(consumer: GroupConsumer, membership: AsyncExitStack) -> None:
    """Leaves one group as soon as its own work is handed over, so that no rebalance waits for another."""
    with suppress(TimeoutError):
        async with asyncio.timeout(MAX_LEAVE_SECONDS):
            await consumer.leave()
    await membership.aclose()
