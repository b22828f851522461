"""The lease, without which a worker makes no request. One that wakes from a pause may have lost its partitions."""

import time

from crawlpipe.kafka.consume.group_consumer import SESSION_SECONDS

RENEW_SECONDS = 1.0
START_SECONDS = SESSION_SECONDS / 2  # How long after a renewal a request may start,
HOLD_SECONDS = SESSION_SECONDS - 0.5  # and how long it may stay open.


class LeaseLost(Exception):
    pass


def both_clocks() -> tuple[float, float]:
    """Returns the wall time, which can be set back, and the monotonic time, which stops while a laptop sleeps."""
    return time.time(), time.monotonic()


class Lease:
    """One assignment's lease. An accepted commit renews it, counted from when the commit was sent."""

    def __init__(self) -> None:
        self.renewed = (0.0, 0.0)  # From `both_clocks`.

    @property
    def valid(self) -> bool:
        return self._age() < START_SECONDS

    @property
    def lapsed(self) -> bool:
        """Whether another worker may soon own the partitions."""
        return self._age() >= HOLD_SECONDS

    def _age(self) -> float:
        wall, monotonic = self.renewed
        return max(time.time() - wall, time.monotonic() - monotonic)
