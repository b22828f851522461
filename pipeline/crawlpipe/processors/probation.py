"""How long a worker keeps its processors in a child process after it has taken over from one that died."""

import time
from collections.abc import Callable

FIRST_SECONDS = 15.0  # Longer than a supervisor's idea of an early death, so that bad pages never exhaust its patience.
GROWTH = 4
MAX_CRASHES = 5


class Probation:
    """The page that killed the last worker comes up again soon. If it came too late, the next probation is longer."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.crashes, self.active = 0, False
        self._clock = clock
        self._first_call: float | None = None

    def begin(self, crashes: int) -> None:
        """`crashes` is how many owners of a partition in a row have ended without handing it over."""
        self.crashes, self.active, self._first_call = min(max(self.crashes, crashes), MAX_CRASHES), True, None

    def count_call(self) -> None:
        if self._first_call is None:
            self._first_call = self._clock()

    @property
    def served(self) -> bool:
        """Whether its time has passed. That is counted from the first call, since a restore can take long."""
        seconds: float = FIRST_SECONDS * GROWTH ** (self.crashes - 1)
        return self._first_call is not None and self._clock() - self._first_call >= seconds
