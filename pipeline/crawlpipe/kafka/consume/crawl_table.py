"""Each crawl's settings and state, from the `crawls` topic.

Writes are optimistic. A record's header has the revision that its writer had read, and every reader ignores the record
if the crawl had changed since. Its writer then writes again, so the last record, which compaction keeps, always counts.
"""

import time
from heapq import merge
from itertools import takewhile

import msgspec
from msgspec.structs import replace

from crawlpipe.kafka.admin.offsets import Offsets
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.compacted_table import CompactedTable
from crawlpipe.model.crawls import Crawl, ForgottenSeeds, SeedsTopic, crawl_named
from crawlpipe.model.features import FEATURES
from crawlpipe.model.messages import Message, Record

DELETED_SECONDS = 600.0  # How long `changed_since` reports a deletion. Those who follow the table ask within a second.

_BASED_ON_HEADER = "based-on"
_FIRST_SEEDS_KEY = " seeds"  # No crawl can have this name.


class CrawlTable(CompactedTable):
    topic = "crawls"

    def __init__(self, cluster: Cluster, offsets: Offsets) -> None:
        super().__init__(cluster, offsets)
        self.crawls: dict[str, Crawl] = {}  # In the order of their revisions.
        self.asking_for: dict[str, set[str]] = {feature: set() for feature in FEATURES}  # The crawls' names.
        self.ignored: set[int] = set()  # The offsets of records that were based on an outdated revision.
        self.to_rewrite: set[str] = set()  # The crawls whose last record is one of those.
        self.first_seeds_id: str | None = None  # The id of the `seeds` topic that the pipeline began with.
        self._deleted: dict[str, tuple[int, float]] = {}  # The revision, and when it was read. Oldest first.

    @property
    def revision(self) -> int:
        return self._positions.get(0, 0)

    def named(self, name: str) -> Crawl:
        return crawl_named(self.crawls, name)

    async def get(self, name: str, revision: int = 0) -> Crawl:
        if revision > self.revision:
            await self.refresh()
        return self.named(name)

    def changed_since(self, revision: int) -> list[Crawl]:
        """Returns the crawls that changed after that revision, oldest change first. A deleted one is a default one."""
        deleted = (Crawl(name, revision=at) for name, (at, _) in reversed(self._deleted.items()))
        newest_first = merge(reversed(self.crawls.values()), deleted, key=lambda crawl: -crawl.revision)
        return list(takewhile(lambda crawl: crawl.revision > revision, newest_first))[::-1]

    async def seeds_id(self) -> str:
        return await self._offsets.topic_id("seeds")

    async def seeds_topic(self) -> SeedsTopic:
        """Identifies the `seeds` topic as it is now. Until the first one's id is stored, there has been no other."""
        if self.first_seeds_id is None:
            return SeedsTopic()
        id = await self.seeds_id()
        return SeedsTopic(id, recreated=bool(id and self.first_seeds_id) and id != self.first_seeds_id)

    def _apply(self, key: str, record: Record) -> None:
        crawl = msgspec.json.decode(record.value, type=Crawl) if record.value else None
        based_on = record.header(_BASED_ON_HEADER)
        if key == _FIRST_SEEDS_KEY:
            self.first_seeds_id = crawl.forgotten_seeds.topic_id if crawl and crawl.forgotten_seeds else None
        elif based_on and int(based_on) < max(self.named(key).revision, self._deleted.get(key, (0, 0))[0]):
            self.ignored.add(record.place.offset)
            self.to_rewrite.add(key)
        else:
            self._replace(key, crawl, record.place.offset + 1)

    def _replace(self, name: str, crawl: Crawl | None, revision: int) -> None:
        self.to_rewrite.discard(name)
        self.crawls.pop(name, None)
        self._deleted.pop(name, None)
        for feature, names in self.asking_for.items():
            (names.add if crawl and FEATURES[feature].is_asked_for(crawl.settings) else names.discard)(name)
        now = time.monotonic()
        for expired in list(takewhile(lambda each: self._deleted[each][1] < now - DELETED_SECONDS, self._deleted)):
            del self._deleted[expired]
        if crawl:
            self.crawls[name] = replace(crawl, revision=revision)
        else:
            self._deleted[name] = revision, now


def crawl_message(crawl: Crawl) -> Message:
    """Returns a record that applies whatever is stored."""
    return Message("crawls", crawl.name, msgspec.json.encode(replace(crawl, revision=0)), 0)


def conditional_message(name: str, crawl: Crawl | None, based_on: int) -> Message:
    """Returns a record, or for None a tombstone, that applies only if the crawl is unchanged since that revision."""
    return Message(
        "crawls", name, crawl_message(crawl).value if crawl else None, 0, [(_BASED_ON_HEADER, b"%d" % based_on)]
    )


def first_seeds_message(id: str) -> Message:
    """Returns the record of the first `seeds` topic's id. It is a forgotten crawl, which readers of format 1 skip."""
    return crawl_message(Crawl(_FIRST_SEEDS_KEY, state="forgotten", forgotten_seeds=ForgottenSeeds(id)))
