"""Features: parts of the pipeline whose topics, group and transactional ids are needed only once a crawl asks."""

from collections.abc import Callable
from typing import NamedTuple

from crawlpipe.model.rendering import RENDER
from crawlpipe.model.settings import CrawlSettings

TEXT_LIBRARIES = "text"  # Beside the names of features, among what a worker lacks.


class Feature(NamedTuple):
    """Its topics are marked with its name in `topics.yaml`. Its stage, and so its consumer group, has that name too."""

    name: str
    setting: str  # The one that asks for it.
    is_asked_for: Callable[[CrawlSettings], bool]
    transactions_on: str | None = None  # The topic for each of whose partitions its stage has a transactional id.


FEATURES = {
    feature.name: feature
    for feature in (
        Feature("documents", "output.documents", lambda settings: settings.output.documents, "document-updates"),
        Feature(RENDER, "render.mode", lambda settings: settings.render.enabled),
    )
}


def features_of(settings: CrawlSettings) -> list[str]:
    """Returns the names of the features that a crawl with these settings needs."""
    return [name for name, feature in FEATURES.items() if feature.is_asked_for(settings)]
