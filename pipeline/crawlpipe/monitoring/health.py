"""Whether workers make progress. It is judged from Kafka and the data folder, so a parent can judge its children."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from crawlpipe.kafka.cluster import worker_name
from crawlpipe.model.display_text import format_duration, plural
from crawlpipe.monitoring.overview import GroupsSnapshot

MAX_STALL_SECONDS = 120.0


class SupervisedWorkers(NamedTuple):
    """The worker processes that a command answers for. With none, it answers for the whole pipeline."""

    wanted: int = 0
    pids: Sequence[int] = ()  # Of those that are alive.
    stages: Collection[str] = ()
    alone: bool = False  # No worker can have reached the broker yet.

    @property
    def names(self) -> list[str]:
        return list(map(worker_name, self.pids))


class _Stuck(NamedTuple):
    mark: tuple[int, float]  # The offset, and the last step of a restore.
    since: float


class Health:
    def __init__(self) -> None:
        self._stuck: dict[tuple[str, int], _Stuck] = {}  # By stage and partition.

    def note(self, snapshot: GroupsSnapshot, now: float, restored: Mapping[int, float]) -> None:
        """`restored` says when each partition's restore last got further. To the fetch stage that is progress too."""
        earlier, self._stuck = self._stuck, {}
        for stage, reading in snapshot.readings.items():
            for partition in filter(reading.lag, reading.ends):
                mark = reading.passed.get(partition, 0), restored.get(partition, 0.0) if stage == "fetch" else 0.0
                before = earlier.get((stage, partition))
                self._stuck[stage, partition] = before if before and before.mark == mark else _Stuck(mark, now)

    def faults(self, snapshot: GroupsSnapshot, supervised: SupervisedWorkers, now: float) -> list[str]:
        """A sentence for each. The survey must have been noted."""
        return [*_absences(snapshot, supervised), *self._stalls(snapshot, supervised, now)]

    def _stalls(self, snapshot: GroupsSnapshot, supervised: SupervisedWorkers, now: float) -> Iterator[str]:
        shares = [snapshot.members.get(name, {}) for name in supervised.names]
        for (stage, partition), (_, since) in self._stuck.items():
            own = not supervised.wanted or any(partition in share.get(stage, ()) for share in shares)
            if own and now - since >= MAX_STALL_SECONDS:
                waiting = plural(snapshot.readings[stage].lag(partition), "record")
                stalled = format_duration(now - since)
                yield f"{stage} has passed nothing on partition {partition} for {stalled}: {waiting} due."


def _absences(snapshot: GroupsSnapshot, supervised: SupervisedWorkers) -> Iterator[str]:
    """A process that hangs sends no heartbeat, and so drops out of its groups."""
    if len(supervised.pids) < supervised.wanted:
        yield f"Only {len(supervised.pids)} of {plural(supervised.wanted, 'worker')} can be found."
    for name in supervised.names:
        if missing := [stage for stage in supervised.stages if stage not in snapshot.members.get(name, {})]:
            yield f"The worker {name} is not taking part in {', '.join(missing)}."
