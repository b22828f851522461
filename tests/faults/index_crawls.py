"""The crawls with `output.documents`. Each makes one pass over each edition of its site."""

import asyncio
import itertools
import time
from contextlib import suppress

from crawlpipe.agents.passes import begin_next_pass
from crawlpipe.kafka.produce.record_batches import partition_of
from tests.faults.crawls import start_crawl
from tests.faults.fleet import until
from tests.faults.index_site import EDITIONS

CALM = "index-calm"
SETTINGS = [
    "scope.mode=any",
    "politeness.delay=0",
    "politeness.connections=8",
    "retry.backoff=0.3",
    "output.documents=true",
]
REST_SECONDS = 3.0  # Between passes. A change that is written meanwhile has come too late.
FEW = 2


class IndexCrawls:
    """Unless they are `steady`, few run, and a pass begins only when a fault asks for one, which takes less time."""

    def __init__(self, pipeline, site, steady):
        self._pipeline, self.site, self._steady = pipeline, site, steady
        self._partitions = pipeline.layout.partitions["document-updates"]
        self.began = {}  # By crawl, when each of its passes did.
        self._hurrying, self._enough = asyncio.Event(), False

    async def run_calmly(self):
        for edition in range(len(EDITIONS)):
            await self._run_pass(CALM, edition)

    async def keep_busy(self):
        """Keeps one crawl after another at work on each of its partitions of the documents agent."""
        await asyncio.gather(*map(self._keep_partition_busy, range(self._partitions if self._steady else FEW)))

    @property
    def ready(self):
        """Whether faults may begin. In a steady run, every partition must have state to restore."""
        return not self._steady or len(self._pipeline.progress.documents) > self._partitions

    def hurry(self):
        """Begins a pass wherever none is under way."""
        self._hurrying.set()
        self._hurrying.clear()

    def begin_no_more(self):
        self._enough = True
        self._hurrying.set()

    async def _keep_partition_busy(self, partition):
        names = (name for n in itertools.count() if partition_of(name := f"index-{n}", self._partitions) == partition)
        for name, edition in ((name, edition) for name in names for edition in range(len(EDITIONS))):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._hurrying.wait(), REST_SECONDS if self._steady else None)
            if self._enough:
                return
            await self._run_pass(name, edition)

    async def _run_pass(self, name, edition):
        pipeline, self.site.editions[name] = self._pipeline, edition
        self.began.setdefault(name, []).append(time.time())
        if edition:
            await begin_next_pass(pipeline, pipeline.crawls.named(name))
        else:
            await start_crawl(pipeline, name, self.site.url(name, "0/home"), SETTINGS)
        await until(lambda: pipeline.is_finished(pipeline.crawls.named(name)), f"pass {edition} of {name} to finish")
