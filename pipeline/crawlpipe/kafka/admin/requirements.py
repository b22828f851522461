"""What the owner of a cluster must provide. Working it out needs no broker."""

from collections.abc import Iterable
from dataclasses import dataclass

from crawlpipe.kafka.admin.create_topics import planned_topic
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.topic_catalog import declared_topics, topics_of
from crawlpipe.model.stages import Stage


@dataclass(frozen=True)
class RequiredTopic:
    name: str
    partitions: int
    aligned: bool  # All such topics need the same count of partitions.
    config: dict[str, str]


@dataclass(frozen=True)
class Acl:
    resource: str
    name: str
    pattern: str
    operations: tuple[str, ...]


@dataclass(frozen=True)
class Requirements:
    topics: list[RequiredTopic]
    groups: list[str]
    transactional_ids: list[str]
    acls: list[Acl]


def requirements_of(cluster: Cluster, stages: Iterable[Stage]) -> Requirements:
    topics = []
    for name in topics_of(None):
        count, config = planned_topic(cluster, name)
        topics.append(RequiredTopic(cluster.topic(name), count, declared_topics()[name].aligned, config))
    groups = [cluster.group(stage.name) for stage in stages if not stage.feature]
    ids = [cluster.transactional_id(partition) for partition in range(planned_topic(cluster, "orders")[0])]
    acls = [  # Read and Write each imply Describe.
        *(Acl("topic", topic.name, "literal", ("Read", "Write", "DescribeConfigs")) for topic in topics),
        *(Acl("group", group, "literal", ("Read",)) for group in groups),
        Acl("transactional-id", ids[0].removesuffix("0"), "prefixed", ("Write",)),
    ]
    return Requirements(topics, groups, ids, acls)
