"""Gathers what `--http` serves: the status page's state, the metrics and the health check."""

import asyncio
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from aiokafka.errors import KafkaError

from crawlpipe.agents.fetch.restore import last_restore_progress, store_folders, store_path
from crawlpipe.history.explain.explainer import explain_url
from crawlpipe.kafka.agent_stats import read_agent_stats
from crawlpipe.kafka.cluster import Cluster, worker_name
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.groups import Group
from crawlpipe.model.traps import MAX_URL_LENGTH
from crawlpipe.monitoring.agent_status import GroupsSnapshot, snapshot_groups
from crawlpipe.monitoring.crawl_list import CrawlBrief, CrawlList
from crawlpipe.monitoring.dashboard import page_data
from crawlpipe.monitoring.dashboard.page_data import PageData
from crawlpipe.monitoring.dashboard.timeline import Timeline
from crawlpipe.monitoring.disk_usage import DiskUsage, measure_disk
from crawlpipe.monitoring.health import HealthCheck, SupervisedWorkers
from crawlpipe.monitoring.metrics import Metrics, covered_crawls
from crawlpipe.monitoring.overview import Overview, build_overview
from crawlpipe.monitoring.pipeline_causes import HUNG_WORKER, hung_workers
from crawlpipe.version import VERSION

MAX_ANSWER_SECONDS = 5.0
SAMPLE_SECONDS = 0.9  # However many requests come, Kafka is asked no more often than this.
DISK_SECONDS = 10.0
HEALTH_SECONDS = 15.0
TIMELINE_SECONDS = 2.0


class _KafkaSample(NamedTuple):
    at: float  # On the monotonic clock.
    snapshot: GroupsSnapshot
    written: Mapping[str, int]  # By topic.


def last_restore_times(pipeline: Pipeline, folder: Path) -> dict[int, float]:
    """Returns, by partition, when a restore by any worker in this data folder last advanced, or 0."""
    stores = store_folders(folder)
    return {
        partition: max((last_restore_progress(store_path(pipeline, each, partition)) for each in stores), default=0.0)
        for partition in range(pipeline.layout.partitions["orders"])
    }


class Monitor:
    def __init__(self, pipeline: Pipeline, folder: Path, supervised: Callable[[], SupervisedWorkers]) -> None:
        self._pipeline, self._folder, self._supervised = pipeline, folder, supervised
        self._health, self._timeline = HealthCheck(), Timeline()
        self._crawls, self._page = CrawlList(pipeline), PageData(pipeline)
        self._sampling = asyncio.Lock()
        self._last: _KafkaSample | None = None
        self._disk, self._disk_at = DiskUsage(None), -DISK_SECONDS

    async def state(self) -> object:
        """Returns what the status page shows of the whole pipeline."""
        sample = await self._sample()
        briefs = self._crawls.read()
        return {
            **self._heading(sample),
            "overview": await self._overview(sample, briefs[: page_data.MAX_CRAWLS]),
            "sampled": sample.at,
            "written": sample.written,
            "timeline": list(self._timeline.points),
            **await self._page.of_all(briefs, sample.snapshot.agents),
        }

    async def crawl(self, name: str, reason: str | None) -> object:
        """Returns what the status page shows of one crawl. `crawl` is None if there is none of that name."""
        sample, crawl = await self._sample(), self._pipeline.crawls.named(name)
        exists = self._pipeline.exists(crawl)
        shown = await self._page.of_crawl(crawl, sample.snapshot.agents, reason) if exists else None
        return {**self._heading(sample), "crawl": shown}

    async def explain(self, url: str, name: str | None) -> object:
        return await explain_url(self._pipeline, url, name)

    async def metrics(self) -> bytes:
        sample = await self._sample()
        supervised, stats = self._supervised(), read_agent_stats(store_folders(self._folder))
        workers = [(pid, stats.get(worker_name(pid), [])) for pid in supervised.pids]
        overview = await self._overview(sample, covered_crawls(self._crawls.read()))
        return Metrics(overview, sample.written, workers, not self._problems(sample)).text()

    async def problems(self) -> list[str]:
        return self._problems(await self._sample())

    async def sample_periodically(self) -> NoReturn:
        """Samples even while nobody asks, so that the first health check can report a stall."""
        while True:
            await asyncio.sleep(HEALTH_SECONDS)
            with suppress(TimeoutError, KafkaError, CrawlpipeError):  # A request that meets these reports them.
                await asyncio.wait_for(self._sample(), MAX_ANSWER_SECONDS)

    async def record_timeline(self) -> NoReturn:
        progress, version, totals = self._pipeline.progress, 0, dict[tuple[str, str], int]()
        while True:
            changed, version = map(progress.summary, progress.changed_since(version)), progress.version
            totals = {key: total for key, total in totals.items() if key[0] in progress.counts}
            totals |= {(c.crawl_id, group.value): sum(c.reasons(group).values()) for c in changed for group in Group}
            self._timeline.record(totals, time.time())
            await asyncio.sleep(TIMELINE_SECONDS)

    def _heading(self, sample: _KafkaSample) -> dict[str, object]:
        cluster, hung = self._pipeline.cluster, hung_workers(self._pipeline.progress.reports, time.time())
        where = ["--data", str(self._folder.absolute())] if cluster.local else ["--broker", cluster.address]
        return {
            "version": VERSION,
            "broker": cluster.address,
            "prefix": cluster.prefix,
            "flags": shlex.join([*where, *["--prefix", cluster.prefix] * (cluster.prefix != Cluster.prefix)]),
            "workers": list(sample.snapshot.members),
            "faults": [*self._problems(sample), *map(HUNG_WORKER.format, hung)],
            "max_url_length": MAX_URL_LENGTH,
        }

    def _problems(self, sample: _KafkaSample) -> list[str]:
        return self._health.problems(sample.snapshot, self._supervised(), sample.at)

    async def _overview(self, sample: _KafkaSample, briefs: Sequence[CrawlBrief]) -> Overview:
        if time.monotonic() - self._disk_at >= DISK_SECONDS:
            self._disk, self._disk_at = await measure_disk(self._pipeline, self._folder), time.monotonic()
        return build_overview(self._pipeline, sample.snapshot, (brief.crawl for brief in briefs), self._disk)

    async def _sample(self) -> _KafkaSample:
        async with self._sampling:
            if self._last is None or time.monotonic() - self._last.at > SAMPLE_SECONDS:
                await self._pipeline.refresh_tables()  # It waits if their readers hang, so nothing old passes for new.
                snapshot = await snapshot_groups(self._pipeline, self._supervised().broker_is_private)
                self._last = _KafkaSample(time.monotonic(), snapshot, await self._written(snapshot))
                self._health.update(snapshot, self._last.at, last_restore_times(self._pipeline, self._folder))
            return self._last

    async def _written(self, snapshot: GroupsSnapshot) -> dict[str, int]:
        ends = {stage.reads: snapshot.offsets[stage.name].ends for stage in snapshot.stages}
        public = ["documents"] * ("documents" in snapshot.offsets)
        for topic in [*(group.topic for group in Group), "rejected", *public]:
            ends[topic] = await self._pipeline.offsets.ends(topic)
        return {topic: sum(offsets.values()) for topic, offsets in ends.items()}
