"""Follows one crawl's status for a command that waits for it. The pipeline's tables must be followed."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

from aiokafka.errors import KafkaError

from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.display_text import whole_seconds
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.features import features_of
from crawlpipe.monitoring.agent_status import NOT_ASKED, snapshot_groups
from crawlpipe.monitoring.crawl_status import CrawlStatus, crawl_status

ASK_SECONDS = 2.0
START_SECONDS = 6.0  # Until then, a new worker may still be joining.
MAX_ANSWER_SECONDS = 5.0


class StatusWatch:
    def __init__(self, pipeline: Pipeline, name: str) -> None:
        self._pipeline, self._name = pipeline, name
        self._agents = NOT_ASKED
        self._asked_at: float | None = None  # On the monotonic clock, while Kafka owes an answer.

    def status(self) -> CrawlStatus:
        status = crawl_status(self._pipeline, self._pipeline.crawls.named(self._name), time.time(), self._agents)
        if self._asked_at and (silence := time.monotonic() - self._asked_at) > MAX_ANSWER_SECONDS:
            why = f"Kafka, which has not answered for {whole_seconds(silence)}"
            return replace(status, waiting_for=why, seconds_left=None)
        return status

    async def follow_agents(self) -> NoReturn:
        """Asks Kafka about the agents, but only while one of them may be to blame."""
        await asyncio.sleep(START_SECONDS)
        while True:
            await asyncio.sleep(ASK_SECONDS)
            if not self._suspects_pipeline():
                self._agents = NOT_ASKED
                continue
            self._asked_at = self._asked_at or time.monotonic()
            with suppress(CrawlpipeError, KafkaError):  # The work itself waits for the brokers, or reports them.
                self._agents = (await snapshot_groups(self._pipeline)).agents
                self._asked_at = None

    def _suspects_pipeline(self) -> bool:
        """A crawl that waits for anything, or has a stalled host, has no time left."""
        has_features = bool(features_of(self._pipeline.crawls.named(self._name).settings))
        return has_features or self.status().seconds_left is None
