"""How much disk the topics take on the brokers. aiokafka has no call for it, so the request is spelt out here."""

import asyncio
from typing import Any

from aiokafka.errors import KafkaError
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Array, Boolean, Int16, Int32, Int64, Schema, String

from crawlpipe.kafka.admin.topic_layout import TopicLayout
from crawlpipe.kafka.cluster import Cluster

MAX_ANSWER_SECONDS = 1.0

_TEXT = String("utf-8")
_REPLICAS = Array(("partition", Int32), ("size", Int64), ("offset_lag", Int64), ("is_future", Boolean))
_FOLDERS = Array(("error_code", Int16), ("path", _TEXT), ("topics", Array(("name", _TEXT), ("replicas", _REPLICAS))))


class _Answer(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 35, 1
    SCHEMA = Schema(("throttle_time_ms", Int32), ("folders", _FOLDERS))


class _Question(RequestStruct):  # type: ignore[misc]
    """DescribeLogDirs, in the version that Kafka 2 to 4 all take."""

    API_KEY, API_VERSION, RESPONSE_TYPE = 35, 1, _Answer
    SCHEMA = Schema(("topics", Array(("name", _TEXT), ("partitions", Array(Int32)))))


class _DescribeLogDirs(Request[_Question]):  # type: ignore[misc]
    API_KEY = 35

    def __init__(self, topics: list[tuple[str, list[int]]]) -> None:
        self._topics = topics

    def build(self, request_struct_class: type[_Question]) -> _Question:
        return request_struct_class(self._topics)


async def topic_bytes(cluster: Cluster, layout: TopicLayout) -> int | None:
    """Over all replicas. None unless every broker says: one that does not allow the question names no folder."""
    request = _DescribeLogDirs([(cluster.topic(name), list(range(count))) for name, count in layout.partitions.items()])
    try:
        async with cluster.admin() as admin, asyncio.timeout(MAX_ANSWER_SECONDS):
            brokers = (await admin.describe_cluster())["brokers"]
            answers: list[Any] = [await admin._send_request(request, broker["node_id"]) for broker in brokers]
    except (KafkaError, TimeoutError, NotImplementedError):
        return None
    folders = [folder for answer in answers for folder in answer.folders]
    if not all(answer.folders for answer in answers) or any(code for code, _, _ in folders):
        return None
    return sum(size for _, _, topics in folders for _, replicas in topics for _, size, _, _ in replicas)
