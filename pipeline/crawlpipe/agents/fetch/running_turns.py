"""Runs one partition's turns, each in a task, and tells the frontier when their requests begin and end."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from crawlpipe.agents.fetch.clock import PartitionClock
from crawlpipe.agents.fetch.lease import Lease, LeaseLost
from crawlpipe.agents.fetch.resources import FetchResources
from crawlpipe.agents.fetch.turn_times import TurnTimes
from crawlpipe.frontier.frontier import Frontier
from crawlpipe.model.frontier_messages import RobotsResult
from crawlpipe.model.responses import Response
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.turns import Turn

MAX_HOP_WAIT_SECONDS = 60.0


class RunningTurns:
    def __init__(
        self,
        frontier: Frontier,
        resources: FetchResources,
        lease: Lease,
        clock: PartitionClock,
        times: TurnTimes,
        wake: Callable[[], None],
    ) -> None:
        self._frontier, self._resources, self._lease, self._wake = frontier, resources, lease, wake
        self._clock, self._times = clock, times
        self._tasks: dict[asyncio.Task[None], str] = {}

    def start(self, turn: Turn, settings: CrawlSettings) -> None:
        task = self._resources.tasks.spawn(self._run(turn, settings, self._frontier.prerequisite_result(turn.order)))
        self._tasks[task] = turn.dispatch_id
        self._resources.turn_started()
        self._times.start(turn, self._clock.now())
        task.add_done_callback(self._on_done)

    async def wait(self, seconds: float) -> None:
        """Waits for the turns to end, for at most that long."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)

    def abort(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _run(self, turn: Turn, settings: CrawlSettings, robots: RobotsResult | None) -> None:
        slot = _LeasedSlot(self._frontier, turn, self._lease, self._clock, self._times, self._wake)
        if robots and (offset := self._clock.offset()):  # A turn runs by the time of day.
            robots = replace(robots, expires=robots.expires - offset)
        try:
            response, body = await self._resources.run_turn(turn, settings, robots, slot)
        except LeaseLost:
            self.abandon(turn.dispatch_id)
            return
        offline = self._resources.network.observe(response, self._clock.now())
        response = replace(response, at=self._clock.now(), clock_offset=self._clock.offset(), offline=offline)
        _report_end(self._frontier, response)
        self._times.responded(response)
        self._resources.batcher.put(response, body)
        if not response.requested or (turn.connections > 1 and turn.delay):  # Or else only its verdict frees the host.
            self._wake()

    def abandon(self, dispatch_id: str) -> None:
        """Lets the frontier issue the turn again."""
        self._times.abandoned(dispatch_id)
        self._frontier.abandon(dispatch_id)
        self._wake()

    def _on_done(self, task: "asyncio.Task[None]") -> None:
        dispatch_id = self._tasks.pop(task)
        if task.cancelled():
            self.abandon(dispatch_id)
        self._resources.turn_ended()


def _report_end(frontier: Frontier, response: Response) -> None:
    """Ends the turn. One with no request frees its slot at once, unless the host's next turn needs its verdict."""
    outcome = response.stop.outcome if response.stop else None
    keeps_slot = response.requested or (outcome and (outcome.prerequisite or outcome.hold_host or response.asked_delay))
    (frontier.request_ended if keeps_slot else frontier.request_skipped)(response.turn.dispatch_id, response.at)


@dataclass(slots=True)
class _LeasedSlot:
    """A `Slot` that lets no request start without a valid lease."""

    frontier: Frontier
    turn: Turn
    lease: Lease
    clock: PartitionClock
    times: TurnTimes
    wake: Callable[[], None]

    def connecting(self) -> None:
        self.times.enter(self.turn.dispatch_id, "request", self.clock.now())

    def sending(self) -> None:
        if not self.lease.valid:
            raise LeaseLost
        self.frontier.request_began(self.turn.dispatch_id, self.clock.now())
        if self.turn.connections > 1 and self.turn.delay:
            self.wake()

    async def wait_for_hop(self) -> bool:
        self.frontier.request_began(self.turn.dispatch_id, self.clock.now())
        self.times.enter(self.turn.dispatch_id, None, self.clock.now())
        while 0 < (wait := self.frontier.claim_hop(self.turn.dispatch_id, self.clock.now())) <= MAX_HOP_WAIT_SECONDS:
            await self.clock.sleep(wait)
        return not wait
