"""A Kafka cluster: its clients, and the names of our topics and groups on it."""

import asyncio
import os
import socket
import ssl
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaConnectionError

from crawlpipe.kafka.aiokafka_patches import PatchedAdminClient, PatchedConsumer, PatchedProducer
from crawlpipe.kafka.errors import BrokerUnreachable, connection_error, requires_acl
from crawlpipe.kafka.sasl.token_source import TokenError, token_source
from crawlpipe.kafka.topic_catalog import declared_topics, topics_of
from crawlpipe.model.errors import UsageError
from crawlpipe.model.worker_settings import KafkaSettings

MAX_CONNECT_SECONDS = 15.0
RECONNECT_SECONDS = 0.3
MAX_CLOSE_SECONDS = 1.0  # Closing hangs while the broker is down.
MAX_MEMBER_CLOSE_SECONDS = 3.0  # It must finish any rebalance, or the group would wait for its session timeout.


@dataclass(frozen=True)
class Cluster:
    address: str
    prefix: str = "crawl."
    settings: KafkaSettings = field(default_factory=KafkaSettings)
    local: bool = False  # Whether it is the local broker.
    restart_seconds: float = 0.0  # How long a new client waits for a broker that is known to come back.

    def __post_init__(self) -> None:
        if unknown := [short for short in self.settings.topics if short not in declared_topics()]:
            known = ", ".join(declared_topics())
            raise UsageError(f"kafka.topics.{unknown[0]} is no topic of crawlpipe's: use {known}.")
        # A feature's default names are checked once it is used.
        names = [self.topic(short) for short in dict.fromkeys([*topics_of(None), *self.settings.topics])]
        if duplicates := [name for name in names if names.count(name) > 1]:
            raise UsageError(f"kafka.topics gives the name {duplicates[0]} to two topics.")

    def topic(self, name: str) -> str:
        """Returns the full name of one of the topics in `topics.yaml`."""
        return self.settings.topics.get(name) or self.prefix + name

    def partition(self, topic: str, number: int) -> TopicPartition:
        return TopicPartition(self.topic(topic), number)

    def group(self, name: str) -> str:
        return (self.prefix if self.settings.group_prefix is None else self.settings.group_prefix) + name

    def transactional_id(self, partition: int, feature: str | None = None) -> str:
        """Returns the id of a partition's checkpoints: the fetch stage's, or those of a feature's stage."""
        return self.group(f"{feature or 'checkpoint'}-{partition}")

    def admin(self) -> AbstractAsyncContextManager[AIOKafkaAdminClient]:
        return self._connected(lambda: PatchedAdminClient(**self._options))

    def consumer(self, **options: Any) -> AbstractAsyncContextManager[AIOKafkaConsumer]:
        """Opens a consumer that commits nothing by itself, and raises at an offset that has expired."""
        strict = {"enable_auto_commit": False, "auto_offset_reset": "none", "isolation_level": "read_committed"}
        client = partial(PatchedConsumer, **self._options | strict | options)
        return self._connected(client, MAX_MEMBER_CLOSE_SECONDS if "group_id" in options else MAX_CLOSE_SECONDS)

    def producer(self, **options: Any) -> AbstractAsyncContextManager[AIOKafkaProducer]:
        return self._connected(partial(PatchedProducer, **self._options | {"enable_idempotence": True} | options))

    @asynccontextmanager
    async def _connected(
        self, create: Callable[[], Any], stop_seconds: float = MAX_CLOSE_SECONDS
    ) -> AsyncIterator[Any]:
        client, deadline = create(), time.monotonic() + self.restart_seconds
        try:
            while not await self._has_started(client, deadline):
                await _stop(client, stop_seconds)
                await asyncio.sleep(RECONNECT_SECONDS)
                client = create()
            yield client
        finally:
            await _stop(client, stop_seconds)

    async def _has_started(self, client: Any, deadline: float) -> bool:
        try:
            await self._start(client)
        except BrokerUnreachable:
            if time.monotonic() >= deadline:
                raise
            return False
        return True

    async def _start(self, client: Any) -> None:
        await self._require_token()
        try:
            async with asyncio.timeout(MAX_CONNECT_SECONDS):
                with requires_acl("Describe"):
                    await client.start()
        except (KafkaConnectionError, TimeoutError, OSError):
            raise await connection_error(self.address, self._options) from None

    async def _require_token(self) -> None:
        """Raises what is wrong with the token function, if there is one. aiokafka would only log it."""
        if path := self.settings.sasl.token:
            try:
                await token_source(path).current()
            except TokenError as error:
                raise BrokerUnreachable(str(error)) from None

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
            "sasl_oauth_token_provider": token_source(sasl.token) if sasl.token else None,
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
        # The same on every Python. 3.13 alone is strict, and refuses most private authorities for a missing extension.
        context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        return context


def worker_name(pid: int | None = None) -> str:
    """Returns the name of a process on this machine, by default this one, as its Kafka clients give it."""
    return f"{socket.gethostname()}-{pid or os.getpid()}"


def is_process_alive(worker: str) -> bool | None:
    """Whether the process of the worker with this name lives. None if it is not on this machine."""
    machine, _, pid = worker.rpartition("-")
    if machine != socket.gethostname() or not pid.isdigit():
        return None
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


async def _stop(client: Any, seconds: float) -> None:
    """Stops a client in a task of its own, since aiokafka lets its inner tasks' cancellation escape from `stop`."""
    closing = asyncio.ensure_future(client.close() if isinstance(client, AIOKafkaAdminClient) else client.stop())
    await asyncio.wait([closing], timeout=seconds)
    if not closing.cancel() and not closing.cancelled():
        closing.exception()  # Retrieved, so that asyncio does not log it.
