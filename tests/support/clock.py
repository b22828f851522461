"""A clock that moves on request, in place of the fetch agent's."""

import asyncio
import math
from dataclasses import dataclass


@dataclass(eq=False)
class _Timer:
    timers: list
    moment: float
    wake: object

    def cancel(self):
        if self in self.timers:
            self.timers.remove(self)


class ManualClock:
    def __init__(self, start):
        self._now, self._timers = start, []
        self.stepped = 0.0  # How far the time of day has been set ahead.

    def now(self):
        return self._now + self.stepped

    def steady(self):
        return self._now

    monotonic = steady

    def wake_after(self, seconds, wake):
        self._timers.append(timer := _Timer(self._timers, self._now + seconds, wake))
        return timer

    async def sleep(self, seconds):
        woken = asyncio.Event()
        timer = self.wake_after(seconds, woken.set)
        try:
            await woken.wait()
        finally:
            timer.cancel()

    @property
    def next_timer(self):
        return min((timer.moment for timer in self._timers), default=math.inf)

    def move_to(self, moment):
        self._now = max(self._now, moment)
        for timer in [timer for timer in self._timers if timer.moment <= self._now]:
            timer.cancel()
            timer.wake()


async def settle():
    """Lets the other tasks run until all of them wait."""
    ready = asyncio.get_running_loop()._ready
    for _ in range(100_000):
        if not ready:
            return
        await asyncio.sleep(0)
    raise AssertionError("A task spins.")
