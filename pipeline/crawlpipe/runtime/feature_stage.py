"""Runs a feature's stage in a worker, from when a crawl asks for the feature."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from aiokafka import errors

from crawlpipe.agents.context import WorkerContext
from crawlpipe.agents.render.chromium import NoBrowser, require_browser
from crawlpipe.kafka.admin.feature_topics import RETRY_SECONDS, FeatureUnavailable
from crawlpipe.kafka.errors import AclDenied, BrokerUnreachable
from crawlpipe.kafka.faust_app import App
from crawlpipe.kafka.task_group import TaskGroup, cancel_tasks
from crawlpipe.model.stages import Stage
from crawlpipe.topology import RENDER, STAGES

CHECK_SECONDS = 0.1
_REFUSALS = (
    FeatureUnavailable,
    NoBrowser,
    AclDenied,
    BrokerUnreachable,
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
)

log = logging.getLogger(__name__)


class FeatureStage:
    """Runs one stage in a Faust app of its own, so that a refusal by Kafka ends only this stage, which tries again."""

    def __init__(self, stage: Stage, feature: str, worker: WorkerContext, leaving: asyncio.Event) -> None:
        self._stage, self._feature, self._worker = stage, feature, worker
        self._joined, self._leaving, self._refusal = False, leaving, ""
        self.task = worker.tasks.spawn(self._run())

    async def handed_over(self) -> None:
        """Returns when it has left its group, which it does once `leaving` is set."""
        if self._joined:
            await asyncio.wait([self.task])

    async def _run(self) -> None:
        while not self._leaving.is_set():
            if self._worker.pipeline.uses(self._feature):
                await self._try_to_run()
            else:
                await asyncio.sleep(CHECK_SECONDS)

    async def _try_to_run(self) -> None:
        try:
            await self._worker.pipeline.require(self._feature)
            if self._stage is RENDER:  # A worker that cannot render takes no partition from those that can.
                await require_browser(self._worker.settings.render.browser)
            await self._run_agent()
        except _REFUSALS as error:
            self._joined = False
            self._worker.pipeline.required.discard(self._feature)  # The next try begins with the cheap checks.
            if str(error) != self._refusal:
                self._refusal = str(error)
                log.warning("The %s stage waits, and other crawls go on: %s", self._stage.name, error)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._leaving.wait(), RETRY_SECONDS)

    async def _run_agent(self) -> None:
        async with TaskGroup() as tasks:
            app = App(self._worker.pipeline.cluster, tasks, self._worker.folder, [self._stage])
            STAGES[self._stage](app, replace(self._worker, tasks=tasks))
            async with app.running():
                self._joined, self._refusal = True, ""
                await tasks.watch(self._leaving.wait())


@asynccontextmanager
async def running_features(stages: Iterable[Stage], worker: WorkerContext) -> AsyncIterator[Callable[[], None]]:
    """Runs those of the stages that belong to a feature. A clean exit waits until they have handed over.

    It yields a function that begins their handover, so that it can run beside that of the other stages.
    """
    leaving = asyncio.Event()
    running = [FeatureStage(stage, stage.feature, worker, leaving) for stage in stages if stage.feature]
    try:
        yield leaving.set
        leaving.set()
        await asyncio.gather(*(each.handed_over() for each in running))
    finally:
        await cancel_tasks(*(each.task for each in running))
