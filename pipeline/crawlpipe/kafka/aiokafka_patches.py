"""Faults of the pinned aiokafka that have no way round them through its public API."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import zstandard
from aiokafka import AIOKafkaProducer, errors
from aiokafka.conn import AIOKafkaConnection, CloseReason
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.default_records import DefaultRecordBatchBuilder

_plain_send = AIOKafkaConnection.send
_plain_ask = GroupCoordinator._send_req


def mend_aiokafka() -> None:
    PartitionRecords._contains_abort_marker = _contains_abort_marker
    AIOKafkaConnection.send = _send
    GroupCoordinator._send_req = _ask
    sys.modules[DefaultRecordBatchBuilder.__module__].zstd_encode = _compress  # type: ignore[attr-defined]


@contextmanager
def true_faults(producer: AIOKafkaProducer) -> Iterator[None]:
    """A transaction fails in the background, as when it is fenced. aiokafka then blames the next call for misuse."""
    try:
        yield
    except (errors.IllegalOperation, AssertionError):
        ending = producer._txn_manager._transaction_waiter
        if ending and ending.done() and not ending.cancelled() and (fault := ending.exception()):
            raise fault from None
        raise


def _compress(payload: bytes) -> bytes:
    """aiokafka has no setting for the level. On pages, level 1 takes two thirds of the time, for 7% more bytes."""
    return zstandard.compress(payload, 1)


def _contains_abort_marker(_: PartitionRecords, batch: Any) -> bool:
    """Compaction can keep the batch of a transaction's marker and drop its record.

    Kafka's own client passes over such a batch. aiokafka raises, so that no reader could ever get past it.
    """
    marker = next(batch, None)
    return marker is not None and ControlRecord.parse(marker.key) == ABORT_MARKER


def _send(connection: AIOKafkaConnection, request: Any, expect_response: bool = True) -> Any:
    """aiokafka learns of a reset a moment after its transport, and uvloop meets a write then with RuntimeError.

    Once closed, the connection raises the error on which every client connects again.
    """
    if connection._writer is not None and connection._writer.is_closing():
        connection.close(reason=CloseReason.CONNECTION_BROKEN)
    return _plain_send(connection, request, expect_response)


async def _ask(coordinator: GroupCoordinator, request: Any) -> Any:
    """A coordinator that is starting or has moved answers with an error and no offsets.

    aiokafka takes that for a group that has never committed, whose agent would then read its whole topic again.
    """
    response = await _plain_ask(coordinator, request)
    if isinstance(request, OffsetFetchRequest) and response.API_VERSION > 1 and response.error_code:
        fault = errors.for_code(response.error_code)
        if fault in (errors.NotCoordinatorError, errors.CoordinatorNotAvailableError):
            coordinator.coordinator_dead()
        raise fault(coordinator.group_id)
    return response
