"""Decodes records of `frontier` and `hosts`. One that no frontier wrote is reported and skipped, as in a restore."""

import logging
from collections.abc import Callable
from typing import TypeVar

from crawlpipe.frontier.records import HostRecord, decode_host_record
from crawlpipe.model.messages import Record

_T = TypeVar("_T")

log = logging.getLogger(__name__)


def decode_state(record: Record, decode: Callable[[str, bytes], _T]) -> _T | None:
    """Returns what `decode` makes of the key and value, or None for a tombstone or a stray record."""
    try:
        return decode((record.key or b"").decode(), record.value) if record.value else None
    except (ValueError, RecursionError) as error:
        partition, offset = record.place
        log.warning("Offset %d of partition %d of %s is rejected: %s.", offset, partition, record.topic, error)
        return None


def host_record_in(record: Record) -> HostRecord | None:
    return decode_state(record, decode_host_record)
