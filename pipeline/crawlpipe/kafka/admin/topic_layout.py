"""The declared topics as they are on the broker: verifies them, after having the missing ones created."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from crawlpipe.kafka.admin.acl_checks import check_visible
from crawlpipe.kafka.admin.create_topics import create_missing
from crawlpipe.kafka.admin.topic_configs import (
    CONFIG_NAMES,
    MAX_REQUEST_BYTES,
    MIN_MESSAGE_BYTES,
    TopicConfig,
    parse_config,
)
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.errors import AclDenied
from crawlpipe.kafka.retry import MAX_ADMIN_SECONDS, with_retries
from crawlpipe.kafka.topic_catalog import DeclaredTopic, declared_topics, topics_of
from crawlpipe.model.errors import CrawlpipeError

MAX_CREATE_SECONDS = 30.0
OVERHEAD_BYTES = 32 * 1024  # Of a message: its key, its headers, and the frame of its batch.


class TopicsMissing(CrawlpipeError):
    """A declared topic does not exist, or is hidden from this user."""


class DescribedTopics(NamedTuple):
    counts: dict[str, int]  # Of partitions.
    configs: dict[str, TopicConfig]


@dataclass(frozen=True)
class TopicLayout:
    """The topics as they are on the broker. A process's clients share it, and so all know a feature's once added."""

    partitions: dict[str, int]
    message_bytes: int  # The limit on a whole message.
    tombstones: dict[str, float]  # By topic, the seconds for which compaction keeps a tombstone.
    writable: set[str] = field(default_factory=set)  # The features on whose topics this user's ACLs have passed.

    @property
    def tombstone_seconds(self) -> float:
        """How long compaction keeps the tombstone of an order or a host."""
        return min(self.tombstones["frontier"], self.tombstones["hosts"])

    @property
    def limit(self) -> int:
        """The most bytes that a value may have. It leaves room for zstd, which can grow what it cannot shrink."""
        return int(self.message_bytes * 0.995) - OVERHEAD_BYTES

    def add(self, topics: DescribedTopics) -> None:
        self.tombstones.update({name: config.tombstone_seconds for name, config in topics.configs.items()})
        self.partitions.update(topics.counts)

    def has(self, feature: str | None) -> bool:
        return all(name in self.partitions for name in topics_of(feature))


async def apply_topics(cluster: Cluster) -> tuple[TopicLayout, list[str]]:
    """Creates and verifies the topics that every crawl needs. Returns the layout, and the names that it created."""
    async with cluster.admin() as admin:
        found, created = await create_and_describe(cluster, admin, None)
    return _layout(cluster, found), created


async def check_topics(cluster: Cluster) -> TopicLayout:
    async with cluster.admin() as admin:
        return _layout(cluster, await _describe_all(cluster, admin, None))


async def create_and_describe(
    cluster: Cluster, admin: AIOKafkaAdminClient, feature: str | None
) -> tuple[DescribedTopics, list[str]]:
    """Creates what is missing of `topics_of(feature)`, and verifies all. Also returns the names that it created."""
    counts = await partition_counts(cluster, admin, feature)
    if missing := [cluster.topic(name) for name in topics_of(feature) if name not in counts]:
        await create_missing(cluster, admin, counts, feature)
    deadline = asyncio.get_running_loop().time() + MAX_CREATE_SECONDS
    while True:
        try:
            return await _describe_all(cluster, admin, feature), missing
        except TopicsMissing:  # A broker learns of a new topic a moment after the controller.
            if asyncio.get_running_loop().time() > deadline:
                raise
            for topic in missing:
                await check_visible(admin, topic)
            await asyncio.sleep(0.02)


async def partition_counts(cluster: Cluster, admin: AIOKafkaAdminClient, feature: str | None) -> dict[str, int]:
    """Returns the counts of the topics that exist. It lists all, since naming one makes some brokers create it."""
    described = await with_retries(admin.describe_topics, MAX_ADMIN_SECONDS)
    found = {topic["topic"]: len(topic["partitions"]) for topic in described}
    return {name: count for name in topics_of(feature) if (count := found.get(cluster.topic(name)))}


async def describe(cluster: Cluster, admin: AIOKafkaAdminClient, counts: dict[str, int]) -> DescribedTopics:
    """Reads the configs of topics that exist and are of one feature, or of none. Raises if any does not fit."""
    configs, declared = await _configs(cluster, admin, counts) if counts else {}, declared_topics()
    first, aligned = next(((name, count) for name, count in counts.items() if declared[name].aligned), ("", 0))
    problems = [
        f"{cluster.topic(name)} {problem}"
        for name, count in counts.items()
        for problem in _problems(declared[name], count, configs[name], cluster.topic(first), aligned)
    ]
    if problems:
        raise CrawlpipeError(f"The topics do not fit: {'; '.join(problems)}.")
    return DescribedTopics(counts, configs)


async def _describe_all(cluster: Cluster, admin: AIOKafkaAdminClient, feature: str | None) -> DescribedTopics:
    counts = await partition_counts(cluster, admin, feature)
    if missing := [cluster.topic(name) for name in topics_of(feature) if name not in counts]:
        which = (
            f"{', '.join(missing)} cannot be found" if counts or feature else f"No topics start with {cluster.prefix}"
        )
        hidden = ", and `topics print` lists the ACLs that show it" if cluster.settings.sasl.mechanism else ""
        raise TopicsMissing(f"{which} on the broker: `crawlpipe topics apply` creates what is missing{hidden}.")
    return await describe(cluster, admin, counts)


def _layout(cluster: Cluster, topics: DescribedTopics) -> TopicLayout:
    limits = [config.message_bytes for config in topics.configs.values()]
    layout = TopicLayout({}, int(min(*limits, cluster.settings.max_message_bytes or MAX_REQUEST_BYTES)), {})
    layout.add(topics)
    return layout


async def _configs(cluster: Cluster, admin: AIOKafkaAdminClient, topics: Iterable[str]) -> dict[str, TopicConfig]:
    names = {cluster.topic(name): name for name in topics}
    wanted = dict.fromkeys(CONFIG_NAMES)
    resources = [ConfigResource(ConfigResourceType.TOPIC, name, wanted) for name in names]
    responses = await with_retries(lambda: admin.describe_configs(resources), MAX_ADMIN_SECONDS)
    configs = {}
    for code, _, _, topic, entries in (resource for response in responses for resource in response.resources):
        error = errors.for_code(code)
        if error is errors.TopicAuthorizationFailedError:
            raise AclDenied("DescribeConfigs", "topic", topic)
        if code:
            error_class = TopicsMissing if error is errors.UnknownTopicOrPartitionError else CrawlpipeError
            raise error_class(f"The config of {topic} cannot be read: {error.message}.")
        configs[names[topic]] = parse_config({entry[0]: entry[1] for entry in entries})
    return configs


def _problems(topic: DeclaredTopic, count: int, config: TopicConfig, first: str, aligned: int) -> Iterator[str]:
    if topic.aligned and count != aligned:
        yield f"has {count} partitions, and needs as many as {first}, which has {aligned}"
    if topic.single and count != 1:
        yield f"has {count} partitions, and needs exactly one"
    policy = topic.config["cleanup.policy"]
    if config.cleanup is None:
        yield f"reports no cleanup.policy, and needs {policy}"
    elif config.cleanup != policy and (config.cleanup, policy) != ("none", "delete"):
        yield f"has cleanup.policy={config.cleanup}, and needs {policy}"
    if config.message_bytes < MIN_MESSAGE_BYTES:
        yield f"has max.message.bytes={config.message_bytes}, and needs at least {MIN_MESSAGE_BYTES}"
