"""Subclasses that work round bugs in the pinned aiokafka. Its own classes and modules are never changed.

docs/architecture.md lists the patches. Most have a test that fails once aiokafka no longer needs it.
"""

import asyncio
import inspect
import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FunctionType
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, conn, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.client import AIOKafkaClient, ConnectionGroup
from aiokafka.consumer.fetcher import Fetcher, PartitionRecords
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord

from crawlpipe.kafka.connection import PatchedConnection
from crawlpipe.kafka.consume.bounded_fetcher import BoundedFetcher
from crawlpipe.kafka.sasl.exchange import connect_with_token

WARN_AFTER_SECONDS = 15.0

log = logging.getLogger(__name__)


class _PatchedCoordinator(GroupCoordinator):  # type: ignore[misc]
    async def _send_req(self, request: Any) -> Any:
        """Raises the error with which a coordinator that is starting or has moved answers a request for offsets.

        aiokafka sees only that no offset came, as if none was committed, so an agent would read its whole topic again.
        """
        response = await super()._send_req(request)
        if isinstance(request, OffsetFetchRequest) and response.API_VERSION > 1 and response.error_code:
            error = errors.for_code(response.error_code)
            if error in (errors.NotCoordinatorError, errors.CoordinatorNotAvailableError):
                self.coordinator_dead()
            raise error(self.group_id)
        return response


class _PatchedRecords(PartitionRecords):  # type: ignore[misc]
    def _contains_abort_marker(self, batch: Any) -> bool:
        """Returns False for a control batch that compaction has emptied. aiokafka raises, and never gets past it."""
        marker = next(batch, None)
        return marker is not None and ControlRecord.parse(marker.key) == ABORT_MARKER


@contextmanager
def raising_transaction_error(producer: AIOKafkaProducer) -> Iterator[None]:
    """Raises the error that ended a transaction in the background, such as fencing. aiokafka blames the next call."""
    try:
        yield
    except (errors.IllegalOperation, AssertionError):
        waiter = producer._txn_manager._transaction_waiter
        if waiter and waiter.done() and not waiter.cancelled() and (error := waiter.exception()):
            raise error from None
        raise


def _with_globals(function: Callable[..., Any], **replacements: object) -> Callable[..., Any]:
    """Returns a copy of an aiokafka function in which those global names mean something else.

    aiokafka has no hook for the classes that a client creates, and uses a connection before it returns it.
    """
    plain = inspect.unwrap(function)
    assert replacements.keys() <= set(plain.__code__.co_names), f"{plain.__qualname__} has changed"
    copy = FunctionType(plain.__code__, plain.__globals__ | replacements, None, plain.__defaults__, plain.__closure__)
    copy.__kwdefaults__ = plain.__kwdefaults__
    return copy


_create_connection = _with_globals(conn.create_conn, AIOKafkaConnection=PatchedConnection)


async def create_connection(host: str, port: int, **options: Any) -> Any:
    connect, tokens = partial(_create_connection, host, port, **options), options.get("sasl_oauth_token_provider")
    return await (connect_with_token(connect, tokens) if tokens else connect())


class _PatchedClient(AIOKafkaClient):  # type: ignore[misc]
    bootstrap = _with_globals(AIOKafkaClient.bootstrap, create_conn=create_connection)
    _connect = _with_globals(AIOKafkaClient._get_conn, create_conn=create_connection)
    _failing_since = math.inf

    async def _get_conn(self, node_id: int, **options: Any) -> Any:
        """Warns while no broker can be reached. aiokafka retries for ever, and logs each attempt as an error."""
        if existing := self._conns.get((node_id, options.get("group", ConnectionGroup.DEFAULT))):
            existing.close_if_session_is_ending()
        connection, now = await self._connect(node_id, **options), time.monotonic()
        self._failing_since = math.inf if connection else min(self._failing_since, now)
        if now - self._failing_since > WARN_AFTER_SECONDS:
            log.warning("No broker of %s can be reached: still trying.", ",".join(self._bootstrap_servers))
            self._failing_since = now
        return connection


class _PatchedFetcher(BoundedFetcher):
    _proc_fetch_request = _with_globals(Fetcher._proc_fetch_request, PartitionRecords=_PatchedRecords)


class PatchedAdminClient(AIOKafkaAdminClient):  # type: ignore[misc]
    __init__ = _with_globals(AIOKafkaAdminClient.__init__, AIOKafkaClient=_PatchedClient)


class PatchedConsumer(AIOKafkaConsumer):  # type: ignore[misc]
    __init__ = _with_globals(AIOKafkaConsumer.__init__, AIOKafkaClient=_PatchedClient)
    start = _with_globals(AIOKafkaConsumer.start, Fetcher=_PatchedFetcher, GroupCoordinator=_PatchedCoordinator)

    async def ask_coordinator(self, request: Any) -> Any:
        """Sends a request on the group's connection, where no long poll is ahead of it."""
        await self._coordinator.ensure_coordinator_known()
        return await self._coordinator._send_req(request)

    async def rejoin(self) -> None:
        """Gives the partitions up, and takes them again at their committed offsets."""
        await self._client.force_metadata_update()
        self._coordinator.request_rejoin()


class PatchedProducer(AIOKafkaProducer):  # type: ignore[misc]
    __init__ = _with_globals(AIOKafkaProducer.__init__, AIOKafkaClient=_PatchedClient)

    async def stop(self) -> None:
        """Ends even if its caller cannot wait for the last writes. aiokafka would stay connected, and keep trying."""
        try:
            await super().stop()
        except asyncio.CancelledError:
            await self._sender.close()
            await self.client.close()
            raise
