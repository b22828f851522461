"""The topics that `topics.yaml` declares."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace


class DeclaredTopic(Struct, frozen=True, forbid_unknown_fields=True):
    partitions: int
    local: int
    feature: str | None = None
    aligned: bool = False
    single: bool = False
    config: dict[str, str | int | float] = field(default_factory=dict)
    essential: tuple[str, ...] = ()


class _TopicsFile(Struct, frozen=True, forbid_unknown_fields=True):
    defaults: dict[str, str | int | float]
    topics: dict[str, DeclaredTopic]


@cache
def declared_topics() -> Mapping[str, DeclaredTopic]:
    package = Path(__file__).parent.parent
    shipped, in_checkout = package / "topics.yaml", package.parent.parent / "topics.yaml"
    file = msgspec.yaml.decode((shipped if shipped.exists() else in_checkout).read_bytes(), type=_TopicsFile)
    return {name: replace(topic, config=file.defaults | topic.config) for name, topic in file.topics.items()}


def topics_of(feature: str | None) -> list[str]:
    """Returns the names of a feature's topics, or for None of those that every crawl needs."""
    return [name for name, topic in declared_topics().items() if topic.feature == feature]
