import asyncio
import math
from types import SimpleNamespace

import pytest
from aiokafka.admin import NewTopic
from aiokafka.errors import (
    InvalidConfigurationError,
    InvalidRequestError,
    PolicyViolationError,
    TopicAlreadyExistsError,
)

from crawlpipe.kafka.admin.create_topics import create_missing
from crawlpipe.kafka.admin.topic_configs import parse_config
from crawlpipe.kafka.admin.topic_layout import apply_topics, check_topics
from crawlpipe.kafka.aiokafka_patches import PatchedAdminClient
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.topic_catalog import topics_of
from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.model.worker_settings import KafkaSettings
from tests.support.commands import Installation
from tests.support.kafka import free_port

CONFLUENT = PolicyViolationError.errno, "'max.message.bytes' with value '16777216' exceeded max limit of 8388608."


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

    def __init__(self, refused=None, cap=2**31, refusal=CONFLUENT):
        self.refused, self.cap, self.refusal, self.created = refused, cap, refusal, {}

    async def describe_cluster(self):
        return {"brokers": [1, 2, 3, 4]}

    async def create_topics(self, topics, validate_only=False):
        results = [(each.name, *self._verdict(each)) for each in topics]
        if not validate_only:
            self.created |= {each.name: each for each, (_, code, _) in zip(topics, results, strict=True) if not code}
        return SimpleNamespace(topic_errors=results)

    def _verdict(self, topic):
        if topic.name in self.created:
            return TopicAlreadyExistsError.errno, None
        if int(topic.topic_configs.get("max.message.bytes", 0)) > self.cap:
            return self.refusal
        if self.refused in topic.topic_configs:
            return PolicyViolationError.errno, f"{self.refused} may not be set."
        return 0, None

    def sizes(self):
        assert len(self.created) == len(topics_of(None))
        return {each.topic_configs.get("max.message.bytes") for each in self.created.values()}


async def test_a_provider_that_refuses_tuning_gets_topics_without_it():
    provider = Provider("segment.ms")
    await create_missing(Cluster("kafka:9092"), provider, {})
    progress = provider.created["crawl.progress"]
    assert len(provider.created) == len(topics_of(None))
    assert (progress.replication_factor, progress.topic_configs["min.insync.replicas"]) == (3, "2")
    assert progress.topic_configs["cleanup.policy"] == "compact"
    assert "segment.bytes" in provider.created["crawl.frontier"].topic_configs


@pytest.mark.parametrize(
    ("cap", "refusal"),
    [
        (8 * 2**20, CONFLUENT),
        (2_097_164, (InvalidConfigurationError.errno, "max.message.bytes must be within the broker's upper limit")),
        (1_000_000, (InvalidRequestError.errno, None)),
    ],
)
async def test_a_cap_on_messages_is_found_however_its_refusal_is_worded(cap, refusal, caplog):
    provider = Provider(cap=cap, refusal=refusal)
    await create_missing(Cluster("kafka:9092"), provider, {})
    assert provider.sizes() == {str(cap)}
    assert "segment.ms" in provider.created["crawl.progress"].topic_configs
    assert f"settling for its cap, max.message.bytes={cap}." in caplog.text


async def test_a_provider_may_refuse_both_size_and_tuning():
    provider = Provider("segment.ms", cap=8 * 2**20)
    await create_missing(Cluster("kafka:9092"), provider, {})
    assert provider.sizes() == {"8388608"}
    assert "segment.bytes" in provider.created["crawl.frontier"].topic_configs


async def test_a_provider_that_lets_no_size_be_set_gives_its_default(caplog):
    provider = Provider("max.message.bytes")
    await create_missing(Cluster("kafka:9092"), provider, {})
    assert provider.sizes() == {None}
    assert "settling for its default max.message.bytes" in caplog.text


@pytest.mark.parametrize("lead", [1, 10, 27, 28])
async def test_workers_that_start_together_settle_for_the_same_cap(lead):
    class SlowProvider(Provider):
        async def create_topics(self, topics, validate_only=False):
            await asyncio.sleep(0)
            return await super().create_topics(topics, validate_only)

    provider = SlowProvider("segment.ms", cap=8 * 2**20)
    first = asyncio.create_task(create_missing(Cluster("kafka:9092"), provider, {}))
    for _ in range(lead):
        await asyncio.sleep(0)
    await asyncio.gather(first, create_missing(Cluster("kafka:9092"), provider, {}))
    assert provider.sizes() == {"8388608"}


async def test_a_refused_config_that_is_needed_is_named():
    with pytest.raises(CrawlpipeError, match=r"crawl\.seeds \(cleanup\.policy may not be set\): create it as"):
        await create_missing(Cluster("kafka:9092"), Provider("cleanup.policy"), {})


async def test_the_tombstone_time_of_documents_is_no_tuning():
    provider = Provider("segment.bytes")
    await create_missing(Cluster("kafka:9092"), provider, {}, "documents")
    assert provider.created["crawl.documents"].topic_configs["delete.retention.ms"] == str(30 * 86_400_000)
    with pytest.raises(CrawlpipeError, match=r"crawl\.documents \(delete\.retention\.ms may not be set\)"):
        await create_missing(Cluster("kafka:9092"), Provider("delete.retention.ms"), {}, "documents")


def test_apply_says_when_messages_are_smaller_than_declared(broker, prefix, tmp_path):
    (tmp_path / "crawl.yaml").write_text("kafka: {max_message_bytes: 2MB, partitions: 1}")
    printed = Installation(tmp_path, broker, prefix).run("topics", "apply", "--config", "crawl.yaml").stdout
    assert "A message holds 2,000,000 bytes, not 16,777,216: a larger body is truncated." in printed
    assert f"Created {prefix}document-state." in printed and "All 20 topics are as declared." in printed


def test_check_passes_without_a_features_topics_and_verifies_those_that_exist(installation, broker, prefix):
    async def create():
        async with Cluster(broker).admin() as admin:
            await admin.create_topics([NewTopic(f"{prefix}documents", 1, 1)])

    assert f"need more. {prefix}documents, {prefix}document-updates," in installation.run("topics", "check").stdout
    asyncio.run(create())
    assert (
        "documents has cleanup.policy=delete, and needs compact" in installation.run("topics", "check", code=1).stderr
    )


@pytest.mark.parametrize(
    ("value", "seconds", "size"),
    [
        ("-1", math.inf, math.inf),
        ("0", 0, 0),
        ("2000000", 2000, 2_000_000),
        (str(2**64 - 1), (2**64 - 1) / 1000, 2**64 - 1),
        (None, 86_400, 1_000_000),
        ("null", 86_400, 1_000_000),
    ],
)
def test_a_limit_may_be_endless_or_unreported(value, seconds, size):
    config = parse_config({"delete.retention.ms": value, "max.message.bytes": value})
    assert (config.tombstone_seconds, config.message_bytes) == (seconds, size)


@pytest.mark.parametrize("no_cleanup", ["none", ""])
async def test_topics_that_keep_all_for_ever_fit(broker, prefix, monkeypatch, no_cleanup):
    async def as_redpanda(admin, resources):  # Apache Kafka takes no negative value for these.
        responses = await describe(admin, resources)
        for *_, entries in (resource for response in responses for resource in response.resources):
            entries[:] = [(name, theirs.get(value, "-1")) for name, value, *_ in entries]
        return responses

    describe, theirs = PatchedAdminClient.describe_configs, {"delete": no_cleanup, "compact": "compact"}
    monkeypatch.setattr(PatchedAdminClient, "describe_configs", as_redpanda)
    layout, _ = await apply_topics(Cluster(broker, prefix, KafkaSettings(partitions=1)))
    assert (layout.tombstone_seconds, layout.message_bytes) == (math.inf, 100 * 2**20)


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
    optional = lines[lines.index(["Only", "for", "crawls", "with", "output.documents:"]) :]
    assert [line for line in lines if "acme.document" in "".join(line) and line not in optional] == []
    assert ["transactional-id", "acme.documents-", "prefixed", "Write"] in optional
    assert not list(tmp_path.iterdir())
