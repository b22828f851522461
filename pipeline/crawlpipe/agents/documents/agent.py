"""The documents agent's consumer: runs a loop for each partition of `document-updates` that it is assigned."""

import asyncio
import logging
import sqlite3
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import msgspec
from aiokafka.errors import KafkaError

from crawlpipe.agents.context import WorkerContext
from crawlpipe.agents.documents.partition_loop import DocumentsLoop
from crawlpipe.agents.documents.records import STATE_TOPIC
from crawlpipe.agents.documents.restore import discard_if_outdated, restore
from crawlpipe.agents.documents.state import DocumentState
from crawlpipe.agents.documents.store import DocumentStore
from crawlpipe.agents.documents.writer import DocumentsWriter
from crawlpipe.agents.local_stores import discard_damaged_store
from crawlpipe.kafka.consume.group_consumer import Batch, GroupConsumer
from crawlpipe.kafka.errors import BrokerUnreachable
from crawlpipe.kafka.produce.checkpoint_writer import open_checkpoint_writer
from crawlpipe.kafka.task_group import cancel_tasks
from crawlpipe.model.stages import Stage

RETRY_SECONDS = 1.0
COMMIT_SECONDS = 0.2
MAX_HANDOVER_SECONDS = 2.0

log = logging.getLogger(__name__)


class DocumentsAgent(GroupConsumer):
    """It needs no lease: a worker that has lost a partition cannot commit a transaction for it."""

    def __init__(self, stage: Stage, worker: WorkerContext) -> None:
        super().__init__(worker.pipeline.cluster, stage, worker.tasks)
        self._pipeline, self._folder = replace(worker.pipeline, producer=worker.producer(stage)), worker.folder
        self._owners: list[asyncio.Task[NoReturn]] = []
        self._loops: dict[int, DocumentsLoop] = {}  # Of the partitions that are restored.

    async def route_to_partitions(self, batch: Batch) -> None:
        for each in batch.partitions:
            if self.is_current(each) and (loop := self._loops.get(each.partition)):
                await loop.put(each.records, each.end)

    def stored(self) -> Collection[int]:
        return [each for each in range(self._pipeline.layout.partitions[STATE_TOPIC]) if self._path(each).exists()]

    def assigned(self, partitions: Collection[int]) -> None:
        for partition in partitions:
            self.pause(partition)
            self._owners.append(self._tasks.spawn(self._own(partition)))

    async def revoked(self) -> None:
        """Lets open transactions end. The next owner repeats what no checkpoint holds."""
        owners, self._owners = self._owners, []
        with suppress(TimeoutError):
            async with asyncio.timeout(MAX_HANDOVER_SECONDS):
                for loop in list(self._loops.values()):
                    await loop.writing.acquire()
        await cancel_tasks(*owners)

    async def run_in_background(self) -> NoReturn:
        """Commits the checkpoints' offsets, for `prune`, `forget` and Kafka's tools. The agent never reads them."""
        committed: dict[int, int] = {}
        while True:
            await asyncio.sleep(COMMIT_SECONDS)
            saved = {partition: loop.saved.offset for partition, loop in self._loops.items()}
            if not saved or (saved != committed and await self.commit(saved)):
                committed = saved

    async def _own(self, partition: int) -> NoReturn:
        """Owns the partition, and opens it again after a failed checkpoint, which leaves the store ahead of Kafka."""
        rebuilds = 0
        while True:
            try:
                await self._run(partition)
            except (KafkaError, BrokerUnreachable) as error:
                log.warning("Partition %d of the documents is reopened, after: %r", partition, error)
                await asyncio.sleep(RETRY_SECONDS)
            except (sqlite3.Error, msgspec.DecodeError) as error:
                discard_damaged_store(self._path(partition), partition, error, rebuilds := rebuilds + 1)

    async def _run(self, partition: int) -> None:
        pipeline, path = self._pipeline, self._path(partition)
        async with open_checkpoint_writer(pipeline, partition, self.stage.feature) as transactions:
            writer = DocumentsWriter(transactions, pipeline.producer)
            await discard_if_outdated(pipeline, partition, path)
            with closing(DocumentStore(path)) as store:
                position = await restore(pipeline, partition, store)
                loop = DocumentsLoop(DocumentState(store, pipeline.producer.limit), partition, position, writer)
                try:
                    self._loops[partition] = loop
                    self.resume(partition, position.offset)
                    await loop.run()
                finally:
                    del self._loops[partition]
                    self.pause(partition)

    def _path(self, partition: int) -> Path:
        return self._folder / f"{self._cluster.topic(STATE_TOPIC)}-{partition}.sqlite"
