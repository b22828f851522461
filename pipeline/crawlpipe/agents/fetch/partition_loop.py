"""The owner of one partition: folds `orders`, starts the turns that are due, and writes checkpoints."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Sequence

from crawlpipe.agents.fetch.lease import Lease
from crawlpipe.agents.fetch.restore import note_written
from crawlpipe.agents.fetch.running_turns import Fetching, Requests
from crawlpipe.frontier.frontier import Frontier
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.produce.checkpoint_writer import Checkpoints
from crawlpipe.model.frontier_messages import HostCommand
from crawlpipe.model.messages import Record, rejection
from crawlpipe.model.orders_topic import order_in, read_frontier_message

CHECKPOINT_SECONDS = 1.0
BUDGET_CHECKPOINT_SECONDS = 0.25  # Other partitions learn only from checkpoints what this one has spent.
MIN_CHECKPOINT_SECONDS = 0.1
MAX_UNSAVED = 20_000
MAX_INBOX = 4000
MAX_BUSY_SECONDS = 0.02
RECHECK_SECONDS = 0.1
GRACE_SECONDS = 0.5  # For open requests, when the partition is handed over.


class Owner:
    """Only `run` writes to the store, so nothing can between a checkpoint and its commit."""

    def __init__(
        self, pipeline: Pipeline, frontier: Frontier, checkpoints: Checkpoints, fetching: Fetching, lease: Lease
    ) -> None:
        self._pipeline, self.frontier, self._checkpoints = pipeline, frontier, checkpoints
        self._fetching, self._lease = fetching, lease
        self._woken, self._room_in_inbox = asyncio.Event(), asyncio.Event()
        self.wake = self._woken.set
        self.requests = Requests(frontier, fetching, lease, self.wake)
        self._inbox: deque[Record | int] = deque()
        self._revision = 0
        self._saved_at = 0.0
        self.budgeted = False
        self._leaving = False
        self.start_at = math.inf  # No turn starts until `orders` is folded this far.

    async def take(self, records: Sequence[Record | int]) -> None:
        """A bare number is the offset at which `orders` goes on after a gap."""
        self._inbox.extend(records)
        self.wake()
        while len(self._inbox) > MAX_INBOX:
            self._room_in_inbox.clear()
            await self._room_in_inbox.wait()

    def leave(self) -> None:
        self._leaving = True
        self.wake()

    async def run(self) -> None:
        """Returns after `leave`, with a last checkpoint written."""
        try:
            while not self._leaving:
                self._woken.clear()
                self._configure()
                await self._fold()
                due = self._dispatch(time.time())
                if self._checkpoint_due() <= time.time():
                    await self._checkpoint()
                else:
                    await self._sleep_until(min(due, self._checkpoint_due()))
            await self._hand_over()
        finally:
            self.requests.abort()
            self._inbox.clear()
            self._room_in_inbox.set()

    def _configure(self) -> None:
        crawls = self._pipeline.crawls
        if self._revision < crawls.revision:
            for crawl in crawls.since(self._revision):
                self.frontier.configure(crawl)
            self._revision, self._saved_at = crawls.revision, 0.0  # A checkpoint confirms the change.

    async def _fold(self) -> None:
        deadline = time.monotonic() + MAX_BUSY_SECONDS
        while self._inbox and time.monotonic() < deadline:
            record = self._inbox.popleft()
            if isinstance(record, Record):
                await self._apply(record)
            self.frontier.position.offset = record if isinstance(record, int) else record.place.offset + 1
        if len(self._inbox) <= MAX_INBOX:
            self._room_in_inbox.set()

    async def _apply(self, record: Record) -> None:
        try:
            message = read_frontier_message(record)
        except ValueError as error:
            await self._pipeline.log.publish([rejection(record, error)])
            return
        if (order := order_in(message)) and order.revision > self._revision:
            await self._pipeline.crawls.get(order.crawl, order.revision)
            self._configure()
        self.frontier.apply(message)
        if isinstance(message, HostCommand):
            self._saved_at = 0.0  # An operator waits for the checkpoint that confirms it.

    def _dispatch(self, now: float) -> float:
        """Returns when there is more to do."""
        frontier, fetching = self.frontier, self._fetching
        if frontier.position.offset < self.start_at:
            return 0.0 if self._inbox else math.inf
        self._share_budgets()
        for turn in frontier.turns(now, fetching.room if self._lease.valid else 0):
            self.requests.start(turn, self._pipeline.crawls.named(turn.order.crawl).settings)
        if self._inbox:
            return 0.0
        if self._lease.valid and fetching.room > 0:
            return frontier.next_wake(fetching.room)
        fetching.starved[self.wake] = None
        return min(frontier.next_wake(0), now + RECHECK_SECONDS)

    def _share_budgets(self) -> None:
        lanes = self.frontier.budgeted_lanes()
        self.budgeted = bool(lanes)
        for lane in lanes:
            tallies = self._pipeline.progress.tallies.get(lane, {})
            spent = sum(tally.spent for number, tally in tallies.items() if number != self.frontier.partition)
            self.frontier.spent_elsewhere(lane, spent)

    def _checkpoint_due(self) -> float:
        unsaved = self.frontier.unsaved
        if not unsaved or unsaved > MAX_UNSAVED:
            return 0.0 if unsaved else math.inf
        if self.frontier.has_idle_lane:
            return self._saved_at + MIN_CHECKPOINT_SECONDS
        return self._saved_at + (BUDGET_CHECKPOINT_SECONDS if self.budgeted else CHECKPOINT_SECONDS)

    async def _checkpoint(self) -> None:
        self._saved_at = time.time()
        written = await self._checkpoints.write(self.frontier.checkpoint(self._saved_at))
        note_written(self.frontier.store, written)
        self.frontier.store.commit()

    async def _sleep_until(self, moment: float) -> None:
        if (seconds := moment - time.time()) <= 0:
            await asyncio.sleep(0)
            return
        # Timers are rounded to milliseconds, and stand still while a laptop sleeps.
        timer = asyncio.get_running_loop().call_later(min(seconds + 0.0005, 10.0), self.wake)
        await self._woken.wait()
        timer.cancel()

    async def _hand_over(self) -> None:
        """Responses reach `fetched` before the partition is let go, so the next owner repeats no request that ended."""
        await self.requests.finish(GRACE_SECONDS)
        self.requests.abort()
        await self._fetching.outbox.drained()
        if self.frontier.unsaved:
            await self._checkpoint()
