"""Creates the declared topics that are missing, with as much of their config as the provider allows."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from crawlpipe.kafka.admin.topic_configs import MIN_MESSAGE_BYTES
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.retry import MAX_ADMIN_SECONDS, with_retries
from crawlpipe.kafka.topic_catalog import declared_topics, topics_of
from crawlpipe.model.errors import CrawlpipeError

DEFAULT_REPLICAS = 3
# Unless a topic says otherwise, all other configs only make compaction come sooner, and many providers refuse them.
ESSENTIAL_CONFIGS = ("cleanup.policy", "max.message.bytes", "retention.ms", "min.insync.replicas")

_CONFIG_ERRORS = (errors.InvalidConfigurationError, errors.PolicyViolationError, errors.InvalidRequestError)
_ACL_ERRORS = (errors.TopicAuthorizationFailedError, errors.ClusterAuthorizationFailedError)
_SIZE = "max.message.bytes"

log = logging.getLogger(__name__)


class _Topic(NamedTuple):
    name: str
    partitions: int
    replicas: int
    config: dict[str, str]
    essential: tuple[str, ...]  # The names of the configs that it cannot do without.

    def as_request(self) -> NewTopic:
        return NewTopic(self.name, self.partitions, self.replicas, topic_configs=self.config)


class _Refusal(NamedTuple):
    topic: _Topic
    error: type
    cause: str


class _CreatedMeanwhile(Exception):
    """Another process has created the topic, so the broker no longer says which configs it would allow for it."""


def planned_topic(cluster: Cluster, name: str) -> tuple[int, dict[str, str]]:
    """Returns the partition count and the config that the topic is created with."""
    topic, settings = declared_topics()[name], cluster.settings
    count = topic.local if cluster.local else topic.partitions
    config = topic.config | ({"max.message.bytes": settings.max_message_bytes} if settings.max_message_bytes else {})
    return (topic.partitions > 1 and settings.partitions) or count, {key: str(value) for key, value in config.items()}


async def create_missing(
    cluster: Cluster, admin: AIOKafkaAdminClient, counts: Mapping[str, int], feature: str | None = None
) -> None:
    """Creates each of `topics_of(feature)` that is not in `counts`, the partition counts of those that exist."""
    brokers = len((await with_retries(admin.describe_cluster, MAX_ADMIN_SECONDS))["brokers"])
    replicas = cluster.settings.replication or min(DEFAULT_REPLICAS, brokers)
    topics = [_new_topic(cluster, name, replicas, counts) for name in topics_of(feature) if name not in counts]
    refusals = await _create(admin, topics)
    for retry in (_retry_within_cap, _retry_without_tuning):
        if refusals and all(each.error in _CONFIG_ERRORS for each in refusals):
            refusals = await retry(admin, refusals)
    for refusal in sorted(refusals, key=lambda each: each.error in _CONFIG_ERRORS):
        raise CrawlpipeError(_refusal_message(refusal))


def _new_topic(cluster: Cluster, name: str, replicas: int, counts: Mapping[str, int]) -> _Topic:
    declared = declared_topics()
    count, config = planned_topic(cluster, name)
    if declared[name].aligned:
        count = next((existing for other, existing in counts.items() if declared[other].aligned), count)
    config |= {"min.insync.replicas": "2"} if replicas > 2 else {}
    return _Topic(cluster.topic(name), count, replicas, config, (*ESSENTIAL_CONFIGS, *declared[name].essential))


async def _retry_within_cap(admin: AIOKafkaAdminClient, refusals: list[_Refusal]) -> list[_Refusal]:
    """Creates the topics with the largest messages that the provider allows, if their size is what it refused."""
    for refusal in refusals:
        with suppress(_CreatedMeanwhile):
            sample = _without_tuning(refusal.topic)
            if await _is_allowed(admin, sample) or not await _is_allowed(admin, _with_size(sample, None)):
                return refusals
            cap, wanted = await _find_cap(admin, sample), sample.config[_SIZE]
            outcome = f"its cap, {_SIZE}={cap}" if cap else f"its default {_SIZE}"
            log.warning("Kafka refuses messages of %s bytes (%s): settling for %s.", wanted, refusal.cause, outcome)
            return await _create(admin, [_with_size(each.topic, cap) for each in refusals])
    return []


async def _find_cap(admin: AIOKafkaAdminClient, refused: _Topic) -> int | None:
    """Returns the largest size allowed, or None if none will do. It bisects, since not every refusal names the cap."""
    allowed, too_large = MIN_MESSAGE_BYTES, int(refused.config[_SIZE])
    if not await _is_allowed(admin, _with_size(refused, allowed)):
        return None
    while too_large - allowed > 1:
        middle = (allowed + too_large) // 2
        if await _is_allowed(admin, _with_size(refused, middle)):
            allowed = middle
        else:
            too_large = middle
    return allowed


async def _retry_without_tuning(admin: AIOKafkaAdminClient, refusals: list[_Refusal]) -> list[_Refusal]:
    remaining = await _create(admin, [_without_tuning(each.topic) for each in refusals])
    if not remaining:
        names = ", ".join(each.topic.name for each in refusals)
        log.warning("Created %s with the broker's default compaction settings: %s.", names, refusals[0].cause)
    return remaining


def _without_tuning(topic: _Topic) -> _Topic:
    return topic._replace(config={key: value for key, value in topic.config.items() if key in topic.essential})


def _with_size(topic: _Topic, size: int | None) -> _Topic:
    others = {key: value for key, value in topic.config.items() if key != _SIZE}
    return topic._replace(config=others | ({_SIZE: str(size)} if size else {}))


async def _is_allowed(admin: AIOKafkaAdminClient, topic: _Topic) -> bool:
    """Asks whether the topic could be created, and creates nothing."""
    wanted = [topic.as_request()]
    response = await with_retries(lambda: admin.create_topics(wanted, validate_only=True), MAX_ADMIN_SECONDS)
    error = errors.for_code(response.topic_errors[0][1])
    if error is errors.TopicAlreadyExistsError:
        raise _CreatedMeanwhile
    return error is errors.NoError


async def _create(admin: AIOKafkaAdminClient, topics: list[_Topic]) -> list[_Refusal]:
    """Returns the topics that are refused. One that another process has just created is no error."""
    response = await with_retries(
        lambda: admin.create_topics([each.as_request() for each in topics]), MAX_ADMIN_SECONDS
    )
    by_name = {topic.name: topic for topic in topics}
    results = [(name, errors.for_code(code), why) for name, code, *why in response.topic_errors]
    results.sort(key=lambda result: list(by_name).index(result[0]))  # So that an error names the same topic each time.
    return [
        _Refusal(by_name[name], error, str(why[0] if why and why[0] else error.message).rstrip("."))
        for name, error, why in results
        if error not in (errors.NoError, errors.TopicAlreadyExistsError)
    ]


def _refusal_message(refusal: _Refusal) -> str:
    topic, remedy = refusal.topic.name, "create it as `topics print` shows"
    if refusal.error in _ACL_ERRORS:
        remedy = "`crawlpipe topics print` lists the topics and ACLs to ask for"
        return f"The topic {topic} is missing or hidden from this user, who may not create it: {remedy}."
    if _SIZE in refusal.cause:
        remedy = f"lower kafka.max_message_bytes, or ask the cluster's owner for at least {MIN_MESSAGE_BYTES} bytes"
    if refusal.error is errors.InvalidReplicationFactorError:
        remedy = "change kafka.replication"
    return f"Kafka refuses to create the topic {topic} ({refusal.cause}): {remedy}."
