"""The lease, without which a worker makes no request. One that wakes from a pause may have lost its partitions."""

import time
from typing import NamedTuple

from crawlpipe.kafka.consume.group_consumer import SESSION_SECONDS

RENEW_SECONDS = 1.0
START_SECONDS = SESSION_SECONDS / 2  # How long after a renewal a request may start,
HOLD_SECONDS = SESSION_SECONDS - 0.5  # and how long it may stay open.


class LeaseLost(Exception):
    pass


class Instant(NamedTuple):
    """A time on both clocks, since one stands still while a laptop sleeps, and the other can be set back."""

    wall: float
    monotonic: float

    @classmethod
    def now(cls) -> "Instant":
        return cls(time.time(), time.monotonic())

    @property
    def age(self) -> float:
        return max(time.time() - self.wall, time.monotonic() - self.monotonic)


class Lease:
    """One assignment's lease. An accepted commit renews it, counted from when the commit was sent."""

    def __init__(self) -> None:
        self.renewed = Instant(0.0, 0.0)

    @property
    def valid(self) -> bool:
        return self.renewed.age < START_SECONDS

    @property
    def lapsed(self) -> bool:
        """Whether another worker may soon own the partitions."""
        return self.renewed.age >= HOLD_SECONDS
