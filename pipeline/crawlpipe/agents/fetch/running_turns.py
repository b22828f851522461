"""The turns that one partition has under way."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from crawlpipe.agents.fetch.lease import Lease, LeaseLost
from crawlpipe.agents.fetch.response_batcher import Outbox
from crawlpipe.agents.fetch.turn_runner import Visitor
from crawlpipe.frontier.frontier import Frontier
from crawlpipe.kafka.task_group import Crew
from crawlpipe.model.frontier_messages import Robots
from crawlpipe.model.responses import Response
from crawlpipe.model.settings import Settings
from crawlpipe.model.turns import Turn
from crawlpipe.model.urls import origin_of

MAX_HOP_WAIT_SECONDS = 60.0


@dataclass
class Fetching:
    """What all of a worker's partitions share."""

    visitor: Visitor
    outbox: Outbox
    crew: Crew
    max_requests: int
    under_way: int = 0
    starved: dict[Callable[[], None], None] = field(default_factory=dict)  # Whom to wake when there is room again.

    @property
    def room(self) -> int:
        return 0 if self.outbox.full else self.max_requests - self.under_way


class Requests:
    def __init__(self, frontier: Frontier, fetching: Fetching, lease: Lease, wake: Callable[[], None]) -> None:
        self._frontier, self._fetching, self._lease, self._wake = frontier, fetching, lease, wake
        self._tasks: dict[asyncio.Task[None], str] = {}

    def start(self, turn: Turn, settings: Settings) -> None:
        robots = self._frontier.store.robots(origin_of(turn.order.url)) if turn.order.host else None
        task = self._fetching.crew.spawn(self._run(turn, settings, robots))
        self._tasks[task] = turn.ticket
        self._fetching.under_way += 1
        self._fetching.outbox.complete.clear()
        task.add_done_callback(self._forget)

    async def finish(self, seconds: float) -> None:
        """Gives open requests that long to end."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)

    def abort(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _run(self, turn: Turn, settings: Settings, robots: Robots | None) -> None:
        slot = _Slot(self._frontier, turn, self._lease, self._wake)
        try:
            response, body = await self._fetching.visitor(turn, settings, robots, slot)
        except LeaseLost:
            self._abandon(turn.ticket)
            return
        report_end(self._frontier, response)
        self._fetching.outbox.put(response, body)
        if not response.requested or (turn.connections > 1 and turn.delay):  # Or else only its verdict frees the host.
            self._wake()

    def _abandon(self, ticket: str) -> None:
        self._frontier.abandon(ticket)
        self._wake()

    def _forget(self, task: "asyncio.Task[None]") -> None:
        ticket, fetching = self._tasks.pop(task), self._fetching
        fetching.under_way -= 1
        if not fetching.under_way:
            fetching.outbox.complete.set()
        if task.cancelled():
            self._abandon(ticket)
        if fetching.starved:
            wake = next(iter(fetching.starved))
            del fetching.starved[wake]
            wake()


def report_end(frontier: Frontier, response: Response) -> None:
    """A turn that made no request frees its slot at once, unless its verdict must come before the next pick."""
    outcome = response.stop.outcome if response.stop else None
    urgent = outcome and (outcome.prerequisite or outcome.hold_host or response.asked_delay)
    (frontier.ended if response.requested or urgent else frontier.passed)(response.turn.ticket, response.at)


@dataclass(slots=True)
class _Slot:
    frontier: Frontier
    turn: Turn
    lease: Lease
    wake: Callable[[], None]

    def sending(self) -> None:
        if not self.lease.valid:
            raise LeaseLost
        self.frontier.began(self.turn.ticket, time.time())
        if self.turn.connections > 1 and self.turn.delay:
            self.wake()

    async def wait_for_hop(self) -> bool:
        self.frontier.began(self.turn.ticket, time.time())
        while 0 < (wait := self.frontier.hop(self.turn.ticket, time.time())) <= MAX_HOP_WAIT_SECONDS:
            await asyncio.sleep(wait)
        return not wait
