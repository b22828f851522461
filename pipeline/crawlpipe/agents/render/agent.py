"""The render agent: renders each parked page, and writes it to `fetched` for the classify agent to finish."""

import asyncio
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import NoReturn
from uuid import uuid4
from weakref import WeakValueDictionary

from msgspec.structs import replace

from crawlpipe.agents.context import WorkerContext
from crawlpipe.agents.fetch.response_batcher import response_message
from crawlpipe.agents.render.answers import Answers
from crawlpipe.agents.render.browser import Browser
from crawlpipe.agents.render.renderer import Renderer
from crawlpipe.agents.render.resource_orders import QueueLoader, ResourceCache
from crawlpipe.kafka.consume.held_records import HeldRecord
from crawlpipe.kafka.consume.per_record import PerRecordConsumer
from crawlpipe.kafka.consume.record_reader import RecordReader
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.frontier_messages import Verdict
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import PartitionOffset, rejection_message
from crawlpipe.model.orders import Order, derive_id
from crawlpipe.model.orders_topic import orders_message
from crawlpipe.model.renders_topic import RenderDone, RenderJob, ResourceAnswer, decode_renders, job_id, renders_message
from crawlpipe.model.responses import Response, decode_response
from crawlpipe.model.stages import Stage
from crawlpipe.processors.cores import usable_cores

MAX_JOB_BYTES = 24 * 2**20  # About 10,000 jobs.
CROWDED_JOBS = 5000  # With more, a paused crawl's pages go back to their queue, so that other crawls' jobs get in.
PAGES_OF_A_SITE_PER_CORE = 2  # Fewer than its tabs, so that a slow host or a paused crawl leaves some to others.
CHECK_SECONDS = 0.25


class _Unwanted(Exception):
    """The page is not to be rendered after all."""


class RenderAgent(PerRecordConsumer):
    """The consumer of `renders`, and its `RecordHandler`. It keeps no state that the topic lacks."""

    def __init__(self, stage: Stage, worker: WorkerContext) -> None:
        super().__init__(worker.pipeline.cluster, stage, worker.tasks, MAX_JOB_BYTES)
        self._pipeline, self._producer = worker.pipeline, worker.producer(stage)
        self._render, self._cache = Renderer(Browser(worker.settings.render.browser, worker.tasks)), ResourceCache()
        self._fetched = RecordReader(worker.pipeline.cluster, "fetched", worker.tasks)
        self._sites: WeakValueDictionary[tuple[str, str], asyncio.Semaphore] = WeakValueDictionary()
        self._answers = Answers()
        self._following: asyncio.Task[NoReturn] | None = None

    def assigned(self, partitions: Collection[int]) -> None:
        self._answers = Answers()
        if partitions:
            self._following = self._tasks.spawn(self._answers.follow(self._pipeline, self.stage, partitions))

    async def revoked(self) -> None:
        await super().revoked()
        if self._following:
            self._following.cancel()

    def batch(self) -> AbstractContextManager[None]:
        return nullcontext()

    async def wait_for_room(self) -> None:
        """There is always room: a job has no body until its turn comes."""

    async def __call__(self, held: HeldRecord) -> None:
        try:
            job = decode_renders(held.read().value)
        except ValueError as error:
            await self._producer.publish([rejection_message(held.read(), error)])
            return
        if not isinstance(job, RenderJob):
            return
        await self._answers.caught_up.wait()
        site = self._sites.setdefault(
            (job.crawl, job.host), asyncio.Semaphore(PAGES_OF_A_SITE_PER_CORE * usable_cores())
        )
        async with site, TaskGroup() as tasks:
            await self._pipeline.crawls.get(job.crawl, job.revision)
            try:
                self._require_wanted(job)
                tasks.spawn(self._end_when_unwanted(job))
                await tasks.watch(self._run(job))
            except _Unwanted:
                await self._give_back(job)

    async def _run(self, job: RenderJob) -> None:
        stored, crawl = await self._read(job.source), self._pipeline.crawls.named(job.crawl)
        if stored is None or job_id(stored[0]) != job.id:
            raise _Unwanted
        load = QueueLoader(stored[0], crawl, partial(self._ask, job), self._read, self._cache)
        response, body = await self._render(*stored, job.source, crawl.settings, load)
        await self._producer.publish([response_message(response, body, job.source.partition, self._producer.limit)])

    async def _end_when_unwanted(self, job: RenderJob) -> NoReturn:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            self._require_wanted(job)

    def _require_wanted(self, job: RenderJob) -> None:
        crawl = self._pipeline.crawls.named(job.crawl)
        is_over = crawl.incarnation != job.incarnation or crawl.state == "cancelled"
        is_in_the_way = crawl.state == "paused" and len(self._running) > CROWDED_JOBS
        if is_over or is_in_the_way or not crawl.settings.render.enabled or self._answers.is_done(job.id):
            raise _Unwanted

    async def _give_back(self, job: RenderJob) -> None:
        """Returns the page to its queue, if it is still parked."""
        if not self._answers.is_done(job.id):
            verdict = Verdict(job.host, job.key, job.turn, job.id, Group.RETRY_IMMEDIATELY, free=True)
            await self._producer.publish([orders_message(verdict)])
            await self._producer.publish([renders_message(job.host, RenderDone(job.id))])

    async def _ask(self, job: RenderJob, order: Order) -> ResourceAnswer:
        assert order.resource
        if not self._answers.known(job.id, order.resource.ask):
            # An earlier run's order may have had its answer long ago, and the frontier would drop one with that id.
            await self._producer.publish([orders_message(replace(order, id=derive_id(order.id, uuid4().hex)))])
        answer = await self._answers.wait_for(job.id, order.resource.ask)
        if answer.reason == "cancelled":
            raise _Unwanted
        return answer

    async def _read(self, place: PartitionOffset) -> tuple[Response, bytes] | None:
        if record := await self._fetched.read(place):
            with suppress(ValueError):
                return decode_response(record.value or b"")
        return None
