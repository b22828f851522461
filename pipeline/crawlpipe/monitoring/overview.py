"""The whole pipeline at one moment: its crawls, its workers, and how far behind each agent is."""

from collections.abc import Mapping
from dataclasses import dataclass

from crawlpipe.kafka.admin.group_members import live_workers
from crawlpipe.kafka.admin.offsets import ByPartition
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.stages import Stage
from crawlpipe.monitoring.crawl_status import CrawlStatus
from crawlpipe.monitoring.disk_usage import DiskUsage
from crawlpipe.topology import FETCH, STAGES

Members = Mapping[str, Mapping[str, list[int]]]  # By worker and stage, the partitions.


@dataclass(frozen=True)
class StageOffsets:
    """Where one agent stands in its topic."""

    passed: ByPartition
    ends: ByPartition

    def lag(self, partition: int) -> int:
        return max(0, self.ends[partition] - self.passed.get(partition, 0))


@dataclass(frozen=True)
class GroupsSnapshot:
    members: Members
    readings: Mapping[str, StageOffsets]  # By stage.


@dataclass(frozen=True)
class WorkerStatus:
    name: str  # Its machine and its process id.
    partitions: dict[str, list[int]]  # By stage.


@dataclass(frozen=True)
class AgentStatus:
    stage: str
    topic: str
    workers: int
    lag: int  # Records of its topic that it has not passed.
    unowned: list[int]  # Partitions.


@dataclass(frozen=True)
class Overview:
    crawls: list[CrawlStatus]
    workers: list[WorkerStatus]
    agents: list[AgentStatus]
    disk: DiskUsage


async def snapshot_groups(pipeline: Pipeline, alone: bool = False) -> GroupsSnapshot:
    """The progress table must have been read. `alone` says that there are no workers, whatever the broker lists."""
    members = {} if alone else await live_workers(pipeline.cluster, STAGES)
    return GroupsSnapshot(members, {stage.name: await _read(pipeline, stage) for stage in STAGES})


def overview(snapshot: GroupsSnapshot, crawls: list[CrawlStatus], disk: DiskUsage) -> Overview:
    workers = [WorkerStatus(name, dict(stages)) for name, stages in snapshot.members.items()]
    return Overview(crawls, workers, [_agent(snapshot, stage.reads, stage.name) for stage in STAGES], disk)


async def _read(pipeline: Pipeline, stage: Stage) -> StageOffsets:
    """The fetch agent's position is in its checkpoints. What it commits only follows them."""
    passed = pipeline.progress.checkpointed if stage == FETCH else await pipeline.offsets.committed(stage)
    return StageOffsets(passed, await pipeline.offsets.ends(stage.reads))


def _agent(snapshot: GroupsSnapshot, topic: str, stage: str) -> AgentStatus:
    reading = snapshot.readings[stage]
    shares = [stages[stage] for stages in snapshot.members.values() if stage in stages]
    unowned = sorted(set(reading.ends).difference(*shares))
    return AgentStatus(stage, topic, len(shares), sum(map(reading.lag, reading.ends)), unowned)
