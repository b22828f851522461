"""What holds up one partition of `orders` at a checkpoint. Only the status displays read it. Times are times of day."""

from typing import Literal

from msgspec import Struct, field

from crawlpipe.model.host_backlog import HoldCause

TurnPhase = Literal["processors", "request", "verdict"]
Shortage = Literal["requests", "kafka", "verdicts", "lease"]


class SlowTurn(Struct, frozen=True, gc=False):
    phase: TurnPhase
    since: float


class RestrictedHost(Struct, frozen=True, omit_defaults=True, gc=False):
    """A host that is held, or that an operator has blocked or given a delay."""

    host: str
    crawls: list[str]  # The names of a few that have orders there.
    blocked: bool = False
    operator_delay: float = 0.0
    operator_hold: float = 0.0
    held_until: float = 0.0
    held_by: HoldCause | None = None


class PartitionReport(Struct, frozen=True, omit_defaults=True, tag="report"):
    at: float
    worker: str = ""  # Empty once it has handed the partition over.
    next_at: float = 0.0  # A worker that is well writes the next by then. Zero if it has nothing to do.
    slow_turns: dict[str, SlowTurn] = field(default_factory=dict)  # By host, where no other turn moves either.
    write_seconds: float = 0.0  # How long Kafka has lately taken to acknowledge responses,
    unwritten_since: float = 0.0  # and since when one waits for that, if it is long.
    behind_seconds: float = 0.0  # The age of the next record of `orders` that it has yet to apply.
    starting_since: float = 0.0  # The new owner still waits for the verdicts on its predecessor's turns.
    shortage: Shortage | None = None  # What keeps hosts that are due from their turns,
    shortage_seconds: float = 0.0  # and how long the next of them has waited.
    restricted: list[RestrictedHost] = field(default_factory=list)  # Those that stay so longest.
    more_restricted: int = 0


def report_key(partition: int) -> str:
    return f"{partition} report"
