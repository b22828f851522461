"""Whether workers make progress. It is judged from Kafka and the data folder, so a parent can judge its children."""

import socket
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from crawlpipe.model.display_text import counted, duration
from crawlpipe.monitoring.overview import Survey

MAX_STALL_SECONDS = 120.0


class Charges(NamedTuple):
    """The worker processes that a command answers for. With none, it answers for the whole pipeline."""

    wanted: int = 0
    pids: Sequence[int] = ()  # Of those that are alive.
    stages: Collection[str] = ()
    alone: bool = False  # No worker can have reached the broker yet.

    @property
    def names(self) -> list[str]:
        return [f"{socket.gethostname()}-{pid}" for pid in self.pids]


class _Stuck(NamedTuple):
    mark: tuple[int, float]  # The offset, and the last step of a restore.
    since: float


class Health:
    def __init__(self) -> None:
        self._stuck: dict[tuple[str, int], _Stuck] = {}  # By stage and partition.

    def note(self, survey: Survey, now: float, restored: Mapping[int, float]) -> None:
        """`restored` says when each partition's restore last got further. To the fetch stage that is progress too."""
        earlier, self._stuck = self._stuck, {}
        for stage, reading in survey.readings.items():
            for partition in filter(reading.lag, reading.ends):
                mark = reading.passed.get(partition, 0), restored.get(partition, 0.0) if stage == "fetch" else 0.0
                before = earlier.get((stage, partition))
                self._stuck[stage, partition] = before if before and before.mark == mark else _Stuck(mark, now)

    def faults(self, survey: Survey, charges: Charges, now: float) -> list[str]:
        """A sentence for each. The survey must have been noted."""
        return [*_absences(survey, charges), *self._stalls(survey, charges, now)]

    def _stalls(self, survey: Survey, charges: Charges, now: float) -> Iterator[str]:
        shares = [survey.members.get(name, {}) for name in charges.names]
        for (stage, partition), (_, since) in self._stuck.items():
            own = not charges.wanted or any(partition in share.get(stage, ()) for share in shares)
            if own and now - since >= MAX_STALL_SECONDS:
                waiting = counted(survey.readings[stage].lag(partition), "record")
                yield f"{stage} has passed nothing on partition {partition} for {duration(now - since)}: {waiting} due."


def _absences(survey: Survey, charges: Charges) -> Iterator[str]:
    """A process that hangs sends no heartbeat, and so drops out of its groups."""
    if len(charges.pids) < charges.wanted:
        yield f"Only {len(charges.pids)} of {counted(charges.wanted, 'worker')} can be found."
    for name in charges.names:
        if missing := [stage for stage in charges.stages if stage not in survey.members.get(name, {})]:
            yield f"The worker {name} is not taking part in {', '.join(missing)}."
