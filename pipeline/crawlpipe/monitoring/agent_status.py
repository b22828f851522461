"""Each agent's workers and lag, as Kafka's consumer groups show them."""

import time
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace

from crawlpipe.kafka.admin.group_members import live_workers
from crawlpipe.kafka.admin.offsets import ByPartition
from crawlpipe.kafka.errors import AclDenied
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.stages_in_use import stages_in_use
from crawlpipe.model.stages import Stage
from crawlpipe.topology import FETCH, STAGES

OVERDUE_SECONDS = 5.0

Members = Mapping[str, Mapping[str, list[int]]]  # By worker and stage, the partitions.


@dataclass(frozen=True)
class StageOffsets:
    """One stage's consumed offsets, and the end offsets of its topic."""

    consumed: ByPartition
    ends: ByPartition
    overdue: int = 0

    def lag(self, partition: int) -> int:
        return max(0, self.ends[partition] - self.consumed.get(partition, 0))


@dataclass(frozen=True)
class AgentStatus:
    stage: str
    topic: str
    workers: int
    lag: int  # Records of its topic that it has not consumed.
    unowned: list[int]  # Partitions.
    overdue: int = 0  # Of the lag, the records that have waited for `OVERDUE_SECONDS`.


Agents = Mapping[str, AgentStatus]  # By stage.
NOT_ASKED: Agents = {}


@dataclass(frozen=True)
class GroupsSnapshot:
    members: Members
    offsets: Mapping[str, StageOffsets]  # By stage.

    @property
    def stages(self) -> list[Stage]:
        """Those that it covers. A feature's is among them only while it is in use."""
        return [stage for stage in STAGES if stage.name in self.offsets]

    @property
    def agents(self) -> Agents:
        return {stage.name: self._agent(stage) for stage in self.stages}

    def _agent(self, stage: Stage) -> AgentStatus:
        offsets = self.offsets[stage.name]
        assignments = [stages[stage.name] for stages in self.members.values() if stage.name in stages]
        unowned, lag = sorted(set(offsets.ends).difference(*assignments)), sum(map(offsets.lag, offsets.ends))
        return AgentStatus(stage.name, stage.reads, len(assignments), lag, unowned, offsets.overdue)


async def snapshot_groups(pipeline: Pipeline, broker_is_private: bool = False) -> GroupsSnapshot:
    """Reads each stage's group members and offsets. The tables must have been read."""
    offsets = {}
    for stage in await stages_in_use(pipeline, STAGES):
        with suppress(AclDenied) if stage.feature else nullcontext():
            offsets[stage] = await _stage_offsets(pipeline, stage)
    # A broker that no worker can reach yet still lists those of its last run.
    members = {} if broker_is_private else await live_workers(pipeline.cluster, offsets)
    return GroupsSnapshot(members, {stage.name: each for stage, each in offsets.items()})


async def _stage_offsets(pipeline: Pipeline, stage: Stage) -> StageOffsets:
    # The fetch agent's position is in its checkpoints. Its committed offsets only follow them.
    consumed = pipeline.progress.checkpointed if stage == FETCH else await pipeline.offsets.committed(stage)
    offsets = StageOffsets(consumed, await pipeline.offsets.ends(stage.reads))
    if not any(map(offsets.lag, offsets.ends)):
        return offsets
    old = replace(offsets, ends=await pipeline.offsets.offsets_at_time(stage.reads, time.time() - OVERDUE_SECONDS))
    return replace(offsets, overdue=sum(map(old.lag, old.ends)))
