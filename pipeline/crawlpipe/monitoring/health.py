"""Checks that workers make progress. It reads only Kafka and the data folder, so a parent can check its children."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from crawlpipe.kafka.cluster import worker_name
from crawlpipe.model.display_text import format_duration, plural
from crawlpipe.monitoring.agent_status import GroupsSnapshot

MAX_STALL_SECONDS = 120.0


class SupervisedWorkers(NamedTuple):
    """The worker processes that a command's health check covers. With none, it covers the whole pipeline."""

    wanted: int = 0
    pids: Sequence[int] = ()  # Of those that are alive.
    stages: Collection[str] = ()  # Those that each must be in. A feature's may be idle, or wait for an ACL.
    broker_is_private: bool = False  # No worker can have reached the broker yet.

    @property
    def names(self) -> list[str]:
        return list(map(worker_name, self.pids))


class _Stall(NamedTuple):
    position: tuple[int, float]  # The consumed offset, and when a restore last advanced.
    since: float


class HealthCheck:
    def __init__(self) -> None:
        self._stalled: dict[tuple[str, int], _Stall] = {}  # By stage and partition.

    def update(self, snapshot: GroupsSnapshot, now: float, restore_times: Mapping[int, float]) -> None:
        """Records since when each lagging partition has not moved. For fetch, a restore that advances counts too."""
        previous, self._stalled = self._stalled, {}
        for stage, offsets in snapshot.offsets.items():
            for partition in filter(offsets.lag, offsets.ends):
                restore_time = restore_times.get(partition, 0.0) if stage == "fetch" else 0.0
                stall = _Stall((offsets.consumed.get(partition, 0), restore_time), now)
                before = previous.get((stage, partition), stall)
                self._stalled[stage, partition] = before if before.position == stall.position else stall

    def problems(self, snapshot: GroupsSnapshot, supervised: SupervisedWorkers, now: float) -> list[str]:
        """Returns a sentence for each problem. `update` must have seen the snapshot."""
        return [*_missing_workers(snapshot, supervised), *self._stalls(snapshot, supervised, now)]

    def _stalls(self, snapshot: GroupsSnapshot, supervised: SupervisedWorkers, now: float) -> Iterator[str]:
        assignments = [snapshot.members.get(name, {}) for name in supervised.names]
        for (stage, partition), (_, since) in self._stalled.items():
            own = not supervised.wanted or any(partition in each.get(stage, ()) for each in assignments)
            if own and now - since >= MAX_STALL_SECONDS:
                waiting = plural(snapshot.offsets[stage].lag(partition), "record")
                stalled = format_duration(now - since)
                yield f"{stage} has consumed nothing on partition {partition} for {stalled}: {waiting} due."


def _missing_workers(snapshot: GroupsSnapshot, supervised: SupervisedWorkers) -> Iterator[str]:
    """Yields a sentence for each worker that is dead or hangs. One that hangs drops out of its consumer groups."""
    if len(supervised.pids) < supervised.wanted:
        yield f"Only {len(supervised.pids)} of {plural(supervised.wanted, 'worker')} can be found."
    for name in supervised.names:
        if missing := [stage for stage in supervised.stages if stage not in snapshot.members.get(name, {})]:
            yield f"The worker {name} is not taking part in {', '.join(missing)}."
