"""Frees the disk that deleted records take, while the local broker is stopped.

Kafka removes only whole segments, and never a partition's newest, which is all that a small crawl has.
"""

import os
import shutil
import struct
from pathlib import Path
from typing import BinaryIO

from crawlpipe.runtime.local.kafka.properties import STORAGE

# A record batch starts with its base offset, the length of the rest, 11 other bytes, and its last offset's delta.
_BATCH = struct.Struct(">qi11xi")
_UNCOUNTED = 12  # Bytes of a batch that its length leaves out.
_INDEXES = (".index", ".timeindex", ".txnindex")


def trim_partition(data: Path, topic: str, partition: int, start: int) -> None:
    """Removes the batches that lie wholly before `start`. Kafka rebuilds the indexes of a segment that has none."""
    folder = data / "kafka" / STORAGE / f"{topic}-{partition}"
    for leftover in (*folder.glob("*.deleted"), *folder.glob("*.draft")):
        leftover.unlink()
    for segment in sorted(folder.glob("*.log")):
        with segment.open("rb") as file:
            base = _skip_batches(file, start)
            if base is None:
                return
            _write_successor(file, folder / f"{base:020d}.log")
        for each in (*map(segment.with_suffix, _INDEXES), segment):
            each.unlink(missing_ok=True)


def _skip_batches(file: BinaryIO, start: int) -> int | None:
    """Leaves the file at the first batch to keep. Returns the offset after those skipped, or None for none."""
    size, position, following = os.fstat(file.fileno()).st_size, 0, None
    while len(head := os.pread(file.fileno(), _BATCH.size, position)) == _BATCH.size:
        base, length, delta = _BATCH.unpack(head)
        if base + delta >= start or not _BATCH.size <= _UNCOUNTED + length <= size - position:
            break
        position, following = position + _UNCOUNTED + length, base + delta + 1
    file.seek(position)
    return following


def _write_successor(rest: BinaryIO, path: Path) -> None:
    """It is whole before the old segment goes, so a crash leaves a log that Kafka can open."""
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
