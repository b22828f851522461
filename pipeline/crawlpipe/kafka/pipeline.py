"""One process's connections to the pipeline."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from crawlpipe.kafka.admin.offsets import Offsets
from crawlpipe.kafka.admin.topic_layout import TopicLayout
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.tables import CrawlTable, ProgressTable
from crawlpipe.kafka.produce.producer import KafkaProducer
from crawlpipe.model.crawls import Crawl, crawl_name_of


@dataclass(frozen=True)
class Pipeline:
    """The clients and tables that a process shares. The tables are empty until they are refreshed or followed."""

    cluster: Cluster
    layout: TopicLayout
    producer: KafkaProducer
    offsets: Offsets
    crawls: CrawlTable
    progress: ProgressTable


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


async def refresh_tables(pipeline: Pipeline) -> None:
    await pipeline.crawls.refresh()
    await pipeline.progress.refresh()


def known_crawls(pipeline: Pipeline) -> list[Crawl]:
    """Returns the crawls that have stored settings, or that a seed has started. The tables must have been read."""
    names = dict.fromkeys([*pipeline.crawls.crawls, *map(crawl_name_of, pipeline.progress.counts)])
    crawls = map(pipeline.crawls.named, names)
    return [crawl for crawl in crawls if crawl.state != "forgotten" or crawl.id in pipeline.progress.counts]


def is_finished(pipeline: Pipeline, crawl: Crawl) -> bool:
    last, summary = pipeline.progress.last_events.get(crawl.id), pipeline.progress.summary(crawl.id)
    return last is not None and last.event == "finished" and last.admitted == summary.admitted and not summary.open


def active_crawls(pipeline: Pipeline) -> list[Crawl]:
    """Returns the crawls that are not paused, cancelled or finished. The tables must have been read."""
    running = [crawl for crawl in known_crawls(pipeline) if crawl.state in ("running", "forgotten")]
    return [crawl for crawl in running if not is_finished(pipeline, crawl)]
