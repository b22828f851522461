"""A topic's id, and what this user may do with the topic. aiokafka's Metadata request is too old for both."""

from collections.abc import Awaitable, Callable
from io import BytesIO
from typing import Any, NamedTuple

from aiokafka.errors import for_code
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Boolean, CompactArray, CompactString, Int16, Int32, Schema, TaggedFields

_NO_ID = bytes(16)
_TEXT, _TAGS, _NODES = CompactString("utf-8"), ("tags", TaggedFields), CompactArray(Int32)


class _Uuid:
    @classmethod
    def encode(cls, value: bytes) -> bytes:
        return value

    @classmethod
    def decode(cls, data: BytesIO) -> bytes:
        return data.read(16)


_PARTITIONS = CompactArray(
    ("error_code", Int16),
    *((name, Int32) for name in ("partition", "leader", "leader_epoch")),
    *((name, _NODES) for name in ("replicas", "in_sync", "offline")),
    _TAGS,
)
_TOPICS = CompactArray(
    ("error_code", Int16),
    ("name", _TEXT),
    ("id", _Uuid),
    ("is_internal", Boolean),
    ("partitions", _PARTITIONS),
    ("operations", Int32),
    _TAGS,
)


class _MetadataResponse(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 10
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", CompactArray(("node_id", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), _TAGS)),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        ("topics", _TOPICS),
        ("operations", Int32),
        _TAGS,
    )


class _MetadataRequest(RequestStruct):  # type: ignore[misc]
    """Metadata, in the first version that has ids: Kafka 2.8's."""

    API_KEY, API_VERSION, RESPONSE_TYPE, FLEXIBLE_VERSION = 3, 10, _MetadataResponse, True
    SCHEMA = Schema(
        ("topics", CompactArray(("id", _Uuid), ("name", _TEXT), _TAGS)),
        *((name, Boolean) for name in ("create", "cluster_operations", "topic_operations")),
        _TAGS,
    )


class _DescribeTopic(Request[_MetadataRequest]):  # type: ignore[misc]
    API_KEY = 3

    def __init__(self, topic: str, operations: bool = False) -> None:
        self._topic, self._operations = topic, operations

    def build(self, request_struct_class: type[_MetadataRequest]) -> _MetadataRequest:
        return request_struct_class([(_NO_ID, self._topic, {})], False, False, self._operations, {})


class TopicIdentity(NamedTuple):
    id: str  # It changes when the topic is deleted and created again.
    partitions: int


async def topic_identity(send: Callable[[Any], Awaitable[Any]], topic: str) -> TopicIdentity | None:
    """Asks a broker about the topic with this full name. Returns None if it gives topics no id."""
    try:
        ((code, _, id, _, partitions, *_),) = (await send(_DescribeTopic(topic))).topics
    except NotImplementedError:
        return None
    if code:
        raise for_code(code)(topic)
    return None if id == _NO_ID else TopicIdentity(id.hex(), len(partitions))


async def topic_operations(send: Callable[[Any], Awaitable[Any]], topic: str) -> int | None:
    """Returns a bit for each operation that this user is allowed on the topic, or None if the broker does not say."""
    try:
        ((code, *_, operations, _),) = (await send(_DescribeTopic(topic, operations=True))).topics
    except NotImplementedError:
        return None
    if code:
        raise for_code(code)(topic)
    return int(operations) if operations > 0 else None
