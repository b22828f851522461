"""`crawlpipe.follow`"""

import asyncio
import logging
import math
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple, NoReturn

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.errors import GroupAuthorizationFailedError, KafkaError, NoOffsetForPartitionError, OffsetOutOfRangeError

from crawlpipe.api.arguments import checked
from crawlpipe.api.event_loop import one_kind_of_error, run
from crawlpipe.api.iteration import Relay, Results
from crawlpipe.api.results import Result
from crawlpipe.inputs.flag_values import read_group
from crawlpipe.kafka.admin.offsets import reaches
from crawlpipe.kafka.consume.topic_reader import batch_size
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.model.seeds import check_crawl_name
from crawlpipe.runtime.services import Services, Target, services
from crawlpipe.topology import STAGES

COMMIT_SECONDS = 0.5
MAX_COMMIT_SECONDS = 3.0  # A commit hangs while the broker is down.
POLL_SECONDS = 0.2

_MEMBERSHIP = {"heartbeat_interval_ms": 1000, "max_poll_interval_ms": 3_600_000, "fetch_max_bytes": 8 * 2**20}

log = logging.getLogger(__name__)


class _Wanted(NamedTuple):
    topic: str
    consumer_group: str
    crawl: bytes | None
    idle: float


def following(target: Target, group: str, consumer_group: str, name: str | None, idle: float | None) -> Results:
    topic = checked("group", read_group, group).topic
    if not checked("consumer_group", str, consumer_group) or consumer_group in _agents(target):
        raise UsageError(f"consumer_group: {consumer_group!r} is empty or an agent's, so choose another name.")
    if idle is not None and not (isinstance(idle, int | float) and idle >= 0):
        raise UsageError(f"idle: expected a number of seconds, not {idle!r}.")
    crawl = None if name is None else checked("name", check_crawl_name, name).encode()
    return Results(partial(_source, target, _Wanted(topic, consumer_group, crawl, math.inf if idle is None else idle)))


def _agents(target: Target) -> list[str]:
    return [target.cluster("").group(stage.name) for stage in STAGES]


def _source(target: Target, wanted: _Wanted, relay: Relay) -> None:
    with one_kind_of_error(), services(target, "tail") as found:
        found.open_up()
        run(relay, _follow(found, wanted, relay))


async def _follow(found: Services, wanted: _Wanted, relay: Relay) -> None:
    async with (
        found.pipeline() as (pipeline, tasks),
        found.cluster.consumer(group_id=wanted.consumer_group, **_MEMBERSHIP) as consumer,
    ):
        member = _Member(pipeline, consumer, wanted)
        consumer.subscribe([found.cluster.topic(wanted.topic)], listener=member)
        tasks.spawn(member.keep_committing())
        try:
            await tasks.watch(member.relay(relay))
        finally:
            await member.commit()


class _Member(ConsumerRebalanceListener):  # type: ignore[misc]
    """Each assignment has its own `_handled`, so what the caller ends after losing a partition is not committed."""

    def __init__(self, pipeline: Pipeline, consumer: AIOKafkaConsumer, wanted: _Wanted) -> None:
        self._pipeline, self._consumer, self._wanted = pipeline, consumer, wanted
        self._handled: dict[TopicPartition, int] = {}  # Written on the caller's thread.
        self._committed: dict[TopicPartition, int] = {}
        self._committing = asyncio.Lock()
        self._busy_at = math.inf  # There is no idling without an assignment.

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._busy_at = time.monotonic()

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        await self.commit()
        self._handled, self._committed, self._busy_at = {}, {}, math.inf

    async def relay(self, relay: Relay) -> None:
        while True:
            if found := await self._poll():
                await relay.offer(self._results(found, self._handled))
                self._busy_at = max(self._busy_at, time.monotonic())
            elif time.monotonic() - self._busy_at >= self._wanted.idle and await self._caught_up():
                return

    async def keep_committing(self) -> NoReturn:
        while True:
            await asyncio.sleep(COMMIT_SECONDS)
            await self.commit()

    async def commit(self) -> None:
        """One that fails loses nothing: it is tried again, or else the results come again."""
        try:
            async with asyncio.timeout(MAX_COMMIT_SECONDS), self._committing:
                if (handled := self._handled.copy()) and handled != self._committed:
                    await self._consumer.commit(handled)
                    self._committed = handled
        except GroupAuthorizationFailedError:
            raise
        except (KafkaError, TimeoutError) as error:
            log.info("The consumer group %s could not commit: %r", self._wanted.consumer_group, error)

    async def _poll(self) -> dict[TopicPartition, list[ConsumerRecord]]:
        try:
            most = batch_size(self._wanted.topic)
            return dict(await self._consumer.getmany(timeout_ms=POLL_SECONDS * 1000, max_records=most))
        except NoOffsetForPartitionError as error:
            unplaced = [error.args[0]]
        except OffsetOutOfRangeError as error:
            unplaced = list(error.args[0])
            log.warning("Results in %s were deleted before this consumer group read them.", unplaced[0].topic)
        with suppress(KafkaError):  # The partition may be revoked meanwhile.
            await self._consumer.seek_to_beginning(*unplaced)
        return {}

    async def _caught_up(self) -> bool:
        """Silence alone proves nothing: the broker may be slow."""
        ends = await self._pipeline.offsets.ends(self._wanted.topic)
        with suppress(KafkaError, TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                positions = {
                    each.partition: await self._consumer.position(each) for each in self._consumer.assignment()
                }
            return self._busy_at < math.inf and reaches(positions, {number: ends[number] for number in positions})
        return False

    def _results(
        self, found: dict[TopicPartition, list[ConsumerRecord]], handled: dict[TopicPartition, int]
    ) -> Iterator[Result]:
        """Runs on the caller's thread, which resumes it only by asking for the next result."""
        for partition, records in found.items():
            for record in records:
                if handled is not self._handled:
                    return
                if self._wanted.crawl in (None, dict(record.headers).get("crawl")):
                    yield from _readable(record)
                handled[partition] = record.offset + 1


def _readable(record: ConsumerRecord) -> list[Result]:
    """A stray record would otherwise stop its partition for good."""
    try:
        return [Result.parse(record.value or b"")]
    except CrawlpipeError as error:
        log.warning(
            "Offset %d of %s, partition %d, is passed over. %s", record.offset, record.topic, record.partition, error
        )
        return []
