"""Frees the disk that deleted records take, while the local broker is stopped.

Kafka removes only whole segments, and never a partition's newest, which is all that a small crawl has.
"""

import os
import shutil
import struct
from pathlib import Path
from typing import BinaryIO

from crawlpipe.runtime.local.kafka.properties import STORAGE_FOLDER

# A record batch starts with its base offset, the length of the rest, 11 other bytes, and its last offset's delta.
_BATCH_HEADER = struct.Struct(">qi11xi")
_LOG_OVERHEAD = 12  # Bytes of a batch that its length leaves out.
_INDEXES = (".index", ".timeindex", ".txnindex")


def trim_partition(data: Path, topic: str, partition: int, start: int) -> None:
    """Removes the batches that lie wholly before `start`. Kafka rebuilds the indexes of a segment that has none."""
    folder = data / "kafka" / STORAGE_FOLDER / f"{topic}-{partition}"
    for leftover in (*folder.glob("*.deleted"), *folder.glob("*.draft")):
        leftover.unlink()
    for segment in sorted(folder.glob("*.log")):
        with segment.open("rb") as file:
            base = _skip_batches(file, start)
            if base is None:
                return
            _write_segment(file, folder / f"{base:020d}.log")
        for each in (*map(segment.with_suffix, _INDEXES), segment):
            each.unlink(missing_ok=True)


def _skip_batches(file: BinaryIO, start: int) -> int | None:
    """Seeks to the first batch to keep. Returns the offset after those skipped, or None if there are none."""
    size, position, next_offset = os.fstat(file.fileno()).st_size, 0, None
    while len(head := os.pread(file.fileno(), _BATCH_HEADER.size, position)) == _BATCH_HEADER.size:
        base, length, delta = _BATCH_HEADER.unpack(head)
        if base + delta >= start or not _BATCH_HEADER.size <= _LOG_OVERHEAD + length <= size - position:
            break
        position, next_offset = position + _LOG_OVERHEAD + length, base + delta + 1
    file.seek(position)
    return next_offset


def _write_segment(rest: BinaryIO, path: Path) -> None:
    """Writes the new segment atomically. The old one goes only afterwards, so a crash leaves a usable log."""
    if path.exists():
        return
    draft = path.with_suffix(".draft")
    try:
        with draft.open("wb") as file:
            shutil.copyfileobj(rest, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
