"""What `--http` serves. It is read from Kafka, on connections of its own, so no agent does anything for it."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from aiokafka.errors import KafkaError

from crawlpipe.agents.fetch.store_files import last_restore_progress, store_folders, store_path
from crawlpipe.history.explain.explainer import explain_url
from crawlpipe.kafka.agent_stats import read_agent_stats
from crawlpipe.kafka.cluster import worker_name
from crawlpipe.kafka.pipeline import Pipeline, known_crawls, open_pipeline
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.groups import Group
from crawlpipe.monitoring.crawl_status import crawl_status
from crawlpipe.monitoring.dashboard.addresses import Listener
from crawlpipe.monitoring.dashboard.server import MAX_ANSWER_SECONDS, serving
from crawlpipe.monitoring.dashboard.timeline import Timeline
from crawlpipe.monitoring.disk_usage import DiskUsage, measure_disk
from crawlpipe.monitoring.health import Health, SupervisedWorkers
from crawlpipe.monitoring.metrics import Metrics
from crawlpipe.monitoring.overview import GroupsSnapshot, Overview, overview, snapshot_groups
from crawlpipe.monitoring.recent_results import RecentResults
from crawlpipe.topology import STAGES
from crawlpipe.version import VERSION

FRESH_SECONDS = 0.9  # However many ask, Kafka is asked no more often than this.
DISK_SECONDS = 10.0
HEALTH_SECONDS = 15.0
POINT_SECONDS = 2.0


@dataclass(frozen=True)
class _Sample:
    at: float  # On the monotonic clock.
    snapshot: GroupsSnapshot
    written: Mapping[str, int]  # By topic.


async def serve_monitoring(
    shared: Pipeline, listener: Listener, folder: Path, supervised: Callable[[], SupervisedWorkers]
) -> NoReturn:
    async with open_pipeline(shared.cluster, shared.layout) as pipeline, TaskGroup() as tasks:
        await pipeline.crawls.start_following(tasks)
        await pipeline.progress.start_following(tasks)
        watcher = _Watcher(pipeline, folder, supervised)
        tasks.spawn(watcher.mind_health())
        async with serving(listener, watcher):
            await tasks.watch(watcher.draw_timeline())


def restore_steps(pipeline: Pipeline, folder: Path) -> dict[int, float]:
    """By partition, when a worker that keeps its stores in this data folder last got further with a restore."""
    stores = store_folders(folder)
    return {
        partition: max((last_restore_progress(store_path(pipeline, each, partition)) for each in stores), default=0.0)
        for partition in range(pipeline.layout.partitions["orders"])
    }


class _Watcher:
    def __init__(self, pipeline: Pipeline, folder: Path, supervised: Callable[[], SupervisedWorkers]) -> None:
        self._pipeline, self._folder, self._supervised = pipeline, folder, supervised
        self._health, self._timeline, self._failures = (
            Health(),
            Timeline(),
            RecentResults(pipeline, Group.FAILURE.topic),
        )
        self._sampling = asyncio.Lock()
        self._last: _Sample | None = None
        self._disk, self._disk_at = DiskUsage(None), -DISK_SECONDS

    async def state(self) -> object:
        sample, cluster = await self._sample(), self._pipeline.cluster
        return {
            "version": VERSION,
            "broker": cluster.address,
            "prefix": cluster.prefix,
            "overview": await self._overview(sample),
            "sampled": sample.at,
            "written": sample.written,
            "faults": self._faults(sample),
            "timeline": list(self._timeline.points),
            "failures": await self._failures.read(),
        }

    async def explain(self, url: str, name: str | None) -> object:
        return await explain_url(self._pipeline, url, name)

    async def metrics(self) -> bytes:
        sample = await self._sample()
        supervised, stats = self._supervised(), read_agent_stats(store_folders(self._folder))
        workers = [(pid, stats.get(worker_name(pid), [])) for pid in supervised.pids]
        return Metrics(await self._overview(sample), sample.written, workers, not self._faults(sample)).text()

    async def faults(self) -> list[str]:
        return self._faults(await self._sample())

    async def mind_health(self) -> NoReturn:
        """So that a stall is known to the first who asks."""
        while True:
            await asyncio.sleep(HEALTH_SECONDS)
            with suppress(TimeoutError, KafkaError, CrawlpipeError):  # Whoever asks is told of these.
                await asyncio.wait_for(self._sample(), MAX_ANSWER_SECONDS)

    async def draw_timeline(self) -> NoReturn:
        progress = self._pipeline.progress
        while True:
            lanes = map(progress.summary, progress.counts)
            counts = {
                (each.crawl_id, group.value): sum(each.reasons(group).values()) for each in lanes for group in Group
            }
            self._timeline.note(counts, time.time())
            await asyncio.sleep(POINT_SECONDS)

    def _faults(self, sample: _Sample) -> list[str]:
        return self._health.faults(sample.snapshot, self._supervised(), sample.at)

    async def _overview(self, sample: _Sample) -> Overview:
        if time.monotonic() - self._disk_at >= DISK_SECONDS:
            self._disk, self._disk_at = await measure_disk(self._pipeline, self._folder), time.monotonic()
        crawls = [crawl_status(self._pipeline, crawl, time.time()) for crawl in known_crawls(self._pipeline)]
        return overview(sample.snapshot, crawls, self._disk)

    async def _sample(self) -> _Sample:
        async with self._sampling:
            if self._last is None or time.monotonic() - self._last.at > FRESH_SECONDS:
                snapshot = await snapshot_groups(self._pipeline, self._supervised().alone)
                self._last = _Sample(time.monotonic(), snapshot, await self._written(snapshot))
                self._health.note(snapshot, self._last.at, restore_steps(self._pipeline, self._folder))
            return self._last

    async def _written(self, snapshot: GroupsSnapshot) -> dict[str, int]:
        ends = {stage.reads: snapshot.readings[stage.name].ends for stage in STAGES}
        for topic in [*(group.topic for group in Group), "rejected"]:
            ends[topic] = await self._pipeline.offsets.ends(topic)
        return {topic: sum(offsets.values()) for topic, offsets in ends.items()}
