"""What the owner of a cluster must provide. Working it out needs no broker."""

from collections.abc import Collection
from dataclasses import dataclass

from crawlpipe.kafka.admin.create_topics import planned_topic
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.topic_catalog import declared_topics, topics_of
from crawlpipe.model.features import FEATURES
from crawlpipe.model.stages import Stage


@dataclass(frozen=True)
class RequiredTopic:
    name: str
    partitions: int
    aligned: bool  # All such topics of its list need the same count of partitions.
    config: dict[str, str]


@dataclass(frozen=True)
class Acl:
    resource: str
    name: str
    pattern: str
    operations: tuple[str, ...]


@dataclass(frozen=True)
class Resources:
    topics: list[RequiredTopic]
    groups: list[str]
    transactional_ids: list[str]
    acls: list[Acl]


@dataclass(frozen=True)
class Requirements(Resources):
    """What every crawl needs, and by feature what only some do."""

    features: dict[str, Resources]


def requirements_of(cluster: Cluster, stages: Collection[Stage]) -> Requirements:
    features = {name: _resources(cluster, stages, name, each.transactions_on) for name, each in FEATURES.items()}
    return Requirements(**vars(_resources(cluster, stages, None, "orders")), features=features)


def _resources(
    cluster: Cluster, stages: Collection[Stage], feature: str | None, transactions_on: str | None
) -> Resources:
    topics = [_required_topic(cluster, name) for name in topics_of(feature)]
    groups = [cluster.group(stage.name) for stage in stages if stage.feature == feature]
    count = planned_topic(cluster, transactions_on)[0] if transactions_on else 0
    ids = [cluster.transactional_id(partition, feature) for partition in range(count)]
    acls = [  # Read and Write each imply Describe.
        *(Acl("topic", topic.name, "literal", ("Read", "Write", "DescribeConfigs")) for topic in topics),
        *(Acl("group", group, "literal", ("Read",)) for group in groups),
        *(Acl("transactional-id", first.removesuffix("0"), "prefixed", ("Write",)) for first in ids[:1]),
    ]
    return Resources(topics, groups, ids, acls)


def _required_topic(cluster: Cluster, name: str) -> RequiredTopic:
    count, config = planned_topic(cluster, name)
    return RequiredTopic(cluster.topic(name), count, declared_topics()[name].aligned, config)
