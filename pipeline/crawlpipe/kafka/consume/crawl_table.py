"""Each crawl's settings and state, from the `crawls` topic."""

from itertools import takewhile

import msgspec
from msgspec.structs import replace

from crawlpipe.kafka.admin.offsets import Offsets
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.compacted_table import CompactedTable
from crawlpipe.model.crawls import Crawl, crawl_named
from crawlpipe.model.messages import Message, Record


class CrawlTable(CompactedTable):
    topic = "crawls"

    def __init__(self, cluster: Cluster, offsets: Offsets) -> None:
        super().__init__(cluster, offsets)
        self.crawls: dict[str, Crawl] = {}  # In the order of their revisions.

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
        """Returns the crawls that changed after that revision, oldest change first."""
        changed = takewhile(lambda crawl: crawl.revision > revision, reversed(self.crawls.values()))
        return list(changed)[::-1]

    def _apply(self, key: str, record: Record) -> None:
        crawl = msgspec.json.decode(record.value, type=Crawl) if record.value else Crawl(key)
        self.crawls.pop(key, None)
        self.crawls[key] = replace(crawl, revision=record.place.offset + 1)


def crawl_message(crawl: Crawl) -> Message:
    return Message("crawls", crawl.name, msgspec.json.encode(replace(crawl, revision=0)), 0)
