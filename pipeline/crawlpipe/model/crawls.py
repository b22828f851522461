"""A crawl: a named job, as the `crawls` topic stores it."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec import Struct, field

from crawlpipe.model.settings import CrawlSettings

SHARED_SUFFIX = " robots"  # In a crawl id, in place of the incarnation: for orders that serve every crawl.

CrawlState = Literal["running", "paused", "cancelled", "forgotten"]
_DEFAULTS = CrawlSettings()


class SeedsTopic(NamedTuple):
    """Identifies the `seeds` topic. Its offsets begin again if it is deleted and created again."""

    id: str = ""  # Kafka's own. Empty if the brokers give topics none.
    recreated: bool = False  # Whether the pipeline began with another.


class ForgottenSeeds(Struct, frozen=True, omit_defaults=True):
    """The part of `seeds` that was written before a crawl was forgotten."""

    topic_id: str = ""
    ends: tuple[int, ...] = ()  # By partition.
    # No record in that part has a later timestamp, so one that does took an offset which the broker had lost.
    latest: float | None = None

    def covers(self, topic: SeedsTopic, place: tuple[int, int], time: float) -> bool:
        partition, offset = place
        in_range = topic.id == self.topic_id and partition < len(self.ends) and offset < self.ends[partition]
        return in_range and (self.latest is None or time <= self.latest)


class Pass(Struct, frozen=True, omit_defaults=True):
    """One visit to each of a crawl's pages. The crawl itself is pass 0, and each refresh adds one."""

    number: int = 0
    began: float = 0.0
    last_whole: int = 0  # The latest earlier pass in which no page ended in a 304, so that every link was seen.
    allow_removals: bool = False
    documents_from: tuple[int, ...] = ()  # The offsets of `documents` at which its changes begin.
    unreported: bool = False  # A `refresh` has yet to give them to its user, so the next pass's begin there too.


class Crawl(Struct, frozen=True, omit_defaults=True):
    name: str
    incarnation: int = 0  # Forgetting a crawl raises it, so that no earlier id or seen URL counts.
    state: CrawlState = "running"  # A forgotten crawl that gets a seed runs as a new one does.
    settings: CrawlSettings = field(default_factory=CrawlSettings)
    revision: int = 0  # One past this record's offset. The reader fills it in.
    replay_of: tuple[str, str] | None = None  # The crawl id and the topic that `replay` made it from.
    forgotten_seeds: ForgottenSeeds | None = None  # Those of earlier incarnations. Format 1 does not record them.
    paused_for_disk: bool = False  # Whether the disk guard paused it, and so may resume it.
    latest_pass: Pass = Pass()

    @property
    def is_fetched_replay(self) -> bool:
        """Whether its results were made from another crawl's responses."""
        return self.replay_of is not None and self.replay_of[1] == "fetched"

    @property
    def id(self) -> str:
        return crawl_id_of(self.name, self.incarnation)


def crawl_id_of(name: str, incarnation: int) -> str:
    """Returns the id of one incarnation of a crawl. Each host has a queue for each id."""
    return f"{name} {incarnation}"


def crawl_name_of(crawl_id: str) -> str:
    return crawl_id.partition(" ")[0]


def is_shared(crawl_id: str) -> bool:
    return crawl_id.endswith(SHARED_SUFFIX)


def is_forgotten(crawls: Mapping[str, Crawl], crawl_id: str) -> bool:
    name, _, incarnation = crawl_id.partition(" ")
    return not is_shared(crawl_id) and int(incarnation) < crawl_named(crawls, name).incarnation


def crawl_named(crawls: Mapping[str, Crawl], name: str) -> Crawl:
    """Returns the crawl. An unknown name gets the default settings, which are never written to the topic."""
    return crawls.get(name) or Crawl(name, settings=_DEFAULTS)
