"""The Faust app: one agent for each feed, each reading batches from a channel.

Faust's own topic consumer, tables and `exactly_once` are left out. They commit past an event whose agent raised, drop
records when a partition is paused, and cost about sixty times as much for each message.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import faust
from faust.app import BootStrategy
from mode import get_logger

from crawlpipe.kafka.consume.group_consumer import Batch, Feed
from crawlpipe.kafka.task_group import Crew

MAX_LEAVE_SECONDS = 3.0
CHANNEL_BATCHES = 4


class _WithoutKafka(BootStrategy):
    enable_kafka = False


class _App(faust.App):
    BootStrategy = _WithoutKafka
    logger = get_logger("faust.app")

    async def on_first_start(self) -> None:
        """Faust would create folders for its tables."""


@asynccontextmanager
async def running(feeds: Sequence[Feed], crew: Crew, folder: Path) -> AsyncIterator[None]:
    """Runs the agents. A clean exit hands their partitions over with nothing left half done."""
    app = _App("crawlpipe", web_enabled=False, datadir=folder, loop=asyncio.get_running_loop())
    channels = [_add_agent(app, feed, crew) for feed in feeds]
    async with AsyncExitStack() as stack:
        await app.start()
        stack.push_async_callback(_stop, app)
        app.flow_control.resume()
        memberships = [AsyncExitStack() for _ in feeds]
        stack.push_async_callback(lambda: asyncio.gather(*(each.aclose() for each in memberships)))
        for feed, channel, membership in zip(feeds, channels, memberships, strict=True):
            await membership.enter_async_context(feed.joined())
            for task in crew.spawn(feed.pump(channel.put)), crew.spawn(feed.attend()):
                membership.callback(task.cancel)
        yield
        await asyncio.gather(*map(_leave, feeds, memberships))


async def _leave(feed: Feed, membership: AsyncExitStack) -> None:
    """Each group is left as soon as its own work is handed over, so that no rebalance waits for another."""
    with suppress(TimeoutError):
        async with asyncio.timeout(MAX_LEAVE_SECONDS):
            await feed.leave()
    await membership.aclose()


def _add_agent(app: faust.App, feed: Feed, crew: Crew) -> Any:
    channel = app.channel(maxsize=CHANNEL_BATCHES)

    async def agent(batches: faust.StreamT[Batch]) -> None:
        async for batch in batches:
            try:
                await feed.handle(batch + _waiting(batches.channel))
            except (Exception, asyncio.CancelledError) as error:
                if app.should_stop:
                    raise
                # Faust would restart the agent, which would then commit past the hole. The worker ends instead.
                crew.fail(error)
                await asyncio.Future()

    app.agent(channel, name=feed.stage)(agent)
    return channel


def _waiting(channel: Any) -> Batch:
    """What has queued up behind a batch joins it, so that one round of writes serves it all."""
    return [each for _ in range(channel.queue.qsize()) for each in channel.queue.get_nowait()]


async def _stop(app: faust.App) -> None:
    await asyncio.wait([asyncio.ensure_future(app.stop())], timeout=0.3)
