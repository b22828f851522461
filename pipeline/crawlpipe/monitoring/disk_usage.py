"""Measures the disk space that the topics and the data folder use."""

import asyncio
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from crawlpipe.kafka.admin.topic_sizes import topic_bytes
from crawlpipe.kafka.pipeline import Pipeline

_BLOCK_BYTES = 512


@dataclass(frozen=True)
class DiskUsage:
    """Sizes in bytes, or None where unknown."""

    topic_bytes: int | None
    folder_bytes: int | None = None  # The local broker's data folder, with the workers' stores.
    free_bytes: int | None = None  # Where that folder is.


async def measure_disk(pipeline: Pipeline, folder: Path) -> DiskUsage:
    topics = await topic_bytes(pipeline.cluster, pipeline.layout)
    if not pipeline.cluster.local:
        return DiskUsage(topics)
    return DiskUsage(topics, await asyncio.to_thread(_folder_bytes, folder), shutil.disk_usage(folder).free)


def _folder_bytes(folder: Path) -> int:
    """Sums the allocated blocks, since Kafka's indexes are sparse files that claim 10 MB each."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # Compaction deletes files at any time.
                total += os.lstat(os.path.join(parent, name)).st_blocks * _BLOCK_BYTES
    return total
