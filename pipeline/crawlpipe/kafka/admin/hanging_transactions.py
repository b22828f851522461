"""Ends the transactions that a broker has left hanging. aiokafka has none of the requests for that.

A partition with one replica has no leader while its broker shuts down. Kafka then takes it for deleted, and completes
a transaction without writing its marker there. No reader of committed records ever gets past that, and fencing the
producer does not help, since the coordinator knows of nothing open.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple

from aiokafka.errors import for_code
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Boolean, CompactArray, CompactString, Int16, Int32, Int64, Schema, TaggedFields

from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.retry import MAX_ADMIN_SECONDS, with_retries

_UNDER_WAY = ("Ongoing", "PrepareCommit", "PrepareAbort", "PrepareEpochFence")
_ID_NOT_FOUND = 105
_TEXT, _TAGS = CompactString("utf-8"), ("tags", TaggedFields)
_THROTTLE, _ERROR, _PRODUCER = ("throttle_time_ms", Int32), ("error_code", Int16), ("producer_id", Int64)
_PARTITIONS = ("topics", CompactArray(("name", _TEXT), ("partitions", CompactArray(Int32)), _TAGS))
_PRODUCERS = CompactArray(
    _PRODUCER,
    ("epoch", Int32),
    ("last_sequence", Int32),
    ("last_timestamp", Int64),
    ("coordinator_epoch", Int32),
    ("transaction_start", Int64),
    _TAGS,
)

_Send = Callable[[Any], Awaitable[Any]]


class _Open(NamedTuple):
    """A transaction that has no marker in one partition."""

    topic: str
    partition: int
    producer_id: int
    epoch: int
    coordinator_epoch: int
    start: int


async def end_hanging_transactions(cluster: Cluster) -> None:
    """Writes each missing marker, as the coordinator decided. It is for a cluster of one broker."""
    async with cluster.admin() as admin:
        await with_retries(partial(_end_hanging, admin), MAX_ADMIN_SECONDS)


async def _end_hanging(admin: Any) -> None:
    topics = [each for each in await admin.describe_topics() if not each["is_internal"]]
    partitions: list[Any] = [(each["topic"], [one["partition"] for one in each["partitions"]], {}) for each in topics]
    send = admin._send_request
    if before := await _open_transactions(send, partitions):
        states = await _states(send)
        for each in before & await _open_transactions(send, partitions):  # Others have ended meanwhile.
            if (state := states.get(each.producer_id)) not in _UNDER_WAY:
                await _write_marker(send, each, commit=state == "CompleteCommit")


async def _open_transactions(send: _Send, partitions: list[Any]) -> set[_Open]:
    found = set()
    for topic, described, _ in (await send(_DescribeProducers(partitions, {}))).topics:
        for partition, code, _, producers, _ in described:
            _check(code)
            for id, epoch, _, _, coordinator_epoch, start, _ in producers:
                if start >= 0:
                    found.add(_Open(topic, partition, id, epoch, coordinator_epoch, start))
    return found


async def _states(send: _Send) -> dict[int, str]:
    """Returns the coordinator's view of each producer's latest transaction."""
    # Until it has read its log, it lists none and reports no error. A question about any one id does give an error.
    (((code, *_),)) = (await send(_DescribeTransactions(["any"], {}))).transactions
    _check(0 if code == _ID_NOT_FOUND else code)
    listed = await send(_ListTransactions([], [], {}))
    _check(listed.error_code)
    return {id: state for _, id, state, _ in listed.transactions}


async def _write_marker(send: _Send, at: _Open, commit: bool) -> None:
    marker: Any = at.producer_id, at.epoch, commit, [(at.topic, [at.partition], {})], at.coordinator_epoch, {}
    ((_, ((_, ((_, code, _),), _),), _),) = (await send(_WriteMarkers([marker], {}))).markers
    _check(code)


def _check(code: int) -> None:
    if code:
        raise for_code(code)()


def _by_partition(*fields: tuple[str, Any]) -> tuple[str, Any]:
    partitions = CompactArray(("partition", Int32), _ERROR, *fields, _TAGS)
    return "topics", CompactArray(("name", _TEXT), ("partitions", partitions), _TAGS)


def _request(key: int, version: int, asks: Schema, answers: Schema) -> Callable[..., Any]:
    """Returns a request's class, which takes the fields of `asks`."""

    class Answer(Response):  # type: ignore[misc]
        API_KEY, API_VERSION, SCHEMA = key, version, answers

    class Ask(RequestStruct):  # type: ignore[misc]
        API_KEY, API_VERSION, SCHEMA, RESPONSE_TYPE, FLEXIBLE_VERSION = key, version, asks, Answer, True

    class Builder(Request[Ask]):  # type: ignore[misc]
        API_KEY = key

        def __init__(self, *fields: object) -> None:
            self._fields = fields

        def build(self, request_struct_class: type[Ask]) -> Ask:
            return request_struct_class(*self._fields)

    return Builder


_MARKER = _PRODUCER, ("epoch", Int16), ("commit", Boolean), _PARTITIONS, ("coordinator_epoch", Int32), _TAGS
_TRANSACTIONS = CompactArray(("id", _TEXT), _PRODUCER, ("state", _TEXT), _TAGS)
_DETAILS = ("timeout_ms", Int32), ("began", Int64), _PRODUCER, ("epoch", Int16), _PARTITIONS, _TAGS
_DescribeTransactions = _request(
    65,
    0,
    Schema(("ids", CompactArray(_TEXT)), _TAGS),
    Schema(_THROTTLE, ("transactions", CompactArray(_ERROR, ("id", _TEXT), ("state", _TEXT), *_DETAILS)), _TAGS),
)
_DescribeProducers = _request(
    61,
    0,
    Schema(_PARTITIONS, _TAGS),
    Schema(_THROTTLE, _by_partition(("error_message", _TEXT), ("producers", _PRODUCERS)), _TAGS),
)
_ListTransactions = _request(
    66,
    0,
    Schema(("states", CompactArray(_TEXT)), ("producer_ids", CompactArray(Int64)), _TAGS),
    Schema(_THROTTLE, _ERROR, ("unknown_states", CompactArray(_TEXT)), ("transactions", _TRANSACTIONS), _TAGS),
)
_WriteMarkers = _request(
    27,
    1,
    Schema(("markers", CompactArray(*_MARKER)), _TAGS),
    Schema(("markers", CompactArray(_PRODUCER, _by_partition(), _TAGS)), _TAGS),
)
