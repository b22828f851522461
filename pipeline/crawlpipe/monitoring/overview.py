"""The whole pipeline at one moment: its crawls, its workers, and how far behind each agent is."""

from collections.abc import Mapping
from dataclasses import dataclass

from crawlpipe.kafka.admin.group_members import live_workers
from crawlpipe.kafka.admin.offsets import READERS, ByPartition
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.monitoring.crawl_status import CrawlStatus
from crawlpipe.monitoring.disk_usage import Disk

Members = Mapping[str, Mapping[str, list[int]]]  # By worker and stage, the partitions.


@dataclass(frozen=True)
class Reading:
    """Where one agent stands in its topic."""

    passed: ByPartition
    ends: ByPartition

    def lag(self, partition: int) -> int:
        return max(0, self.ends[partition] - self.passed.get(partition, 0))


@dataclass(frozen=True)
class Survey:
    members: Members
    readings: Mapping[str, Reading]  # By stage.


@dataclass(frozen=True)
class Worker:
    name: str  # Its machine and its process id.
    partitions: dict[str, list[int]]  # By stage.


@dataclass(frozen=True)
class Agent:
    stage: str
    topic: str
    workers: int
    lag: int  # Records of its topic that it has not passed.
    unowned: list[int]  # Partitions.


@dataclass(frozen=True)
class Overview:
    crawls: list[CrawlStatus]
    workers: list[Worker]
    agents: list[Agent]
    disk: Disk


async def take_survey(pipeline: Pipeline, alone: bool = False) -> Survey:
    """The progress table must have been read. `alone` says that there are no workers, whatever the broker lists."""
    members = {} if alone else await live_workers(pipeline.cluster)
    return Survey(members, {stage: await _read(pipeline, topic) for topic, stage in READERS.items()})


def overview(survey: Survey, crawls: list[CrawlStatus], disk: Disk) -> Overview:
    workers = [Worker(name, dict(stages)) for name, stages in survey.members.items()]
    return Overview(crawls, workers, [_agent(survey, topic, stage) for topic, stage in READERS.items()], disk)


async def _read(pipeline: Pipeline, topic: str) -> Reading:
    """The fetch agent's position is in its checkpoints. What it commits only follows them."""
    passed = pipeline.progress.folded if topic == "orders" else await pipeline.offsets.passed(topic)
    return Reading(passed, await pipeline.offsets.ends(topic))


def _agent(survey: Survey, topic: str, stage: str) -> Agent:
    reading = survey.readings[stage]
    shares = [stages[stage] for stages in survey.members.values() if stage in stages]
    unowned = sorted(set(reading.ends).difference(*shares))
    return Agent(stage, topic, len(shares), sum(map(reading.lag, reading.ends)), unowned)
