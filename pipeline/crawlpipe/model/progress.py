"""The `progress` format: each partition's position and counts, and the last event of each crawl."""

from typing import Literal

import msgspec
from msgspec import Struct, field

from crawlpipe.model.groups import Group

DelaySource = Literal["crawl", "robots.txt", "operator", "setbacks"]


class Backlog(Struct, frozen=True, omit_defaults=True, gc=False):
    """A host that holds a crawl up."""

    host: str
    open: int
    queued: int
    delay: float
    delay_source: DelaySource
    connections: int
    held_until: float = 0.0
    operator_hold: float = 0.0
    retry_at: float = 0.0


class Tally(Struct, omit_defaults=True, tag="tally"):
    """One lane's counts on one partition. They change only when an order changes state."""

    lane: str
    admitted: int = 0
    seeds_heard: int = 0  # Repeats included, since each seed must be covered by a `finished` event.
    queued: int = 0
    parked: int = 0
    later: int = 0
    spent: int = 0
    totals: dict[Group, dict[str, int]] = field(default_factory=dict)  # Orders if the group is final, else tries.
    dropped: dict[str, int] = field(default_factory=dict)
    backlog: list[Backlog] = field(default_factory=list)
    at: float = 0.0
    rate: float = 0.0  # Pages done a second, lately.

    @property
    def open(self) -> int:
        return self.queued + self.parked + self.later

    @property
    def done(self) -> int:
        return sum(sum(labels.values()) for group, labels in self.totals.items() if group.final)


class Chore(Struct, frozen=True, gc=False):
    """Work on any number of entries. It is done a little at a time, so that no step is long."""

    kind: Literal["release", "recall_lane", "recall_host", "purge"]
    subject: str


class Position(Struct, omit_defaults=True, tag="position"):
    """How far one partition has folded `orders`."""

    born: float  # When its first owner opened it. A local store that was born at another time is not its cache.
    offset: int = 0
    serial: int = 0  # Of checkpoints.
    at: float = 0.0
    arrivals: int = 0
    revision: int = 0  # How far it has read `crawls`.
    chores: list[Chore] = field(default_factory=list)


class Announced(Struct, frozen=True, omit_defaults=True, gc=False, tag="announced"):
    """The last event that was published for a lane, and its counts then."""

    lane: str
    event: Literal["started", "finished"]
    admitted: int
    seeds_heard: int
    at: float
    covers: dict[str, list[int]] = field(default_factory=dict)  # The end offsets of `seeds` and `orders`.


ProgressRecord = Position | Tally | Announced


decode_progress = msgspec.json.Decoder(ProgressRecord).decode


RATE_SECONDS = 5.0
