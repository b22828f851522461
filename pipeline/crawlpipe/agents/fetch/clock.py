"""The time and the timers of the fetch agent. Tests replace `Clock` with a manual one."""

import asyncio
import time
from collections.abc import Callable

MAX_TIMER_SECONDS = 10.0  # The event loop's timers stand still while a laptop sleeps,
TIMER_ROUNDING_SECONDS = 0.0005  # and are rounded to milliseconds.
MIN_STEP_SECONDS = 0.002

_STEADY = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # On macOS, the second goes on during sleep.


class Clock:
    monotonic = staticmethod(time.monotonic)
    sleep = staticmethod(asyncio.sleep)

    def now(self) -> float:
        """Returns the time of day, which can step."""
        return time.time()

    def steady(self) -> float:
        """Returns a time that never steps, and goes on while a laptop sleeps."""
        return time.clock_gettime(_STEADY)

    def wake_after(self, seconds: float, wake: Callable[[], None]) -> asyncio.TimerHandle:
        """Calls `wake` after that long, or earlier if it is far off."""
        return asyncio.get_running_loop().call_later(min(seconds + TIMER_ROUNDING_SECONDS, MAX_TIMER_SECONDS), wake)


class PartitionClock:
    """A partition's time. It begins `offset` ahead of the time of day, and runs on steadily when that steps."""

    def __init__(self, clock: Clock, offset: float) -> None:
        self._clock, self._offset, self.sleep = clock, offset, clock.sleep
        self._lead = self._read_lead()
        self._start = self._lead + offset

    def now(self) -> float:
        return self._start + self._clock.steady()

    def offset(self) -> float:
        """Returns how far it is ahead of the time of day."""
        if abs((lead := self._read_lead()) - self._lead) > MIN_STEP_SECONDS:
            self._lead, self._offset = lead, round(self._start - lead, 4)
        return self._offset

    def _read_lead(self) -> float:
        """Returns how far the time of day is ahead of the steady time. It reads again if it was interrupted."""
        while True:
            before, now, after = self._clock.steady(), self._clock.now(), self._clock.steady()
            if after - before < MIN_STEP_SECONDS / 2:
                return now - after
