"""A worker's handlers of responses and redirects, as functions of a batch, with no consumer."""

import asyncio
from contextlib import asynccontextmanager

from crawlpipe.agents.classify.agent import ResponseHandler
from crawlpipe.agents.classify.parser_pool import ParserPool
from crawlpipe.agents.redirect.agent import RedirectHandler
from crawlpipe.agents.result_batcher import ResultBatcher
from crawlpipe.kafka.consume.held_records import HeldBytes, HeldRecord
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.worker_settings import WorkerSettings
from crawlpipe.topology import CLASSIFY, REDIRECT


class _Limited:
    """A producer that writes only the topics that its stage declares, as a worker's does."""

    def __init__(self, producer, stage):
        self._producer, self._stage, self.limit = producer, stage, producer.limit

    async def publish(self, messages):
        assert {message.topic for message in messages} <= set(self._stage.writes)
        return await self._producer.publish(messages)


class NoChildren:
    """Stands in for a `ParserPool`, and does its work on the spot."""

    has_backlog = False

    async def call(self, work, spent=0.0):
        return work()

    call_for_text = call


@asynccontextmanager
async def parser_children(timeout=60):
    async with TaskGroup() as tasks:
        pool = ParserPool(timeout)
        tasks.spawn(pool.stop_idle_children())
        yield pool


def classify_agent(producer, crawls, processors, parsers=None, settings=None):
    results, settings = ResultBatcher(_Limited(producer, CLASSIFY)), settings or WorkerSettings()
    return _for_batches(ResponseHandler(results, crawls, processors, parsers or NoChildren(), settings), results)


def redirect_agent(producer, crawls, processors):
    results = ResultBatcher(_Limited(producer, REDIRECT))
    return _for_batches(RedirectHandler(results, crawls, processors), results)


def _for_batches(handler, results):
    async def start_each(records, tasks):
        started = []
        with handler.batch():
            for record in records:
                await handler.wait_for_room()
                started.append(tasks.spawn(handler(HeldRecord(record, HeldBytes(0)))))
                await asyncio.sleep(0)
        await asyncio.wait(started)

    async def handle(records):
        async with TaskGroup() as tasks:
            tasks.spawn(results.run())
            await tasks.watch(start_each(records, tasks))

    return handle
