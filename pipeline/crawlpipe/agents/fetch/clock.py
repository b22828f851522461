"""The time and the timers of the fetch agent. Tests replace them with a manual clock."""

import asyncio
import time
from collections.abc import Callable

MAX_TIMER_SECONDS = 10.0  # The event loop's timers stand still while a laptop sleeps,
TIMER_ROUNDING_SECONDS = 0.0005  # and are rounded to milliseconds.


class Clock:
    now = staticmethod(time.time)
    monotonic = staticmethod(time.monotonic)
    sleep = staticmethod(asyncio.sleep)

    def wake_by(self, moment: float, wake: Callable[[], None]) -> asyncio.TimerHandle:
        """Calls `wake` at that time, or earlier if it is far off."""
        seconds = min(moment - self.now() + TIMER_ROUNDING_SECONDS, MAX_TIMER_SECONDS)
        return asyncio.get_running_loop().call_later(seconds, wake)
