"""How to reach Kafka, and what things are called there."""

import asyncio
import os
import re
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaConnectionError

from crawlpipe.kafka.aiokafka_patches import PatchedAdminClient, PatchedConsumer, PatchedProducer
from crawlpipe.kafka.errors import connection_error, requires_acl
from crawlpipe.kafka.topic_catalog import declared_topics
from crawlpipe.model.errors import UsageError
from crawlpipe.model.worker_settings import KafkaSettings

MAX_CONNECT_SECONDS = 15.0
MAX_CLOSE_SECONDS = 1.0  # Closing hangs while the broker is down.
MAX_MEMBER_CLOSE_SECONDS = 3.0  # It must see a rebalance out, or the group would wait for its session to end.

_Client = TypeVar("_Client")
_Step = Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class Cluster:
    address: str
    prefix: str = "crawl."
    settings: KafkaSettings = field(default_factory=KafkaSettings)
    local: bool = False  # Whether it is the local broker.

    def __post_init__(self) -> None:
        _check_names(self)
        sasl = self.settings.sasl
        if 0 < [sasl.mechanism, sasl.username, sasl.password].count(None) < 3:
            raise UsageError("kafka.sasl needs all of mechanism, username and password.")

    def topic(self, name: str) -> str:
        """The full name of one of the topics in `topics.yaml`."""
        return self.settings.topics.get(name) or self.prefix + name

    def partition(self, topic: str, number: int) -> TopicPartition:
        return TopicPartition(self.topic(topic), number)

    def group(self, name: str) -> str:
        return (self.prefix if self.settings.group_prefix is None else self.settings.group_prefix) + name

    def transactional_id(self, partition: int) -> str:
        return self.group(f"checkpoint-{partition}")

    def admin(self) -> AbstractAsyncContextManager[AIOKafkaAdminClient]:
        client = PatchedAdminClient(**self._options)
        return self._connected(client, client.start, client.close)

    def consumer(self, **options: Any) -> AbstractAsyncContextManager[AIOKafkaConsumer]:
        """It commits nothing by itself, and an offset that retention has passed is an error."""
        strict = {"enable_auto_commit": False, "auto_offset_reset": "none", "isolation_level": "read_committed"}
        client = PatchedConsumer(**self._options | strict | options)
        seconds = MAX_MEMBER_CLOSE_SECONDS if "group_id" in options else MAX_CLOSE_SECONDS
        return self._connected(client, client.start, client.stop, seconds)

    def producer(self, **options: Any) -> AbstractAsyncContextManager[AIOKafkaProducer]:
        client = PatchedProducer(**self._options | {"enable_idempotence": True} | options)
        return self._connected(client, client.start, client.stop)

    @asynccontextmanager
    async def _connected(
        self, client: _Client, start: _Step, stop: _Step, stop_seconds: float = MAX_CLOSE_SECONDS
    ) -> AsyncIterator[_Client]:
        try:
            await self._start(start)
            yield client
        finally:
            await _close(stop, stop_seconds)

    async def _start(self, start: _Step) -> None:
        try:
            async with asyncio.timeout(MAX_CONNECT_SECONDS):
                with requires_acl("Describe"):
                    await start()
        except (KafkaConnectionError, TimeoutError, OSError):
            raise await connection_error(self.address, self._options) from None

    @cached_property
    def _options(self) -> dict[str, Any]:
        sasl, context = self.settings.sasl, self._tls_context()
        return {
            "bootstrap_servers": self.address.split(","),
            "client_id": f"crawlpipe-{worker_name()}",
            "retry_backoff_ms": 50,
            "security_protocol": ("SASL_" if sasl.mechanism else "") + ("SSL" if context else "PLAINTEXT"),
            "ssl_context": context,
            "sasl_mechanism": sasl.mechanism or "PLAIN",
            "sasl_plain_username": sasl.username,
            "sasl_plain_password": sasl.password,
        }

    def _tls_context(self) -> ssl.SSLContext | None:
        tls = self.settings.tls
        if not (tls.enabled or tls.ca_file or tls.cert_file):
            return None
        try:
            context = ssl.create_default_context(cafile=tls.ca_file)
            if tls.cert_file:
                context.load_cert_chain(tls.cert_file, tls.key_file, password="")  # Never a prompt.
        except OSError as error:
            raise UsageError(f"The files named in kafka.tls cannot be used: {error}.") from None
        return context


def worker_name(pid: int | None = None) -> str:
    """Returns the name of a process on this machine, by default this one, as its Kafka clients give it."""
    return f"{socket.gethostname()}-{pid or os.getpid()}"


def _check_names(cluster: Cluster) -> None:
    for short, name in cluster.settings.topics.items():
        if short not in declared_topics():
            raise UsageError(f"kafka.topics.{short} is no topic of crawlpipe's: use {', '.join(declared_topics())}.")
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
            raise UsageError(f"kafka.topics.{short} must have only letters, digits and any of . _ -")
    names = [cluster.topic(short) for short in declared_topics()]
    if shared := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"kafka.topics gives the name {shared[0]} to two topics.")


async def _close(stop: _Step, seconds: float) -> None:
    """In a task of its own, since aiokafka lets the cancellation of its inner tasks escape from `stop`."""
    closing = asyncio.ensure_future(stop())
    await asyncio.wait([closing], timeout=seconds)
    if not closing.cancel():
        with suppress(asyncio.CancelledError):
            closing.exception()
