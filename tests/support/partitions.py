"""The fetch agent's real partition loop, with Kafka's side of it in memory. `memory.World` joins it to the rest."""

import asyncio
from types import SimpleNamespace

from crawlpipe.agents.fetch.partition_loop import PartitionLoop
from crawlpipe.agents.fetch.resources import FetchResources
from crawlpipe.agents.fetch.response_batcher import response_message
from crawlpipe.agents.fetch.turn_runner import TurnRunner
from crawlpipe.frontier.restore import Restore
from crawlpipe.frontier.store import Store
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.messages import Message
from crawlpipe.topology import CLASSIFY, REDIRECT
from tests.support.clock import settle

MAX_REQUESTS = 100
_RUNNING = set()  # Until a test's event loop closes, even if the test drops its world.


class HeldResponses(list):
    """Stands in for the response batcher, so that a test decides when responses reach `fetched`, if ever."""

    full = False
    write_seconds = stalled_seconds = 0.0

    def __init__(self):
        super().__init__()
        self.nothing_running = asyncio.Event()

    def put(self, response, body):
        self.append((response, body))

    async def flushed(self):
        """A new owner has none."""
        assert not self


class Partition:
    """One partition of `orders`, on a worker of its own."""

    def __init__(self, world, number, http):
        self._world, self.number, self.http = world, number, http
        self.slow_checkpoints = False  # If set, each one takes two calls of `advance_checkpoint`.
        self._checkpoint_step = asyncio.Event()
        self._start(Store())

    def _start(self, store):
        world, log = self._world, self._world.log
        restore = Restore(store, self.number, log.compacted("progress", self.number), world.clock.now())
        for topic in restore.topics:
            records = log.topics[topic][self.number]
            for record in records[restore.loaded_to(topic) :]:
                restore.load(topic, record.key.decode(), record.value, record.header("v") == b"1")
            restore.save(topic, len(records))
        self.store, self.frontier = store, restore.finish(world.clock.now())
        self._delivered, self.responses, self._tasks = self.frontier.offset, HeldResponses(), TaskGroup()
        run_turn = TurnRunner(self.http, world.processors, world.clock.now, world.credentials)
        stages = CLASSIFY, REDIRECT
        resources = FetchResources(
            world.pipeline, run_turn, self.responses, self._tasks, world.clock, stages, MAX_REQUESTS, world.processors
        )
        self.loop = PartitionLoop(self.frontier, self, resources, SimpleNamespace(valid=True))
        self._running = asyncio.create_task(self._tasks.watch(self.loop.run()))
        _RUNNING.add(self._running)
        self._running.add_done_callback(_RUNNING.discard)

    async def kill(self):
        await settle()
        self.check()
        self._running.cancel()
        await settle()
        assert self._running.cancelled()

    def restart(self, keep_store):
        """Starts the next owner, with the local store as it was last committed, or with an empty disk."""
        store = Store()
        if keep_store:
            self.store._db.rollback()
            self.store._db.backup(store._db)
        self.frontier.close()
        self._start(store)

    def check(self):
        """Raises what has ended the loop."""
        if self._running.done():
            self._running.result()

    async def deliver_orders(self, most=None):
        records = self._world.log.topics["orders"][self.number][self._delivered :][:most]
        if records:
            self._delivered += len(records)
            await self.loop.put(records)
        return bool(records)

    def write_responses(self):
        written, self.responses[:] = list(self.responses), []
        for response, body in written:
            self._world.log.append(response_message(response, body, 0, self._world.log.limit))
        return bool(written)

    def advance_checkpoint(self):
        self._checkpoint_step.set()

    async def write(self, changes):
        """Writes a checkpoint. The loop can be killed before the transaction, or between it and the local commit."""
        world = self._world
        await self._await_checkpoint_step()
        messages = [Message(topic, key, value, self.number) for (topic, key), value in changes.items()]
        written = {message.topic: world.log.append(message).offset + 1 for message in messages}
        world.follow(world.pipeline.progress, self.number)
        await self._await_checkpoint_step()
        return written

    async def _await_checkpoint_step(self):
        if self.slow_checkpoints:
            self._checkpoint_step.clear()
            await self._checkpoint_step.wait()
