"""Encodes a record batch in version 2 of Kafka's format, compressed with zstd where that pays.

aiokafka's builder has no setting for zstd's level, compresses what is compressed already, and copies each value thrice.
"""

import struct
import threading
from collections.abc import Sequence

import zstandard
from aiokafka.record.default_records import DefaultRecordBase as Format
from aiokafka.record.util import calc_crc32c, encode_varint

ZSTD_LEVEL = 1  # On pages, it takes two thirds of the time of level 3, for 7% more bytes.
MIN_COMPRESSED_BYTES = 2048  # The broker sets up a decompressor for each batch, however small.
MAX_COMPRESSED_SHARE = 0.9  # Of the size. Less gain is not worth what the broker and each consumer spend on it.

_MAGIC, _NO_LEADER_EPOCH = 2, -1


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(ZSTD_LEVEL)  # Reused for speed, and not thread-safe.


class BatchBuilder:
    """Takes the place of aiokafka's `BatchBuilder` in `send_batch`. All its records have one timestamp."""

    _thread = _PerThread()

    def __init__(self, timestamp: int, transactional: bool) -> None:
        self._timestamp, self._attributes = timestamp, Format.TRANSACTIONAL_MASK * transactional
        self._parts: list[bytes | bytearray] = []
        self._count, self._producer_state = 0, (-1, -1, 0)
        self._built: bytearray | None = None

    def append(self, key: bytes, value: bytes | None, headers: Sequence[tuple[str, bytes]]) -> None:
        length, head, tail = bytearray(), bytearray(2), bytearray()  # No attributes, and no time since the first.
        encode_varint(self._count, head.append)
        _write_sized(key, head)
        encode_varint(-1 if value is None else len(value), head.append)
        encode_varint(len(headers), tail.append)
        for name, content in headers:
            _write_sized(name.encode(), tail)
            _write_sized(content, tail)
        encode_varint(len(head) + len(value or b"") + len(tail), length.append)
        self._parts += length, head, value or b"", tail
        self._count += 1

    # The rest is what aiokafka's producer calls.

    def record_count(self) -> int:
        return self._count

    def close(self) -> None:
        """Does nothing: only whole batches are sent, so aiokafka never appends to one."""

    def closed(self) -> bool:
        return True

    def _set_producer_state(self, producer_id: int, epoch: int, first_sequence: int) -> None:
        self._producer_state = producer_id, epoch, first_sequence

    def _build(self) -> bytearray:
        """Returns the batch, and the same again for a retry."""
        if self._built is None:
            self._built = self._with_header(*self._take_records())
        return self._built

    def _take_records(self) -> tuple[bytes, int]:
        """Returns the records and their codec."""
        plain, self._parts = b"".join(self._parts), []
        if len(plain) >= MIN_COMPRESSED_BYTES:
            compressed = self._thread.compressor.compress(plain)
            if len(compressed) <= MAX_COMPRESSED_SHARE * len(plain):
                return compressed, Format.CODEC_ZSTD
        return plain, Format.CODEC_NONE

    def _with_header(self, records: bytes, codec: int) -> bytearray:
        length = Format.HEADER_STRUCT.size - Format.AFTER_LEN_OFFSET + len(records)
        checked = self._attributes | codec, self._count - 1, self._timestamp, self._timestamp, *self._producer_state
        batch = bytearray(Format.HEADER_STRUCT.pack(0, length, _NO_LEADER_EPOCH, _MAGIC, 0, *checked, self._count))
        batch += records
        struct.pack_into(">I", batch, Format.CRC_OFFSET, calc_crc32c(memoryview(batch)[Format.ATTRIBUTES_OFFSET :]))
        return batch


def _write_sized(data: bytes, out: bytearray) -> None:
    encode_varint(len(data), out.append)
    out += data
