"""Pauses the crawls on a local broker before its disk fills: Kafka stops at the first write that fails."""

import asyncio
import logging
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.runtime.control.update_crawl import pause_crawls, store_crawl
from crawlpipe.runtime.logs import tell_user

# Room for the responses under way, for the local stores' journals, and for compaction, which copies a segment.
MAX_RESERVE_BYTES = 512 * 2**20
MIN_RESERVE_BYTES = 48 * 2**20
CHECK_SECONDS = 0.2

MeasureDisk = Callable[[Path], tuple[int, int, int]]  # Returns bytes: total, used and free.


async def guard_disk(pipeline: Pipeline, folder: Path, measure: MeasureDisk = shutil.disk_usage) -> NoReturn:
    """Pauses the active crawls when the disk is nearly full, and resumes only those when it has room again."""
    paused: set[str] = set()
    while True:
        total, _, free = measure(folder)
        reserve = min(MAX_RESERVE_BYTES, max(MIN_RESERVE_BYTES, total // 4))
        enough = reserve * 3 // 2  # More than the reserve, so that a crawl does not flap.
        if free < reserve:
            await pipeline.refresh_tables()
            for name in await pause_crawls(pipeline, pipeline.active_crawls()):
                paused.add(name)
                tell_user(
                    f"Paused the crawl {name}: the disk that holds {folder} has only {free // 2**20} MiB free. "
                    f"It goes on when {enough // 2**20} MiB are; `crawlpipe prune` frees what old records take.",
                    logging.WARNING,
                )
        while paused and free >= enough:
            await _resume(pipeline, paused.pop())
        await asyncio.sleep(CHECK_SECONDS)


async def _resume(pipeline: Pipeline, name: str) -> None:
    await pipeline.crawls.refresh()
    if (crawl := pipeline.crawls.named(name)).state == "paused":
        await store_crawl(pipeline, replace(crawl, state="running"))
        tell_user(f"Resumed the crawl {name}: the disk has room again.")
