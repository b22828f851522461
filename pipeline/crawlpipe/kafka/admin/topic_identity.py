"""Tells a topic from an earlier one of the same name. aiokafka has no call for it, so the request is defined here."""

from typing import NamedTuple

from aiokafka.errors import UnknownTopicOrPartitionError
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Boolean, CompactArray, CompactString, Int16, Int32, Int64, Schema, TaggedFields

from crawlpipe.kafka.aiokafka_patches import PatchedConsumer

_TEXT, _NODES, _TAGS = CompactString("utf-8"), CompactArray(Int32), ("tags", TaggedFields)
_UUID = Schema(("high", Int64), ("low", Int64))
_BROKERS = CompactArray(("node", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), _TAGS)
_PARTITIONS = CompactArray(
    *(("error_code", Int16), ("partition", Int32), ("leader", Int32), ("leader_epoch", Int32)),
    *(("replicas", _NODES), ("in_sync", _NODES), ("offline", _NODES), _TAGS),
)
_TOPICS = CompactArray(
    *(("error_code", Int16), ("name", _TEXT), ("id", _UUID), ("is_internal", Boolean)),
    *(("partitions", _PARTITIONS), ("operations", Int32), _TAGS),
)


class _MetadataResponse(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 10
    SCHEMA = Schema(
        *(("throttle_time_ms", Int32), ("brokers", _BROKERS), ("cluster_id", _TEXT), ("controller", Int32)),
        *(("topics", _TOPICS), ("operations", Int32), _TAGS),
    )


class _MetadataRequest(RequestStruct):  # type: ignore[misc]
    """Metadata, in the first version that has topic ids. Kafka takes it from 2.8 on."""

    API_KEY, API_VERSION, RESPONSE_TYPE, FLEXIBLE_VERSION = 3, 10, _MetadataResponse, True
    SCHEMA = Schema(
        ("topics", CompactArray(("id", _UUID), ("name", _TEXT), _TAGS)),
        *(("create", Boolean), ("cluster_operations", Boolean), ("topic_operations", Boolean), _TAGS),
    )


class _DescribeTopic(Request[_MetadataRequest]):  # type: ignore[misc]
    API_KEY = 3

    def __init__(self, topic: str) -> None:
        self._topic = topic

    def build(self, request_struct_class: type[_MetadataRequest]) -> _MetadataRequest:
        return request_struct_class([((0, 0), self._topic, {})], False, False, False, {})


class TopicIdentity(NamedTuple):
    id: tuple[int, int]
    partitions: int


async def topic_identity(member: PatchedConsumer, topic: str) -> TopicIdentity | None:
    """Asks a group member's coordinator. Returns None if it gives no ids, and raises if the topic is missing."""
    try:
        response = await member.ask_coordinator(_DescribeTopic(topic))
    except NotImplementedError:
        return None
    ((code, _, id, _, partitions, *_),) = response.topics
    if code == UnknownTopicOrPartitionError.errno:
        raise UnknownTopicOrPartitionError(topic)
    return None if code else TopicIdentity(id, len(partitions))
