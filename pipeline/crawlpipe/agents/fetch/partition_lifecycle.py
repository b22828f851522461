"""One partition, from its assignment to its revocation: fence the last owner, restore the frontier, and run."""

import asyncio
import logging
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import msgspec
from aiokafka.errors import KafkaError

from crawlpipe.agents.fetch.lease import Lease
from crawlpipe.agents.fetch.partition_loop import PartitionLoop
from crawlpipe.agents.fetch.resources import FetchResources
from crawlpipe.agents.fetch.restore import restore_frontier, store_path
from crawlpipe.agents.local_stores import discard_damaged_store
from crawlpipe.kafka.consume.group_consumer import GroupConsumer
from crawlpipe.kafka.errors import BrokerUnreachable
from crawlpipe.kafka.produce.checkpoint_writer import open_checkpoint_writer

RETRY_SECONDS = 0.5

log = logging.getLogger(__name__)


class PartitionLifecycle:
    def __init__(
        self, consumer: GroupConsumer, resources: FetchResources, lease: Lease, partition: int, folder: Path
    ) -> None:
        self._consumer, self._resources, self._lease, self._partition = consumer, resources, lease, partition
        self._path = store_path(resources.pipeline, folder, partition)
        self._assigned_at = time.time()
        self._rebuilds, self._leaving = 0, False
        self.loop: PartitionLoop | None = None  # None while it is being restored.
        self.task = resources.tasks.spawn(self._run())

    def leave(self) -> None:
        """Hands the partition over. Without a lease it only stops, since another worker may own it by now."""
        self._leaving = True
        if self.loop and self._lease.valid:
            self.loop.leave()
        else:
            self.task.cancel()

    async def _run(self) -> None:
        """Owns the partition, and opens it again after a failed checkpoint, which leaves the store ahead of Kafka."""
        while not self._leaving:
            while not self._lease.valid:  # Without one, fencing could hit the rightful owner.
                await asyncio.sleep(0.01)
            try:
                await self._own()
            except (KafkaError, BrokerUnreachable) as error:
                log.warning("Partition %d is reopened, after: %r", self._partition, error)
                await asyncio.sleep(0 if self._leaving else RETRY_SECONDS)
            except (sqlite3.Error, msgspec.DecodeError) as error:
                self._rebuilds += 1
                discard_damaged_store(self._path, self._partition, error, self._rebuilds)
            self._assigned_at = time.time()

    async def _own(self) -> None:
        pipeline, partition = self._resources.pipeline, self._partition
        async with open_checkpoint_writer(pipeline, partition) as writer:
            with closing(await restore_frontier(pipeline, partition, self._path, self._assigned_at)) as frontier:
                await pipeline.crawls.refresh()
                self.loop = PartitionLoop(frontier, writer, self._resources, self._lease)
                try:
                    self._consumer.resume(partition, frontier.offset)
                    await self.loop.run()
                finally:
                    self.loop = None
                    self._consumer.pause(partition)
