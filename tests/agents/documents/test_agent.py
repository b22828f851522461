"""The documents agent in a worker, on real Kafka."""

import asyncio
import shutil
from contextlib import asynccontextmanager

from crawlpipe.kafka.admin.topic_layout import apply_topics
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.topic_reader import read_range
from crawlpipe.kafka.pipeline import open_pipeline
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.document_updates import EndOfPass, PageText, PageUpdate, update_message
from crawlpipe.model.orders import Lineage
from crawlpipe.model.worker_settings import KafkaSettings, WorkerSettings
from crawlpipe.runtime.control.update_crawl import store_settings
from crawlpipe.runtime.worker import running_agents
from crawlpipe.topology import DOCUMENTS

URL = "https://a.example/"
PAGE = PageUpdate("docs", URL, URL, "a.example", (0, 0), 1.0, "read", Lineage(URL), text=PageText("Hello.", "sha256:1"))


@asynccontextmanager
async def answered(broker, prefix, folder, *updates, meanwhile=lambda: None):
    """Yields the pipeline once a worker has answered the last of the updates."""
    cluster = Cluster(broker, prefix, KafkaSettings(partitions=1))
    async with open_pipeline(cluster, (await apply_topics(cluster))[0]) as pipeline, TaskGroup() as tasks:
        async with running_agents(pipeline, WorkerSettings(), [DOCUMENTS], folder, tasks):
            meanwhile()
            await store_settings(pipeline, ["docs"], {"output": {"documents": True}})
            await pipeline.producer.publish([update_message(each) for each in updates])
            counts = pipeline.progress.documents
            waiting = pipeline.progress.wait_until(lambda: counts and counts["docs"].answered == updates[-1].id)
            await tasks.watch(asyncio.wait_for(waiting, 60))
        yield pipeline


async def test_orders_are_in_no_transaction_so_the_frontier_can_reach_that_topics_end(broker, prefix, tmp_path):
    async with answered(broker, prefix, tmp_path, PAGE, EndOfPass("docs", "end", (1, 0), 1)) as pipeline:
        ends = await pipeline.offsets.high_watermarks("orders")
        (order,) = [each async for records in read_range(pipeline.cluster, "orders", {0: 0}, ends) for each in records]
    assert URL.encode() in order.value and ends == {0: order.place.offset + 1}


async def test_a_worker_whose_folder_was_deleted_makes_a_new_store(broker, prefix, tmp_path):
    updates = PAGE, EndOfPass("docs", "end", (0, 0), 1)
    async with answered(broker, prefix, tmp_path, *updates, meanwhile=lambda: shutil.rmtree(tmp_path)) as pipeline:
        assert pipeline.progress.documents["docs"].added == 1
