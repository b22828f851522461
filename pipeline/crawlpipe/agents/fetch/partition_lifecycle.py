"""One partition, from its assignment to its revocation: fence, restore, catch up, and run."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Awaitable
from contextlib import closing
from pathlib import Path
from typing import NoReturn

import msgspec
from aiokafka.errors import KafkaError

from crawlpipe.agents.fetch.lease import Lease
from crawlpipe.agents.fetch.partition_loop import Owner
from crawlpipe.agents.fetch.restore import delete_store, is_damage, restore
from crawlpipe.agents.fetch.running_turns import Fetching
from crawlpipe.agents.fetch.store_files import store_path
from crawlpipe.frontier.frontier import Frontier
from crawlpipe.kafka.consume.group_consumer import Feed
from crawlpipe.kafka.errors import Unreachable
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.produce.checkpoint_writer import fence
from crawlpipe.kafka.task_group import Crew
from crawlpipe.model.errors import CrawlpipeError

OVERDUE_SECONDS = 60.0
RETRY_SECONDS = 0.5
MAX_REBUILDS = 2

log = logging.getLogger(__name__)


class Tenure:
    def __init__(
        self, pipeline: Pipeline, feed: Feed, fetching: Fetching, lease: Lease, partition: int, folder: Path
    ) -> None:
        self._pipeline, self._feed, self._fetching, self._lease = pipeline, feed, fetching, lease
        self._partition = partition
        self._path = store_path(pipeline, folder, partition)
        self._assigned_at = time.time()
        self._rebuilds = 0
        self.owner: Owner | None = None
        self.leaving = False

    async def run(self) -> None:
        """After a failed checkpoint the store is ahead of Kafka, so the partition is opened anew."""
        while not self.leaving:
            while not self._lease.valid:  # Without one, fencing could hit the rightful owner.
                await asyncio.sleep(0.01)
            try:
                await self._own()
            except (KafkaError, Unreachable) as error:
                log.warning("Partition %d is opened anew, after: %r", self._partition, error)
                await asyncio.sleep(0 if self.leaving else RETRY_SECONDS)
            except (sqlite3.Error, msgspec.DecodeError) as error:
                self._discard_store(error)
            self._assigned_at = time.time()

    async def _own(self) -> None:
        pipeline, partition = self._pipeline, self._partition
        async with fence(pipeline, partition) as checkpoints, Crew() as crew:
            with closing(await restore(pipeline, partition, self._path)) as store:
                await pipeline.crawls.refresh()
                frontier = Frontier(store, partition, self._assigned_at)
                self.owner = Owner(pipeline, frontier, checkpoints, self._fetching, self._lease)
                try:
                    self._feed.resume(partition, frontier.position.offset)
                    crew.spawn(self._mind_verdicts(self.owner))
                    await crew.watch(self.owner.run())
                finally:
                    self.owner = None
                    self._feed.pause(partition)

    async def _mind_verdicts(self, owner: Owner) -> NoReturn:
        """First waits for the verdicts on the last owner's requests. Then issues again any turn that gets none."""
        owner.start_at = await self._verdicts_written()
        owner.wake()
        while True:
            await asyncio.sleep(OVERDUE_SECONDS / 2)
            if overdue := owner.frontier.unjudged_since(time.time() - OVERDUE_SECONDS):
                end = await self._verdicts_written()
                while owner.frontier.position.offset < end:
                    await asyncio.sleep(RETRY_SECONDS)
                for ticket in overdue:
                    owner.frontier.abandon(ticket)
                owner.wake()

    async def _verdicts_written(self) -> int:
        """An offset of `orders`, before which stand the verdicts on all responses so far."""
        offsets = self._pipeline.offsets
        await self._fetching.outbox.drained()
        await self._explained(offsets.await_passing("fetched"), "classify")
        await self._explained(offsets.await_passing("redirects"), "redirect")
        return (await offsets.ends("orders"))[self._partition]

    async def _explained(self, wait: Awaitable[object], stage: str) -> None:
        message = "Partition %d waits for the %s stage to judge earlier responses."
        timer = asyncio.get_running_loop().call_later(15, log.warning, message, self._partition, stage)
        try:
            await wait
        finally:
            timer.cancel()

    def _discard_store(self, error: sqlite3.Error | msgspec.DecodeError) -> None:
        if isinstance(error, sqlite3.Error) and not is_damage(error):
            raise error
        self._rebuilds += 1
        if self._rebuilds > MAX_REBUILDS:
            raise CrawlpipeError(f"Partition {self._partition} cannot be restored into {self._path}: {error}.")
        log.warning("The store of partition %d is rebuilt, since it cannot be used: %s.", self._partition, error)
        delete_store(self._path)
