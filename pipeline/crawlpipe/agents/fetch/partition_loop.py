"""One partition's main loop: applies `orders` to the frontier, starts the turns that are due, and checkpoints."""

import asyncio
import math
from collections import deque
from collections.abc import Sequence

from crawlpipe.agents.fetch.clock import PartitionClock
from crawlpipe.agents.fetch.lease import Lease
from crawlpipe.agents.fetch.partition_reports import PartitionReports
from crawlpipe.agents.fetch.processor_waits import ProcessorWaits
from crawlpipe.agents.fetch.resources import FetchResources
from crawlpipe.agents.fetch.running_turns import RunningTurns
from crawlpipe.agents.fetch.status_figures import StatusFigures
from crawlpipe.agents.fetch.turn_times import TurnTimes
from crawlpipe.frontier.frontier import Frontier
from crawlpipe.kafka.produce.checkpoint_writer import CheckpointWriter
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.frontier_messages import HostCommand, Verdict
from crawlpipe.model.messages import Record, rejection_message
from crawlpipe.model.orders_topic import decode_frontier_message, order_of
from crawlpipe.model.progress import CrawlCounts

CHECKPOINT_SECONDS = 1.0
BUDGET_CHECKPOINT_SECONDS = 0.25  # Other partitions learn only from checkpoints what this one has spent.
MIN_CHECKPOINT_SECONDS = 0.1
MAX_UNSAVED = 20_000
MAX_INBOX = 4000
MAX_BUSY_SECONDS = 0.02
RECHECK_SECONDS = 0.1
GRACE_SECONDS = 0.5  # For open requests, when the partition is handed over.
OVERDUE_SECONDS = 60.0  # For a verdict.


class PartitionLoop:
    """Only `run` changes the frontier's store, so nothing can between a checkpoint and its commit."""

    def __init__(self, frontier: Frontier, writer: CheckpointWriter, resources: FetchResources, lease: Lease) -> None:
        self._frontier, self._writer, self._resources, self._lease = frontier, writer, resources, lease
        self._waits = ProcessorWaits(frontier, resources.processors, resources.lacks)
        self._pipeline, self._times = resources.pipeline, TurnTimes()
        self._figures = StatusFigures(frontier, self._waits, self._times)
        frontier.start(resources.clock.now(), self._counts_elsewhere)
        self._clock = PartitionClock(resources.clock, frontier.clock_offset)
        self._woken, self._room_in_inbox = asyncio.Event(), asyncio.Event()
        self.turns = RunningTurns(frontier, resources, lease, self._clock, self._times, self._woken.set)
        self._reports = PartitionReports(frontier, self._times, resources, lease, self._clock.now())
        self._inbox: deque[Record | int] = deque()
        self._revision = self._progress_version = 0
        self._saved_at = 0.0
        self._leaving = False
        self._start_offset = math.inf  # No turn starts until `orders` is applied this far.
        self._reissue_offset = 0  # When it is applied this far, the `_overdue` turns are issued again.
        self._overdue: list[str] = []

    async def put(self, records: Sequence[Record | int]) -> None:
        """Queues records of `orders`. A bare number is the offset at which the topic goes on after a gap."""
        self._inbox.extend(records)
        self._woken.set()
        while len(self._inbox) > MAX_INBOX:
            self._room_in_inbox.clear()
            await self._room_in_inbox.wait()

    def wake_if_outdated(self) -> None:
        """Wakes the loop if settings, counts or the worker's lacks have changed, or the clock has stepped."""
        crawls, progress = self._pipeline.crawls, self._pipeline.progress
        stepped = self._clock.offset() != self._frontier.clock_offset
        has_changed = self._revision < crawls.revision or self._progress_version < progress.version
        if stepped or has_changed or self._waits.is_outdated:
            self._woken.set()

    def overdue_turns(self) -> list[str]:
        return self._frontier.awaiting_verdict_since(self._clock.now() - OVERDUE_SECONDS)

    def reissue(self, dispatch_ids: list[str], offset: int) -> None:
        """Issues those turns again that still have no verdict when `orders` is applied up to that offset."""
        self._overdue, self._reissue_offset = dispatch_ids, offset
        self._woken.set()

    def leave(self) -> None:
        self._leaving = True
        self._woken.set()

    async def run(self) -> None:
        """Runs until `leave`, and then writes a last checkpoint."""
        async with TaskGroup() as tasks:
            tasks.spawn(self._wait_for_last_owners_verdicts())
            await tasks.watch(self._loop())

    async def _wait_for_last_owners_verdicts(self) -> None:
        partition = self._frontier.partition
        self._start_offset = (await self._resources.wait_for_verdicts(partition))[partition]
        self._woken.set()

    async def _loop(self) -> None:
        try:
            while not self._leaving:
                self._woken.clear()
                self._follow_clock()
                await self._apply_settings()
                await self._apply_inbox()
                self._waits.end_due_holds(self._clock.now())
                due = min(self._dispatch(self._clock.now()), self._waits.next_hold_end)
                if self._checkpoint_due() <= self._clock.now():
                    await self._checkpoint()
                else:
                    await self._sleep_until(min(due, self._checkpoint_due()))
            await self._hand_over()
        finally:
            self.turns.abort()
            self._inbox.clear()
            self._room_in_inbox.set()

    def _follow_clock(self) -> None:
        if (offset := self._clock.offset()) != self._frontier.clock_offset:
            self._frontier.clock_offset, self._saved_at = offset, 0.0  # The next owner must know.

    async def _apply_settings(self) -> None:
        crawls = self._pipeline.crawls
        if self._revision < crawls.revision:
            await self._resources.lacks.check_new_features()
            for crawl in crawls.changed_since(self._revision):
                self._waits.configure(crawl)
            self._revision, self._saved_at = crawls.revision, 0.0  # A checkpoint confirms the change.
        self._waits.follow_lacks()

    async def _apply_inbox(self) -> None:
        deadline = self._resources.clock.monotonic() + MAX_BUSY_SECONDS
        while self._inbox and self._resources.clock.monotonic() < deadline:
            record = self._inbox.popleft()
            if isinstance(record, Record):
                await self._apply(record)
            else:
                self._frontier.skip_to(record)
        if len(self._inbox) <= MAX_INBOX:
            self._room_in_inbox.set()

    async def _apply(self, record: Record) -> None:
        try:
            message = decode_frontier_message(record)
        except ValueError as error:
            await self._pipeline.producer.publish([rejection_message(record, error)])
            self._frontier.skip_to(record.place.offset + 1)
            return
        if (order := order_of(message)) and order.revision > self._revision:
            await self._pipeline.crawls.get(order.crawl, order.revision)
            await self._apply_settings()
        self._frontier.apply(message, record.place.offset)
        if isinstance(message, Verdict):
            self._waits.note(message, now := self._clock.now())
            self._times.judged(message.dispatch_id, now, self._age_of(record))
        elif isinstance(message, HostCommand):
            self._saved_at = 0.0  # An operator waits for the checkpoint that confirms it.

    def _age_of(self, record: Record) -> float:
        return max(0.0, self._resources.clock.now() - record.time)

    def _dispatch(self, now: float) -> float:
        """Starts the turns that are due, and returns when there is more to do."""
        frontier, resources = self._frontier, self._resources
        if frontier.offset < self._start_offset:
            return 0.0 if self._inbox else math.inf
        while self._overdue and frontier.offset >= self._reissue_offset:
            self.turns.abandon(self._overdue.pop())
        self._follow_other_partitions()
        for turn in frontier.turns(now, resources.room if self._lease.valid else 0):
            self.turns.start(turn, self._pipeline.crawls.named(turn.order.crawl).settings)
        if self._inbox:
            return 0.0
        if self._lease.valid and resources.room > 0:
            return frontier.next_wake(resources.room)
        resources.waiting_for_room[self._woken.set] = None
        return min(frontier.next_wake(0), now + RECHECK_SECONDS)

    def _follow_other_partitions(self) -> None:
        progress = self._pipeline.progress
        if self._progress_version < progress.version:
            for crawl_id in progress.changed_since(self._progress_version):
                self._frontier.check_limits(crawl_id)
            self._progress_version = progress.version

    def _counts_elsewhere(self, crawl_id: str) -> list[CrawlCounts]:
        by_partition = self._pipeline.progress.counts.get(crawl_id, {})
        return [counts for number, counts in by_partition.items() if number != self._frontier.partition]

    def _checkpoint_due(self) -> float:
        unsaved = self._frontier.unsaved
        if not unsaved or unsaved > MAX_UNSAVED:
            return 0.0 if unsaved else self._reports.due
        if self._frontier.has_idle_crawl:
            return self._saved_at + MIN_CHECKPOINT_SECONDS
        return self._saved_at + (BUDGET_CHECKPOINT_SECONDS if self._frontier.has_spent_budget else CHECKPOINT_SECONDS)

    async def _checkpoint(self) -> None:
        self._follow_clock()
        self._saved_at = now = self._clock.now()
        changes = self._frontier.checkpoint(now, self._figures.annotator(now))
        behind = next((self._age_of(each) for each in self._inbox if isinstance(each, Record)), 0.0)
        changes |= self._reports.take(now, self._frontier.offset >= self._start_offset, behind, self._leaving)
        self._frontier.commit(await self._writer.write(changes))

    async def _sleep_until(self, moment: float) -> None:
        if moment <= self._clock.now():
            await asyncio.sleep(0)
            return
        timer = self._resources.clock.wake_after(moment - self._clock.now(), self._woken.set)
        await self._woken.wait()
        timer.cancel()

    async def _hand_over(self) -> None:
        """Writes the last responses and a checkpoint, so that the next owner repeats no request that has ended."""
        await self.turns.wait(GRACE_SECONDS)
        self.turns.abort()
        await self._resources.batcher.flushed()
        if self._frontier.unsaved or self._reports.due < math.inf:
            await self._checkpoint()
