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
from crawlpipe.history.explain.explainer import explain
from crawlpipe.kafka.admin.offsets import READERS
from crawlpipe.kafka.pipeline import Pipeline, known_crawls, open_pipeline
from crawlpipe.kafka.task_group import Crew
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.groups import Group
from crawlpipe.monitoring.crawl_status import crawl_status
from crawlpipe.monitoring.dashboard.addresses import Listener
from crawlpipe.monitoring.dashboard.server import MAX_ANSWER_SECONDS, serving
from crawlpipe.monitoring.dashboard.timeline import Timeline
from crawlpipe.monitoring.disk_usage import Disk, measure_disk
from crawlpipe.monitoring.health import Charges, Health
from crawlpipe.monitoring.metrics import Metrics
from crawlpipe.monitoring.overview import Overview, Survey, overview, take_survey
from crawlpipe.monitoring.recent_results import Latest
from crawlpipe.version import VERSION

FRESH_SECONDS = 0.9  # However many ask, Kafka is asked no more often than this.
DISK_SECONDS = 10.0
HEALTH_SECONDS = 15.0
POINT_SECONDS = 2.0


@dataclass(frozen=True)
class _Sample:
    at: float  # On the monotonic clock.
    survey: Survey
    written: Mapping[str, int]  # By topic.


async def watch(shared: Pipeline, listener: Listener, folder: Path, charges: Callable[[], Charges]) -> NoReturn:
    async with open_pipeline(shared.cluster, shared.layout) as pipeline, Crew() as crew:
        await pipeline.crawls.start_following(crew)
        await pipeline.progress.start_following(crew)
        watcher = _Watcher(pipeline, folder, charges)
        crew.spawn(watcher.mind_health())
        async with serving(listener, watcher):
            await crew.watch(watcher.draw_timeline())


def restore_steps(pipeline: Pipeline, folder: Path) -> dict[int, float]:
    """By partition, when a worker that keeps its stores in this data folder last got further with a restore."""
    stores = store_folders(folder)
    return {
        partition: max((last_restore_progress(store_path(pipeline, each, partition)) for each in stores), default=0.0)
        for partition in range(pipeline.layout.partitions["orders"])
    }


class _Watcher:
    def __init__(self, pipeline: Pipeline, folder: Path, charges: Callable[[], Charges]) -> None:
        self._pipeline, self._folder, self._charges = pipeline, folder, charges
        self._health, self._timeline, self._failures = Health(), Timeline(), Latest(pipeline, Group.FAILURE.topic)
        self._sampling = asyncio.Lock()
        self._last: _Sample | None = None
        self._disk, self._disk_at = Disk(None), -DISK_SECONDS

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
        return await explain(self._pipeline, url, name)

    async def metrics(self) -> bytes:
        sample = await self._sample()
        return Metrics(
            await self._overview(sample), sample.written, self._charges().pids, not self._faults(sample)
        ).text()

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
            lanes = map(progress.summary, progress.tallies)
            counts = {(each.lane, group.value): sum(each.reasons(group).values()) for each in lanes for group in Group}
            self._timeline.note(counts, time.time())
            await asyncio.sleep(POINT_SECONDS)

    def _faults(self, sample: _Sample) -> list[str]:
        return self._health.faults(sample.survey, self._charges(), sample.at)

    async def _overview(self, sample: _Sample) -> Overview:
        if time.monotonic() - self._disk_at >= DISK_SECONDS:
            self._disk, self._disk_at = await measure_disk(self._pipeline, self._folder), time.monotonic()
        crawls = [crawl_status(self._pipeline, crawl, time.time()) for crawl in known_crawls(self._pipeline)]
        return overview(sample.survey, crawls, self._disk)

    async def _sample(self) -> _Sample:
        async with self._sampling:
            if self._last is None or time.monotonic() - self._last.at > FRESH_SECONDS:
                survey = await take_survey(self._pipeline, self._charges().alone)
                self._last = _Sample(time.monotonic(), survey, await self._written(survey))
                self._health.note(survey, self._last.at, restore_steps(self._pipeline, self._folder))
            return self._last

    async def _written(self, survey: Survey) -> dict[str, int]:
        ends = {topic: survey.readings[stage].ends for topic, stage in READERS.items()}
        for topic in [*(group.topic for group in Group), "rejected"]:
            ends[topic] = await self._pipeline.offsets.ends(topic)
        return {topic: sum(offsets.values()) for topic, offsets in ends.items()}
