"""The crawls of a run: rounds of the same site, and one crawl for each poison page."""

import asyncio

from crawlpipe.inputs.config.load import load_config
from crawlpipe.model.seeds import Seed
from crawlpipe.runtime.control.submit import submit_seeds
from crawlpipe.runtime.control.update_crawl import store_crawl, with_changes
from tests.faults.fleet import until
from tests.faults.sites import ATTEMPTS, DELAY

SETTINGS = ["scope.mode=any", f"politeness.delay={DELAY}", f"retry.attempts={ATTEMPTS}", "retry.backoff=0.3"]


async def start_crawl(pipeline, name, url, settings=SETTINGS):
    await store_crawl(pipeline, with_changes(pipeline.crawls.named(name), load_config(None, settings).crawl))
    await submit_seeds(pipeline, [Seed(url, crawl=name, id="hub")])


class Crawls:
    def __init__(self, pipeline, sites):
        self._pipeline, self._sites = pipeline, sites
        self.rounds, self.enough = 0, False
        self.poisons = {}  # Each such crawl's URL, by its name.
        self.starting = asyncio.Lock()  # No round starts while another task holds it.

    async def add_round(self):
        async with self.starting:
            await start_crawl(self._pipeline, f"round-{self.rounds}", self._sites.seed(self.rounds))
            self.rounds += 1

    async def add_poison(self, host, page):
        name = f"poison-{len(self.poisons)}"
        self.poisons[name] = f"{self._sites.origins[host]}/{name}/{page}"
        await start_crawl(self._pipeline, name, self.poisons[name])
        return name

    async def keep_busy(self):
        """Rounds overlap, so that every partition always has work, and a silence is a worker's fault."""
        share = self._sites.endings(0).total() // 3
        while not self.enough:
            if self._sites.served[str(self.rounds - 1)] > share:
                await self.add_round()
            await asyncio.sleep(0.1)

    def is_finished(self, name):
        return self._pipeline.is_finished(self._pipeline.crawls.named(name))

    async def finish(self):
        await until(lambda: all(self.is_finished(f"round-{n}") for n in range(self.rounds)), "the crawls to finish")
