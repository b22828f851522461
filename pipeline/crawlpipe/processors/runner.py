"""Decides where a worker's processors run: on their thread, or during a probation in a child process."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from crawlpipe.model.responses import ChainOutcome
from crawlpipe.processors.contexts import Context
from crawlpipe.processors.isolated_calls import CannotIsolate, IsolatedCalls
from crawlpipe.processors.probation import Probation
from crawlpipe.processors.selection import POINTS, Processors
from crawlpipe.processors.timed_calls import Answer, Job, TimedCalls

log = logging.getLogger(__name__)


class ProcessorRunner:
    def __init__(self, local: TimedCalls, isolated: IsolatedCalls | None) -> None:
        """There is no `isolated` for functions that exist only in this process."""
        self._local, self._isolated = local, isolated
        self.probation = Probation()

    def delegate(self, processors: Processors) -> Processors:
        """Returns the processors in a form that makes chains run them through this runner."""
        delegated = Processors(*processors, found_as=processors.found_as)
        for point, chain in zip(POINTS, delegated, strict=True):
            chain.run = partial(self._run, point)
        return delegated

    async def _run(self, point: str, view: Callable[[Any], object], context: Context) -> ChainOutcome | None:
        job = Job(point, view, context)
        answer = await self._run_isolated(job) or await self._local.run(job)
        if answer.context:
            vars(context).update(vars(answer.context))
        return answer.stop

    async def _run_isolated(self, job: Job) -> Answer | None:
        """Returns None outside a probation. Once a child has crashed too, the probation lasts as long as the worker."""
        isolated, probation = self._isolated, self.probation
        if not (isolated and probation.active):
            return None
        if probation.served and isolated.idle and not isolated.has_crashed:
            probation.active = False
            await isolated.stop()
            return None
        probation.count_call()
        try:
            return await isolated.run(job)
        except CannotIsolate as error:
            log.warning("The processors stay in the worker's process, since a child cannot run them: %s", error)
            self._isolated, probation.active = None, False
            return None
