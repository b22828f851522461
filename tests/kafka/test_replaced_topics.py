"""Topics that are deleted and created again under a running worker."""

import asyncio
import subprocess
from contextlib import asynccontextmanager

import pytest
from aiokafka.admin import NewTopic
from aiokafka.errors import TopicAlreadyExistsError

from crawlpipe.kafka.admin.topic_layout import apply_topics
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.at_least_once import AtLeastOnceConsumer
from crawlpipe.kafka.pipeline import open_pipeline
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.messages import Message
from crawlpipe.model.worker_settings import KafkaSettings
from crawlpipe.topology import ADMIT
from tests.support.processes import eventually
from tests.support.web import page


async def until(condition):
    await asyncio.to_thread(eventually, condition, 30)


async def replace_topic(cluster, topic, partitions, meanwhile=None):
    async with cluster.admin() as admin:
        await admin.delete_topics([cluster.topic(topic)])
        if meanwhile:
            await until(meanwhile)
        new = NewTopic(cluster.topic(topic), partitions, 1)
        while (await admin.create_topics([new])).topic_errors[0][1] == TopicAlreadyExistsError.errno:
            await asyncio.sleep(0.05)


@asynccontextmanager
async def reading_seeds(broker, prefix, partitions):
    """Yields the cluster, the values that admit's consumer has been given, and its tasks."""
    cluster, values = Cluster(broker, prefix, KafkaSettings(partitions=partitions)), []
    await apply_topics(cluster)

    async def handle(polled):
        batch = consumer.begin(polled)
        values.extend(record.value for record in batch.records)
        batch.ack()

    async with TaskGroup() as tasks:
        consumer = AtLeastOnceConsumer(cluster, ADMIT, tasks)
        async with consumer.joined(handle):
            yield cluster, values, tasks


async def send_seeds(cluster, label, count):
    """Returns their values once admit's consumer has committed them all."""
    values = {b"%s %d" % (label, n) for n in range(count)}
    async with open_pipeline(cluster, (await apply_topics(cluster))[0]) as pipeline, asyncio.timeout(30):
        await pipeline.producer.publish([Message("seeds", "", value, 0) for value in values])
        await pipeline.offsets.wait_until_consumed(ADMIT)
    return values


@pytest.mark.parametrize(("count", "noticed"), [(2, False), (9, False), (5, True)], ids=["fewer", "more", "later"])
async def test_all_seeds_of_a_new_topic_are_read(broker, prefix, caplog, count, noticed):
    async with reading_seeds(broker, prefix, 2) as (cluster, read, tasks):
        old = await tasks.watch(send_seeds(cluster, b"old", 5))
        await replace_topic(cluster, "seeds", 2, noticed and (lambda: "seeds has been deleted" in caplog.text))
        new = await tasks.watch(send_seeds(cluster, b"new", count))
    assert set(read) == old | new
    assert f"The topic {prefix}seeds was deleted and created again" in caplog.text


async def test_a_new_topic_with_another_count_of_partitions_is_an_error(broker, prefix):
    async with reading_seeds(broker, prefix, 2) as (cluster, _, tasks):
        await tasks.watch(send_seeds(cluster, b"old", 1))
        await replace_topic(cluster, "seeds", 3)
        with pytest.raises(CrawlpipeError, match="with 3 partitions in place of 2: restart the workers"):
            await tasks.watch(asyncio.sleep(30))


def test_a_new_seed_at_an_old_offset_is_crawled(installation, web):
    site = web.site({"/old": page(), "/new": page()})
    with installation.started("worker"):
        installation.crawl("news", site.url("/old"))
        asyncio.run(replace_topic(Cluster(installation.broker, installation.prefix), "seeds", 2))
        installation.run("seed", site.url("/new"), "--name", "news")
        eventually(lambda: "/new" in site.paths, 30)


def test_a_new_orders_topic_stops_the_worker(installation, web):
    with installation.started("worker", stderr=subprocess.PIPE) as worker:
        installation.crawl("news", web.site({"/": page()}).url())
        asyncio.run(replace_topic(Cluster(installation.broker, installation.prefix), "orders", 2))
        assert worker.wait(30) == 1
        assert f"{installation.prefix}orders was deleted and created again" in worker.stderr.read()
