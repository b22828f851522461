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

from crawlpipe.api.arguments import parse_argument
from crawlpipe.api.event_loop import as_crawlpipe_error, run_event_loop
from crawlpipe.api.iteration import BackgroundRun, Results
from crawlpipe.api.results import Result
from crawlpipe.inputs.flag_values import parse_group
from crawlpipe.kafka.admin.offsets import has_reached
from crawlpipe.kafka.consume.topic_reader import max_poll_records
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.model.seeds import check_crawl_name
from crawlpipe.runtime.services import Services, open_services
from crawlpipe.runtime.target import ClusterTarget
from crawlpipe.topology import STAGES

COMMIT_SECONDS = 0.5
MAX_COMMIT_SECONDS = 3.0  # A commit hangs while the broker is down.
POLL_SECONDS = 0.2

_MEMBERSHIP = {"heartbeat_interval_ms": 1000, "max_poll_interval_ms": 3_600_000, "fetch_max_bytes": 8 * 2**20}

log = logging.getLogger(__name__)


class _Subscription(NamedTuple):
    topic: str
    consumer_group: str
    crawl: bytes | None
    idle: float


def prepare_follow(
    target: ClusterTarget, group: str, consumer_group: str, name: str | None, idle: float | None
) -> Results:
    topic = parse_argument("group", parse_group, group).topic
    agent_groups = [target.cluster("").group(stage.name) for stage in STAGES]
    if not parse_argument("consumer_group", str, consumer_group) or consumer_group in agent_groups:
        raise UsageError(f"consumer_group: {consumer_group!r} is empty or an agent's, so choose another name.")
    if idle is not None and not (isinstance(idle, int | float) and idle >= 0):
        raise UsageError(f"idle: expected a number of seconds, not {idle!r}.")
    crawl = None if name is None else parse_argument("name", check_crawl_name, name).encode()
    wanted = _Subscription(topic, consumer_group, crawl, math.inf if idle is None else idle)
    return Results(partial(_run_follow, target, wanted))


def _run_follow(target: ClusterTarget, wanted: _Subscription, background: BackgroundRun) -> None:
    with as_crawlpipe_error(), open_services(target, "tail") as services:
        services.share_broker()
        run_event_loop(background, _follow(services, wanted, background))


async def _follow(services: Services, wanted: _Subscription, background: BackgroundRun) -> None:
    async with (
        services.pipeline() as (pipeline, tasks),
        services.cluster.consumer(group_id=wanted.consumer_group, **_MEMBERSHIP) as consumer,
    ):
        member = _GroupMember(pipeline, consumer, wanted)
        consumer.subscribe([services.cluster.topic(wanted.topic)], listener=member)
        tasks.spawn(member.commit_periodically())
        try:
            await tasks.watch(member.consume(background))
        finally:
            await member.commit()


class _GroupMember(ConsumerRebalanceListener):  # type: ignore[misc]
    """A consumer that commits only what the caller has handled.

    Each assignment has its own `_handled`, so a result that is finished after its partition was lost is not committed.
    """

    def __init__(self, pipeline: Pipeline, consumer: AIOKafkaConsumer, wanted: _Subscription) -> None:
        self._pipeline, self._consumer, self._wanted = pipeline, consumer, wanted
        self._handled: dict[TopicPartition, int] = {}  # Written on the caller's thread.
        self._committed: dict[TopicPartition, int] = {}
        self._committing = asyncio.Lock()
        self._active_at = math.inf  # There is no idling without an assignment.

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._active_at = time.monotonic()

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        await self.commit()
        self._handled, self._committed, self._active_at = {}, {}, math.inf

    async def consume(self, background: BackgroundRun) -> None:
        while True:
            if batches := await self._poll():
                await background.deliver(self._results(batches, self._handled))
                self._active_at = max(self._active_at, time.monotonic())
            elif time.monotonic() - self._active_at >= self._wanted.idle and await self._caught_up():
                return

    async def commit_periodically(self) -> NoReturn:
        while True:
            await asyncio.sleep(COMMIT_SECONDS)
            await self.commit()

    async def commit(self) -> None:
        """Commits the handled offsets. A failure loses nothing: it is retried, or the results come again."""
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
            limit = max_poll_records(self._wanted.topic)
            return dict(await self._consumer.getmany(timeout_ms=POLL_SECONDS * 1000, max_records=limit))
        except NoOffsetForPartitionError as error:
            unpositioned = [error.args[0]]
        except OffsetOutOfRangeError as error:
            unpositioned = list(error.args[0])
            log.warning("Results in %s were deleted before this consumer group read them.", unpositioned[0].topic)
        with suppress(KafkaError):  # The partition may be revoked meanwhile.
            await self._consumer.seek_to_beginning(*unpositioned)
        return {}

    async def _caught_up(self) -> bool:
        """Whether each assigned partition is read to its end. An empty poll is no proof: the broker may be slow."""
        ends = await self._pipeline.offsets.ends(self._wanted.topic)
        with suppress(KafkaError, TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                assigned = self._consumer.assignment()
                positions = {each.partition: await self._consumer.position(each) for each in assigned}
            return self._active_at < math.inf and has_reached(positions, {number: ends[number] for number in positions})
        return False

    def _results(
        self, batches: dict[TopicPartition, list[ConsumerRecord]], handled: dict[TopicPartition, int]
    ) -> Iterator[Result]:
        """Yields results on the caller's thread, and marks each as handled when the caller asks for the next."""
        for partition, records in batches.items():
            for record in records:
                if handled is not self._handled:
                    return
                if self._wanted.crawl in (None, dict(record.headers).get("crawl")):
                    yield from _parse_or_skip(record)
                handled[partition] = record.offset + 1


def _parse_or_skip(record: ConsumerRecord) -> list[Result]:
    """Returns the record's result, or none for a stray record, which would otherwise stop its partition for good."""
    try:
        return [Result.parse(record.value or b"")]
    except CrawlpipeError as error:
        place = f"Offset {record.offset} of {record.topic}, partition {record.partition}"
        log.warning("%s, is skipped. %s", place, error)
        return []
