from types import SimpleNamespace

import pytest
from aiokafka.admin import NewTopic
from aiokafka.errors import PolicyViolationError

from crawlpipe.kafka.admin.create_topics import create_missing
from crawlpipe.kafka.admin.topic_layout import apply_topics, check_topics
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.topic_catalog import declared_topics
from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.model.worker_settings import KafkaSettings
from tests.support.commands import Installation
from tests.support.kafka import free_port


async def test_topics_that_do_not_fit_are_each_named(broker, prefix):
    cluster = Cluster(broker, prefix, KafkaSettings(partitions=2))
    theirs = [
        NewTopic(f"{prefix}orders", 2, 1, topic_configs={"max.message.bytes": "50000"}),
        NewTopic(f"{prefix}hosts", 3, 1, topic_configs={"cleanup.policy": "compact"}),
        NewTopic(f"{prefix}frontier", 2, 1, topic_configs={"cleanup.policy": "compact,delete"}),
        NewTopic(f"{prefix}crawls", 2, 1, topic_configs={"cleanup.policy": "compact"}),
    ]
    async with cluster.admin() as admin:
        await admin.create_topics(theirs)
    with pytest.raises(CrawlpipeError) as raised:
        await apply_topics(cluster)
    assert f"{prefix}orders has max.message.bytes=50000" in str(raised.value)
    assert f"{prefix}hosts has 3 partitions, and needs as many as {prefix}orders" in str(raised.value)
    assert f"{prefix}frontier has cleanup.policy=compact,delete, and needs compact" in str(raised.value)
    assert f"{prefix}crawls has 2 partitions, and needs exactly one" in str(raised.value)


async def test_more_replicas_than_brokers_names_the_setting(broker, prefix):
    with pytest.raises(CrawlpipeError, match=r"refuses to create the topic .*: change kafka\.replication"):
        await apply_topics(Cluster(broker, prefix, KafkaSettings(replication=3)))


async def test_an_address_with_no_broker_is_named():
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(CrawlpipeError, match=f"No Kafka broker answers at {address}"):
        await check_topics(Cluster(address))


class Provider:
    """An admin client behind a policy. A real broker takes its policy as a Java class."""

    def __init__(self, refused):
        self.refused, self.created = refused, {}

    async def describe_cluster(self):
        return {"brokers": [1, 2, 3, 4]}

    async def create_topics(self, topics):
        refusal = PolicyViolationError.errno, f"{self.refused} may not be set."
        self.created |= {each.name: each for each in topics if self.refused not in each.topic_configs}
        return SimpleNamespace(
            topic_errors=[(each.name, *((0, None) if each.name in self.created else refusal)) for each in topics]
        )


async def test_a_provider_that_refuses_tuning_gets_topics_without_it():
    provider = Provider("segment.ms")
    await create_missing(Cluster("kafka:9092"), provider, {})
    progress = provider.created["crawl.progress"]
    assert len(provider.created) == len(declared_topics())
    assert (progress.replication_factor, progress.topic_configs["min.insync.replicas"]) == (3, "2")
    assert progress.topic_configs["cleanup.policy"] == "compact"
    assert "segment.bytes" in provider.created["crawl.frontier"].topic_configs


async def test_a_refused_message_limit_names_the_setting():
    with pytest.raises(CrawlpipeError, match=r"crawl\.seeds \(max\.message\.bytes .*lower kafka\.max_message_bytes"):
        await create_missing(Cluster("kafka:9092"), Provider("max.message.bytes"), {})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (KafkaSettings(topics={"pages": "x"}), "kafka.topics.pages is no topic"),
        (KafkaSettings(topics={"": "x"}), "is no topic"),
        (KafkaSettings(topics={"seeds": "crawl.orders"}), "gives the name crawl.orders to two topics"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        Cluster("kafka:9092", settings=settings)


def test_print_needs_no_broker_and_leaves_nothing_behind(tmp_path):
    lines = [line.split() for line in Installation(tmp_path, prefix="acme.").run("topics", "print").stdout.splitlines()]
    assert ["acme.orders", "12*"] in [line[:2] for line in lines]
    assert ["acme.checkpoint-11"] in lines
    assert ["group", "acme.fetch", "literal", "Read"] in lines
    assert not list(tmp_path.iterdir())
