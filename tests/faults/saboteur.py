"""Chooses the faults. Each returns when the crawl has got over it."""

import asyncio
import time
from functools import partial

from tests.faults import machine_faults, process_faults, web_faults
from tests.faults.fleet import SIZE
from tests.faults.scene import Fault

KINDS = {
    "kill": process_faults.kill,
    "pause": process_faults.pause,
    "stop": process_faults.stop,
    "two-stops": partial(process_faults.stop_some, count=2),
    "wipe": process_faults.wipe,
    "kill-broker": process_faults.kill_broker,
    "compact": process_faults.compact,
    "refuse": web_faults.outage,
    "hang-up": web_faults.outage,
    "gateway": web_faults.outage,
    "crashing-page": partial(web_faults.poison, page="crash"),
    "endless-page": partial(web_faults.poison, page="hang"),
    "silence": machine_faults.silence,
    "slow-link": machine_faults.slow_link,
    "clock-back": partial(machine_faults.step_clock, offset=-3600),
    "clock-ahead": partial(machine_faults.step_clock, offset=3000),
}
REPAIRS = {"join": process_faults.join, "clock-reset": partial(machine_faults.step_clock, offset=0)}


class Saboteur:
    """Every kind comes once before any comes again. Workers join whenever there are too few."""

    def __init__(self, scene, kinds):
        self._scene, self._kinds, self._deck = scene, list(kinds), []
        self._reset_in = None  # How many more faults strike while the clock is wrong.
        self.faults = []

    @property
    def dealt_all(self):
        """Whether every kind has come equally often, and all is repaired."""
        return bool(self.faults) and not self._deck and self._reset_in is None and len(self._scene.fleet.live) == SIZE

    async def strike(self):
        kind, random = self._next_kind(), self._scene.random
        await asyncio.sleep(random.uniform(0, 0.6))
        self.faults.append(fault := Fault(kind, time.time()))
        await (KINDS | REPAIRS)[kind](self._scene, fault)
        fault.over = time.time()
        if fault.clock_offset is not None:
            self._reset_in = random.randrange(3) if fault.clock_offset else None
        return fault

    def _next_kind(self):
        if len(self._scene.fleet.live) < SIZE:
            return "join"
        if self._reset_in is not None:
            if not (self._reset_in and self._deck):
                return "clock-reset"
            self._reset_in -= 1
        self._deck = self._deck or self._scene.random.sample(self._kinds, len(self._kinds))
        return self._deck.pop()
