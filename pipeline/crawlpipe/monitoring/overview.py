"""The whole pipeline at one moment: its crawls, its workers, and how far behind each agent is."""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field

from crawlpipe.kafka.admin.group_members import live_workers
from crawlpipe.kafka.admin.offsets import ByPartition
from crawlpipe.kafka.errors import AclDenied
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.stages_in_use import stages_in_use
from crawlpipe.model.stages import Stage
from crawlpipe.monitoring.crawl_status import CrawlStatus, without_stage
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
    unserved: Mapping[str, str] = field(default_factory=dict)  # By crawl name, a feature whose stage has no worker.

    @property
    def stages(self) -> list[Stage]:
        """Those that it covers. A feature's is among them only while it is in use."""
        return [stage for stage in STAGES if stage.name in self.offsets]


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
    """Reads each stage's group members and offsets. The tables must have been read."""
    offsets = {}
    for stage in await stages_in_use(pipeline, STAGES):
        with suppress(AclDenied) if stage.feature else nullcontext():
            offsets[stage] = await _stage_offsets(pipeline, stage)
    # A broker that no worker can reach yet still lists those of its last run.
    members = {} if broker_is_private else await live_workers(pipeline.cluster, offsets)
    running, asking = {stage for stages in members.values() for stage in stages}, pipeline.crawls.asking_for
    unserved = {name: feature for feature in asking.keys() - running for name in asking[feature]}
    return GroupsSnapshot(members, {stage.name: each for stage, each in offsets.items()}, unserved)


def build_overview(snapshot: GroupsSnapshot, crawls: list[CrawlStatus], disk: DiskUsage) -> Overview:
    workers = [WorkerStatus(name, dict(stages)) for name, stages in snapshot.members.items()]
    crawls = [without_stage(each, snapshot.unserved.get(each.name)) for each in crawls]
    return Overview(crawls, workers, [_agent_status(snapshot, stage) for stage in snapshot.stages], disk)


async def _stage_offsets(pipeline: Pipeline, stage: Stage) -> StageOffsets:
    # The fetch agent's position is in its checkpoints. Its committed offsets only follow them.
    consumed = pipeline.progress.checkpointed if stage == FETCH else await pipeline.offsets.committed(stage)
    return StageOffsets(consumed, await pipeline.offsets.ends(stage.reads))


def _agent_status(snapshot: GroupsSnapshot, stage: Stage) -> AgentStatus:
    offsets = snapshot.offsets[stage.name]
    assignments = [stages[stage.name] for stages in snapshot.members.values() if stage.name in stages]
    unowned = sorted(set(offsets.ends).difference(*assignments))
    return AgentStatus(stage.name, stage.reads, len(assignments), sum(map(offsets.lag, offsets.ends)), unowned)
