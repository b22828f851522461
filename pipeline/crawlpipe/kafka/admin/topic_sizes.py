"""How much disk the topics take on the brokers. aiokafka has no call for it, so the request is defined here."""

import asyncio

from aiokafka.errors import KafkaError
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Array, Boolean, Int16, Int32, Int64, Schema, String

from crawlpipe.kafka.admin.topic_layout import TopicLayout
from crawlpipe.kafka.cluster import Cluster

MAX_RESPONSE_SECONDS = 1.0

_TEXT = String("utf-8")
_REPLICAS = Array(("partition", Int32), ("size", Int64), ("offset_lag", Int64), ("is_future", Boolean))
_FOLDERS = Array(("error_code", Int16), ("path", _TEXT), ("topics", Array(("name", _TEXT), ("replicas", _REPLICAS))))


class _LogDirsResponse(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 35, 1
    SCHEMA = Schema(("throttle_time_ms", Int32), ("folders", _FOLDERS))


class _LogDirsRequest(RequestStruct):  # type: ignore[misc]
    """DescribeLogDirs, in the version that Kafka 2 to 4 all take."""

    API_KEY, API_VERSION, RESPONSE_TYPE = 35, 1, _LogDirsResponse
    SCHEMA = Schema(("topics", Array(("name", _TEXT), ("partitions", Array(Int32)))))


class _DescribeLogDirs(Request[_LogDirsRequest]):  # type: ignore[misc]
    API_KEY = 35

    def __init__(self, topics: list[tuple[str, list[int]]]) -> None:
        self._topics = topics

    def build(self, request_struct_class: type[_LogDirsRequest]) -> _LogDirsRequest:
        return request_struct_class(self._topics)


async def topic_bytes(cluster: Cluster, layout: TopicLayout) -> int | None:
    """Returns the size of all replicas, or None unless every broker reports. One that denies it lists no folder."""
    request = _DescribeLogDirs([(cluster.topic(name), list(range(count))) for name, count in layout.partitions.items()])
    try:
        async with cluster.admin() as admin, asyncio.timeout(MAX_RESPONSE_SECONDS):
            brokers = (await admin.describe_cluster())["brokers"]
            responses = [await admin._send_request(request, broker["node_id"]) for broker in brokers]
    except (KafkaError, TimeoutError, NotImplementedError):
        return None
    folders = [folder for response in responses for folder in response.folders]
    if not all(response.folders for response in responses) or any(code for code, _, _ in folders):
        return None
    return sum(size for _, _, topics in folders for _, replicas in topics for _, size, _, _ in replicas)
