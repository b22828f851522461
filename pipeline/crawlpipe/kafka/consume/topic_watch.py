"""Notices that an agent's topic was deleted and created again, after which the agent's offsets mean nothing."""

import logging
from contextlib import suppress

from aiokafka.errors import KafkaError, UnknownTopicOrPartitionError

from crawlpipe.kafka.admin.topic_ids import TopicIdentity, topic_identity
from crawlpipe.kafka.aiokafka_patches import PatchedConsumer
from crawlpipe.model.errors import CrawlpipeError

log = logging.getLogger(__name__)


class TopicWatch:
    """Makes a member join its group again for a new topic. Kafka deletes a group's offsets with their topic."""

    def __init__(self, member: PatchedConsumer, topic: str, replaceable: bool) -> None:
        self._member, self._topic, self._replaceable = member, topic, replaceable
        self._known: TopicIdentity | None = None
        self._missing = False
        self.outdated = False  # Whether the member's offsets are an earlier topic's. Its next assignment clears it.

    async def check(self) -> bool:
        """Returns whether the member's offsets are known to be good. Raises for a new topic that it cannot read."""
        with suppress(KafkaError):
            if found := await self._look_up():
                known, self._known = self._known, found
                if known and known.id != found.id:
                    await self._start_again(known, found)
            return not self.outdated
        return False

    async def _look_up(self) -> TopicIdentity | None:
        try:
            found = await topic_identity(self._member.ask_coordinator, self._topic)
        except UnknownTopicOrPartitionError:
            if not self._missing:
                log.warning("The topic %s has been deleted: `crawlpipe topics apply` creates it.", self._topic)
            self._missing = True
            raise
        self._missing = False
        return found

    async def _start_again(self, old: TopicIdentity, new: TopicIdentity) -> None:
        self.outdated, replaced = True, f"The topic {self._topic} was deleted and created again"
        if not self._replaceable:
            raise CrawlpipeError(f"{replaced}, so the checkpoints no longer match it.")
        if new.partitions != old.partitions:
            counts = f"with {new.partitions} partitions in place of {old.partitions}"
            raise CrawlpipeError(f"{replaced}, {counts}: restart the workers.")
        log.warning("%s. It is read from its start.", replaced)
        await self._member.rejoin()
