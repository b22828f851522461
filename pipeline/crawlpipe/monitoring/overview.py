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
    """One stage's consumed offsets, and the end offsets of its topic."""

    consumed: ByPartition
    ends: ByPartition

    def lag(self, partition: int) -> int:
        return max(0, self.ends[partition] - self.consumed.get(partition, 0))


@dataclass(frozen=True)
class GroupsSnapshot:
    members: Members
    offsets: Mapping[str, StageOffsets]  # By stage.


@dataclass(frozen=True)
class WorkerStatus:
    name: str  # Its machine and its process id.
    partitions: dict[str, list[int]]  # By stage.


@dataclass(frozen=True)
class AgentStatus:
    stage: str
    topic: str
    workers: int
    lag: int  # Records of its topic that it has not consumed.
    unowned: list[int]  # Partitions.


@dataclass(frozen=True)
class Overview:
    crawls: list[CrawlStatus]
    workers: list[WorkerStatus]
    agents: list[AgentStatus]
    disk: DiskUsage


async def snapshot_groups(pipeline: Pipeline, broker_is_private: bool = False) -> GroupsSnapshot:
    """Reads each stage's group members and offsets. The progress table must have been read."""
    # A broker that no worker can reach yet still lists those of its last run.
    members = {} if broker_is_private else await live_workers(pipeline.cluster, STAGES)
    return GroupsSnapshot(members, {stage.name: await _stage_offsets(pipeline, stage) for stage in STAGES})


def build_overview(snapshot: GroupsSnapshot, crawls: list[CrawlStatus], disk: DiskUsage) -> Overview:
    workers = [WorkerStatus(name, dict(stages)) for name, stages in snapshot.members.items()]
    return Overview(crawls, workers, [_agent_status(snapshot, stage) for stage in STAGES], disk)


async def _stage_offsets(pipeline: Pipeline, stage: Stage) -> StageOffsets:
    # The fetch agent's position is in its checkpoints. Its committed offsets only follow them.
    consumed = pipeline.progress.checkpointed if stage == FETCH else await pipeline.offsets.committed(stage)
    return StageOffsets(consumed, await pipeline.offsets.ends(stage.reads))


def _agent_status(snapshot: GroupsSnapshot, stage: Stage) -> AgentStatus:
    offsets = snapshot.offsets[stage.name]
    assignments = [stages[stage.name] for stages in snapshot.members.values() if stage.name in stages]
    unowned = sorted(set(offsets.ends).difference(*assignments))
    return AgentStatus(stage.name, stage.reads, len(assignments), sum(map(offsets.lag, offsets.ends)), unowned)
