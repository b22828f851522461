"""The crawls with `output.documents`. Each makes one pass over each edition of its site."""

import asyncio
import itertools
import time

from crawlpipe.agents.passes import begin_next_pass
from crawlpipe.kafka.produce.record_batches import partition_of
from tests.faults.crawls import start_crawl
from tests.faults.fleet import until
from tests.faults.index_site import EDITIONS

CALM = "index-calm"
SETTINGS = ["scope.mode=any", "politeness.delay=0.05", "retry.backoff=0.3", "output.documents=true"]
REST_SECONDS = 2.0  # After each pass under faults. A change that is written meanwhile has come too late.


class IndexCrawls:
    def __init__(self, pipeline, site):
        self._pipeline, self.site = pipeline, site
        self.began = {}  # By crawl, when each of its passes did.
        self._enough = asyncio.Event()

    async def run_calmly(self):
        for edition in range(len(EDITIONS)):
            await self._run_pass(CALM, edition)

    async def keep_busy(self):
        """Keeps a crawl at work on every partition of the documents agent, so that any worker has one."""
        count = self._pipeline.layout.partitions["document-updates"]
        await asyncio.gather(*(self._keep_partition_busy(number, count) for number in range(count)))

    def begin_no_more(self):
        self._enough.set()

    async def _keep_partition_busy(self, partition, count):
        names = (name for n in itertools.count() if partition_of(name := f"index-{n}", count) == partition)
        passes, rest = ((name, edition) for name in names for edition in range(len(EDITIONS))), partition / count
        while not (await self._rest(rest * REST_SECONDS)):
            await self._run_pass(*next(passes))
            rest = 1

    async def _rest(self, seconds):
        """Returns whether there have been passes enough."""
        try:
            return await asyncio.wait_for(self._enough.wait(), seconds + 0.01)
        except TimeoutError:
            return False

    async def _run_pass(self, name, edition):
        pipeline, self.site.editions[name] = self._pipeline, edition
        self.began.setdefault(name, []).append(time.time())
        if edition:
            await begin_next_pass(pipeline, pipeline.crawls.named(name))
        else:
            await start_crawl(pipeline, name, self.site.url(name, "0/home"), SETTINGS)
        await until(lambda: pipeline.is_finished(pipeline.crawls.named(name)), f"pass {edition} of {name} to finish")
