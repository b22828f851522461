"""Runs inside each worker. It notes what the documents agent meets, and stops the worker where a fault is aimed.

The suite arms a moment by creating a file of that name. The first worker to reach it renames the file.
"""

import asyncio
import os
import signal
from contextlib import asynccontextmanager
from pathlib import Path

from crawlpipe.agents.documents import agent
from crawlpipe.agents.documents.partition_loop import DocumentsLoop
from crawlpipe.agents.documents.store import DocumentStore

FOLDER_VARIABLE = "FAULT_SUITE_PROBES"
LOADS_BEFORE_STOP = 5


def install():
    agent.DocumentsLoop, agent.DocumentStore = _Loop, _Store
    agent.restore = _noting_restores(agent.restore)
    agent.discard_damaged_store = _noting_damage(agent.discard_damaged_store)
    agent.DocumentsAgent.revoked = _noting_puts(agent.DocumentsAgent.revoked)


def _note(what, partition):
    with Path(os.environ[FOLDER_VARIABLE], "notes").open("a") as file:
        file.write(f"{os.getpid()} {partition} {what}\n")


def _claims(moment, partition):
    armed = Path(os.environ[FOLDER_VARIABLE], moment)
    try:
        armed.rename(armed.with_name(f"{moment}.{os.getpid()}.{partition}"))
    except FileNotFoundError:
        return False
    return True


def _stop_if_armed(moment, partition):
    if _claims(moment, partition):
        signal.raise_signal(signal.SIGSTOP)


class _Store(DocumentStore):
    partition, loads = None, 0

    def load(self, *record):
        super().load(*record)
        self.loads += 1
        if self.loads == LOADS_BEFORE_STOP:
            _stop_if_armed("restoring", self.partition)


class _Writer:
    """Only a transaction that holds documents has moments to stop at."""

    def __init__(self, writer, partition):
        self._writer, self._partition = writer, partition

    @asynccontextmanager
    async def transaction(self):
        self._has_documents = False
        async with self._writer.transaction() as self._producer:
            yield self
            self._reach("committing")
        self._reach("committed")

    async def publish(self, messages):
        places = await self._producer.publish(messages)
        self._has_documents |= any(each.topic == "documents" for each in messages)
        self._reach("writing")
        return places

    def _reach(self, moment):
        if self._has_documents:
            _stop_if_armed(moment, self._partition)


class _Loop(DocumentsLoop):
    stalled = waits_in_put = False

    def __init__(self, state, partition, position, writer):
        super().__init__(state, partition, position, _Writer(writer, partition))

    async def put(self, records, end):
        """To make it wait, one empty poll stalls the loop, and another fills its inbox."""
        if records and _claims("putting", self._partition):
            self.stalled = self.waits_in_put = True
            for _ in range(2):
                await super().put([], records[0].place.offset)
        await super().put(records, end)
        self.waits_in_put = False

    async def apply(self, *poll):
        if self.stalled:
            await asyncio.Future()
        await super().apply(*poll)


def _noting_restores(restore):
    async def noting(pipeline, partition, store):
        store.partition, was_used = partition, store.mark().offset > 0
        _note("opened", partition)
        try:
            position = await restore(pipeline, partition, store)
        except asyncio.CancelledError:
            _note("restores cut by a rebalance", partition)
            raise
        if store.loads:
            _note("stale stores brought up to date" if was_used else "stores restored from nothing", partition)
        return position

    return noting


def _noting_damage(discard):
    def noting(path, partition, *rest):
        _note("unusable stores rebuilt", partition)
        discard(path, partition, *rest)

    return noting


def _noting_puts(revoked):
    async def noting(self):
        for partition in (number for number, loop in self._loops.items() if loop.waits_in_put):
            _note("rebalances while a poll waited in `put`", partition)
        await revoked(self)

    return noting
