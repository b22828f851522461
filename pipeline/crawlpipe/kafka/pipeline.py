"""One process's connections to the pipeline."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from crawlpipe.kafka.admin.feature_topics import find_feature, provide_feature
from crawlpipe.kafka.admin.offsets import ByPartition, Offsets
from crawlpipe.kafka.admin.topic_layout import TopicLayout
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.crawl_table import CrawlTable
from crawlpipe.kafka.consume.progress_table import ProgressTable
from crawlpipe.kafka.consume.topic_reader import read_range
from crawlpipe.kafka.produce.producer import KafkaProducer
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.crawls import Crawl, crawl_name_of
from crawlpipe.model.features import features_of
from crawlpipe.model.messages import Record
from crawlpipe.model.progress import DocumentCounts
from crawlpipe.model.settings import CrawlSettings


@dataclass(frozen=True)
class Pipeline:
    """The clients and tables that a process shares. The tables are empty until they are refreshed or followed."""

    cluster: Cluster
    layout: TopicLayout
    producer: KafkaProducer
    offsets: Offsets
    crawls: CrawlTable
    progress: ProgressTable
    required: set[str] = field(default_factory=set)  # The features that `require` has passed.

    async def require(self, feature: str) -> None:
        """Makes a feature's topics usable, and creates any that is missing. Raises FeatureUnavailable."""
        if feature not in self.required:
            await provide_feature(self.cluster, self.layout, feature)
            self.required.add(feature)

    async def require_for(self, settings: CrawlSettings) -> None:
        """Requires every feature that these settings ask for."""
        for feature in features_of(settings):
            await self.require(feature)

    async def has_topics(self, feature: str) -> bool:
        """Whether all of a feature's topics exist, and so can be read from now on. It creates none."""
        if not self.layout.has(feature):
            await find_feature(self.cluster, self.layout, feature)
        return self.layout.has(feature)

    def uses(self, feature: str) -> bool:
        """Whether some crawl asks for the feature, or its stage still holds the state of one that did."""
        return bool(self.crawls.asking_for[feature] or (feature == "documents" and self.progress.documents))

    async def read_from(self, topic: str, starts: ByPartition) -> AsyncIterator[Record]:
        """Yields the records from these offsets, or from the first that is retained, to the end."""
        retained = {n: max(first, starts.get(n, 0)) for n, first in (await self.offsets.starts(topic)).items()}
        async for records in read_range(self.cluster, topic, retained, await self.offsets.ends(topic)):
            for record in records:
                yield record

    async def refresh_tables(self) -> None:
        await self.crawls.refresh()
        await self.progress.refresh()

    async def follow_tables(self, tasks: TaskGroup) -> None:
        """Reads the tables, and keeps them up to date from then on."""
        await self.crawls.start_following(tasks)
        await self.progress.start_following(tasks)

    def known_crawls(self) -> list[Crawl]:
        """Returns the crawls that have stored settings, or that a seed has started."""
        names = dict.fromkeys([*self.crawls.crawls, *map(crawl_name_of, self.progress.counts)])
        return list(filter(self.exists, map(self.crawls.named, names)))

    def exists(self, crawl: Crawl) -> bool:
        """Whether this incarnation has stored settings, or a seed has started it."""
        return (crawl.name in self.crawls.crawls and crawl.state != "forgotten") or crawl.id in self.progress.counts

    def active_crawls(self) -> list[Crawl]:
        """Returns the crawls that are not paused, cancelled or finished."""
        running = [crawl for crawl in self.known_crawls() if crawl.state in ("running", "forgotten")]
        return [crawl for crawl in running if not self.is_finished(crawl)]

    def is_finished(self, crawl: Crawl) -> bool:
        last, summary = self.progress.last_events.get(crawl.id), self.progress.summary(crawl.id)
        if last is None or last.event != "finished" or last.admitted != summary.admitted or summary.open:
            return False
        return last.pass_number >= crawl.latest_pass.number and not self.may_reopen(crawl)

    def may_reopen(self, crawl: Crawl) -> bool:
        """Whether some partition has yet to begin the crawl's pass, or to apply settings that may lift a limit."""
        summary = self.progress.summary(crawl.id)
        if summary.counts and summary.pass_number < crawl.latest_pass.number:
            return True
        return summary.is_cut and crawl.state == "running" and not self.has_applied(crawl.revision)

    def document_figures(self, crawl: Crawl) -> dict[str, int] | None:
        """Returns what the crawl's latest pass has done to its documents so far, or None if it keeps none."""
        if not crawl.settings.output.documents:
            return None
        counts = self.progress.documents.get(crawl.name) or DocumentCounts(crawl.name)
        is_latest = (counts.incarnation, counts.pass_number) >= (crawl.incarnation, crawl.latest_pass.number)
        return (counts if is_latest else DocumentCounts(crawl.name, total=counts.total)).figures

    def has_applied(self, revision: int) -> bool:
        """Whether every partition that holds orders has applied `crawls` up to that revision."""
        return all(position.revision >= revision for position in self.progress.positions.values())


@asynccontextmanager
async def open_pipeline(cluster: Cluster, layout: TopicLayout) -> AsyncIterator[Pipeline]:
    async with (
        cluster.producer() as client,
        cluster.admin() as admin,
        cluster.consumer() as read_committed,
        cluster.consumer(isolation_level="read_uncommitted") as read_uncommitted,
    ):
        producer = KafkaProducer(cluster, layout, client)
        offsets = Offsets(cluster, layout, admin, read_committed, read_uncommitted)
        crawls, progress = CrawlTable(cluster, offsets), ProgressTable(cluster, offsets)
        yield Pipeline(cluster, layout, producer, offsets, crawls, progress)
