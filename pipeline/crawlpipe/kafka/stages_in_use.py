"""Which stages a command must look at: those of every crawl, and those of the features that are in use."""

from collections.abc import Iterable
from contextlib import suppress

from crawlpipe.kafka.admin.feature_topics import FeatureUnavailable
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.stages import Stage


async def stages_in_use(pipeline: Pipeline, stages: Iterable[Stage]) -> list[Stage]:
    """Leaves out a feature's stage unless the feature is in use and has its topics. The tables must have been read."""
    return [stage for stage in stages if not stage.feature or await _is_ready(pipeline, stage.feature)]


async def _is_ready(pipeline: Pipeline, feature: str) -> bool:
    with suppress(FeatureUnavailable):  # The status of each crawl that asks for it has the cause.
        return pipeline.uses(feature) and await pipeline.has_topics(feature)
    return False
