"""A broker and a worker in processes of their own, so that the worker can be measured alone."""

import asyncio
import logging
import shutil
import subprocess
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from benchmarks.crawlers import CRAWLPIPE
from benchmarks.meters import MAX_SECONDS, started
from crawlpipe.kafka.admin.topic_layout import apply_topics
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.pipeline import Pipeline, open_pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.runtime.control.update_crawl import store_crawl
from crawlpipe.runtime.local.kafka.broker import LocalBroker

T = TypeVar("T")

logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # It reports each retry on a topic that is brand new.


class Deployment:
    def __init__(self, broker: LocalBroker, folder: Path) -> None:
        self._cluster, self._folder = Cluster(broker.address, local=True), folder
        self._worker: subprocess.Popen[str] | None = None

    @contextmanager
    def worker(self, *options: object) -> Iterator[subprocess.Popen[str]]:
        """Runs a worker with an empty disk."""
        shutil.rmtree(self._folder / "worker", ignore_errors=True)
        argv = [*CRAWLPIPE, "worker", "--broker", self._cluster.address, *options]
        with started(argv, self._folder / "worker") as self._worker:
            yield self._worker

    def run(self, work: Callable[[Pipeline], Awaitable[T]]) -> T:
        """Connects, creates any missing topics, and does the work."""

        async def connect() -> T:
            async with open_pipeline(self._cluster, (await apply_topics(self._cluster))[0]) as pipeline:
                return await work(pipeline)

        return asyncio.run(connect())

    def wait_until(self, condition: Callable[[Pipeline], object], pause: float = 0.2) -> None:
        """Follows the `progress` topic until the condition holds."""

        async def wait(pipeline: Pipeline) -> None:
            async with asyncio.timeout(MAX_SECONDS):
                while not condition(pipeline):
                    if self._worker and self._worker.poll() is not None:
                        raise SystemExit(f"The worker ended:\n{(self._folder / 'worker/stderr').read_text()[-2000:]}")
                    await asyncio.sleep(pause)
                    await pipeline.progress.refresh()

        self.run(wait)

    def wait_until_current(self) -> None:
        """Waits until every partition runs and knows all settings so far: only then does it confirm a change."""
        revision = self.run(lambda pipeline: store_crawl(pipeline, Crawl(f"probe-{time.time_ns()}"))).revision

        def confirmed(pipeline: Pipeline) -> bool:
            current = sum(each.revision >= revision for each in pipeline.progress.positions.values())
            return current == pipeline.layout.partitions["orders"]

        self.wait_until(confirmed)
