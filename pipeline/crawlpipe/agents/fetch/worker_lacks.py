"""What a worker lacks for a crawl's settings, apart from processors: a feature's topics or ACLs, or libraries."""

import asyncio
import logging

from crawlpipe.kafka.admin.feature_topics import RETRY_SECONDS, FeatureUnavailable
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.features import FEATURES, TEXT_LIBRARIES, features_of
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.parsing.text.extract import missing_libraries

log = logging.getLogger(__name__)


class WorkerLacks:
    def __init__(self, pipeline: Pipeline, tasks: TaskGroup) -> None:
        self._pipeline, self._tasks = pipeline, tasks
        self._checked: set[str] = set()
        self._refusals: dict[str, str] = {}  # By feature.
        self._checking = asyncio.Lock()
        self.classifies = False  # Only a worker that also runs `classify` needs the text libraries.
        self.version = 0  # Counts the changes to the answers of `of`.

    def of(self, settings: CrawlSettings) -> dict[str, str]:
        """Returns the cause for each feature that is refused, and under TEXT_LIBRARIES the names of any missing."""
        lacks = {feature: self._refusals[feature] for feature in features_of(settings) if feature in self._refusals}
        if self.classifies and settings.output.text_form != "none" and (missing := missing_libraries()):
            lacks[TEXT_LIBRARIES] = ", ".join(missing)
        return lacks

    async def check_new_features(self) -> None:
        """Requires each feature that a crawl is the first to ask for. One that is refused is tried again and again."""
        while new := [name for name in FEATURES if name not in self._checked and self._is_asked_for(name)]:
            async with self._checking:
                if new[0] not in self._checked and not await self._require(new[0]):
                    self._tasks.spawn(self._retry(new[0]))
                self._checked.add(new[0])

    def _is_asked_for(self, feature: str) -> bool:
        return bool(self._pipeline.crawls.asking_for[feature])

    async def _retry(self, feature: str) -> None:
        while feature in self._refusals:
            await asyncio.sleep(RETRY_SECONDS)
            if self._is_asked_for(feature):
                await self._require(feature)

    async def _require(self, feature: str) -> bool:
        before = self._refusals.get(feature)
        try:
            await self._pipeline.require(feature)
            self._refusals.pop(feature, None)
        except FeatureUnavailable as error:
            self._refusals[feature] = error.cause
            if error.cause != before:
                log.warning("%s Crawls with that setting wait, and others go on.", error)
        self.version += self._refusals.get(feature) != before
        return feature not in self._refusals
