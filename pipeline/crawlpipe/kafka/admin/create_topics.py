"""Creates the declared topics that are missing."""

import logging
from collections.abc import Mapping

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.retry import MAX_ADMIN_SECONDS, with_retries
from crawlpipe.kafka.topic_catalog import declared_topics
from crawlpipe.model.errors import CrawlpipeError

DEFAULT_REPLICAS = 3
# All other configs only make compaction come sooner, and many providers refuse them.
ESSENTIAL_CONFIGS = ("cleanup.policy", "max.message.bytes", "retention.ms", "min.insync.replicas")

_CONFIG_ERRORS = (errors.InvalidConfigurationError, errors.PolicyViolationError)
_ACL_ERRORS = (errors.TopicAuthorizationFailedError, errors.ClusterAuthorizationFailedError)

log = logging.getLogger(__name__)


def planned_topic(cluster: Cluster, name: str) -> tuple[int, dict[str, str]]:
    """Returns the partition count and the config that the topic is created with."""
    topic, settings = declared_topics()[name], cluster.settings
    count = topic.local if cluster.local else topic.partitions
    config = topic.config | ({"max.message.bytes": settings.max_message_bytes} if settings.max_message_bytes else {})
    return (topic.partitions > 1 and settings.partitions) or count, {key: str(value) for key, value in config.items()}


async def create_missing(cluster: Cluster, admin: AIOKafkaAdminClient, counts: Mapping[str, int]) -> None:
    """Creates each declared topic that is not in `counts`, the partition counts of those that exist."""
    brokers = len((await with_retries(admin.describe_cluster, MAX_ADMIN_SECONDS))["brokers"])
    replicas = cluster.settings.replication or min(DEFAULT_REPLICAS, brokers)
    topics = [_new_topic(cluster, name, replicas, counts) for name in declared_topics() if name not in counts]
    refusals = await _create(admin, topics)
    if untuned := [_without_tuning(each) for each in topics if refusals.get(each.name, (None,))[0] in _CONFIG_ERRORS]:
        cause, names = refusals[untuned[0].name][1], [each.name for each in untuned]
        refusals = {name: why for name, why in refusals.items() if name not in names} | await _create(admin, untuned)
        if not refusals:
            log.warning("Created %s with the broker's default compaction settings: %s.", ", ".join(names), cause)
    for name, (error, cause) in refusals.items():
        raise CrawlpipeError(_refusal_message(name, error, cause))


def _new_topic(cluster: Cluster, name: str, replicas: int, counts: Mapping[str, int]) -> NewTopic:
    declared = declared_topics()
    count, config = planned_topic(cluster, name)
    if declared[name].aligned:
        count = next((existing for other, existing in counts.items() if declared[other].aligned), count)
    config |= {"min.insync.replicas": "2"} if replicas > 2 else {}
    return NewTopic(cluster.topic(name), count, replicas, topic_configs=config)


def _without_tuning(topic: NewTopic) -> NewTopic:
    config = {key: value for key, value in topic.topic_configs.items() if key in ESSENTIAL_CONFIGS}
    return NewTopic(topic.name, topic.num_partitions, topic.replication_factor, topic_configs=config)


async def _create(admin: AIOKafkaAdminClient, topics: list[NewTopic]) -> dict[str, tuple[type, str]]:
    """Returns the error and cause for each refused topic. One that another process has just created is no error."""
    response = await with_retries(lambda: admin.create_topics(topics), MAX_ADMIN_SECONDS)
    results = [(topic, errors.for_code(code), why) for topic, code, *why in response.topic_errors]
    return {
        topic: (error, str(why[0] if why and why[0] else error.message).rstrip("."))
        for topic, error, why in results
        if error not in (errors.NoError, errors.TopicAlreadyExistsError)
    }


def _refusal_message(topic: str, error: type, cause: str) -> str:
    if error in _ACL_ERRORS:
        remedy = "`crawlpipe topics print` lists the topics and ACLs to ask for"
        return f"The topic {topic} is missing or hidden from this user, who may not create it: {remedy}."
    remedy = "lower kafka.max_message_bytes" if "max.message.bytes" in cause else "create it as `topics print` shows"
    if error is errors.InvalidReplicationFactorError:
        remedy = "change kafka.replication"
    return f"Kafka refuses to create the topic {topic} ({cause}): {remedy}."
