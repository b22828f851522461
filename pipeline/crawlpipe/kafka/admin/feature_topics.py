"""Adds a feature's topics to the layout, once they are needed."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from crawlpipe.kafka.admin.acl_checks import check_group, check_topic, check_transactional_id
from crawlpipe.kafka.admin.topic_layout import (
    DescribedTopics,
    TopicLayout,
    create_and_describe,
    describe,
    partition_counts,
)
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.errors import BrokerUnreachable
from crawlpipe.kafka.topic_catalog import declared_topics, topics_of
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.features import FEATURES

RETRY_SECONDS = 5.0  # How often a worker asks again for a feature that the cluster has refused.

log = logging.getLogger(__name__)


class FeatureUnavailable(CrawlpipeError):
    """The cluster lacks a topic or an ACL that a feature needs. Crawls that do not ask for it are unaffected."""

    def __init__(self, feature: str, cause: object) -> None:
        super().__init__(f"{FEATURES[feature].setting} cannot be used on this cluster. {cause}")
        self.cause = str(cause)


async def provide_feature(cluster: Cluster, layout: TopicLayout, feature: str) -> None:
    """Does `provide_topics`, and also checks this user's ACLs on the feature's group and transactional ids."""
    await provide_topics(cluster, layout, feature)
    await _waiting_for_brokers(lambda: _check_stage_acls(cluster, layout, feature))


async def provide_topics(cluster: Cluster, layout: TopicLayout, feature: str) -> None:
    """Does `create_feature`, and checks this user's ACLs on the topics."""
    await _waiting_for_brokers(lambda: create_feature(cluster, layout, feature))
    await _waiting_for_brokers(lambda: _check_topic_acls(cluster, feature))
    layout.writable.add(feature)


async def create_feature(cluster: Cluster, layout: TopicLayout, feature: str) -> list[str]:
    """Creates the feature's missing topics, verifies all, and adds them to the layout. Returns the new ones' names."""
    with _naming(feature):
        _check_names(cluster, feature)
        async with cluster.admin() as admin:
            found, created = await create_and_describe(cluster, admin, feature)
        _check_size(cluster, layout, found)
    layout.add(found)
    return created


async def find_feature(cluster: Cluster, layout: TopicLayout, feature: str) -> list[str]:
    """Verifies those of the feature's topics that exist, and returns their names. If all do, the layout gets them."""
    with _naming(feature):
        async with cluster.admin() as admin:
            counts = await partition_counts(cluster, admin, feature)
            counts = {name: count for name, count in counts.items() if not _namesake(cluster, name)}
            found = await describe(cluster, admin, counts)
        _check_size(cluster, layout, found)
    if len(counts) == len(topics_of(feature)):
        layout.add(found)
    return list(counts)


async def _waiting_for_brokers(step: Callable[[], Awaitable[object]]) -> None:
    """Retries for as long as the brokers are down, as a write does."""
    while True:
        try:
            await step()
            return
        except BrokerUnreachable as error:
            log.warning("Optional topics cannot be checked, so that is retried: %s", error)
            await asyncio.sleep(RETRY_SECONDS)


async def _check_topic_acls(cluster: Cluster, feature: str) -> None:
    with _naming(feature):
        async with cluster.admin() as admin:
            for name in topics_of(feature):
                await check_topic(admin, cluster.topic(name))


async def _check_stage_acls(cluster: Cluster, layout: TopicLayout, feature: str) -> None:
    with _naming(feature):
        async with cluster.admin() as admin:
            await check_group(admin, cluster.group(feature))
            topic = FEATURES[feature].transactions_on
            for partition in range(layout.partitions[topic] if topic else 0):
                await check_transactional_id(admin, cluster.transactional_id(partition, feature))


@contextmanager
def _naming(feature: str) -> Iterator[None]:
    try:
        yield
    except BrokerUnreachable:
        raise
    except CrawlpipeError as error:
        raise FeatureUnavailable(feature, error) from None


def _namesake(cluster: Cluster, name: str) -> str | None:
    """Returns another topic to which `kafka.topics` gives this one's full name."""
    others = (other for other in declared_topics() if other != name)
    return next((other for other in others if cluster.topic(other) == cluster.topic(name)), None)


def _check_names(cluster: Cluster, feature: str) -> None:
    for name in topics_of(feature):
        if other := _namesake(cluster, name):
            raise CrawlpipeError(f"{cluster.topic(name)} is already the topic `{other}`: set kafka.topics.{name}.")


def _check_size(cluster: Cluster, layout: TopicLayout, found: DescribedTopics) -> None:
    for name, config in found.configs.items():
        if config.message_bytes < layout.message_bytes:
            raise CrawlpipeError(
                f"{cluster.topic(name)} has max.message.bytes={config.message_bytes}, and needs the other topics' "
                f"{layout.message_bytes}: raise it, or lower kafka.max_message_bytes to it."
            )
