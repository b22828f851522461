"""Pauses the crawls on a local broker before its disk fills: Kafka stops at the first write that fails."""

import asyncio
import logging
import shutil
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.worker_settings import WorkerSettings
from crawlpipe.runtime.control.update_crawl import crawls_named, pause_crawls
from crawlpipe.runtime.control.write_crawls import update_crawls
from crawlpipe.runtime.logs import tell_user

# Room for the local stores' journals, and for compaction, which copies a segment.
MAX_RESERVE_BYTES = 512 * 2**20
MIN_RESERVE_BYTES = 48 * 2**20
WRITTEN_PER_BYTE = 1 + 4 / 3  # A body goes to `fetched`, and as base64 into its result.
MAX_DISK_SHARE_IN_FLIGHT = 1 / 4
MIN_BYTES_IN_FLIGHT = 1_000_000
CHECK_SECONDS = 0.2

MeasureDisk = Callable[[Path], tuple[int, int, int]]  # Returns bytes: total, used and free.


def fit_to_disk(settings: WorkerSettings, workers: int, disk_bytes: int) -> WorkerSettings:
    """Lowers `network.max_bytes_in_flight` on a disk so small that the reserve would leave no room to crawl."""
    most = max(MIN_BYTES_IN_FLIGHT, int(disk_bytes * MAX_DISK_SHARE_IN_FLIGHT / WRITTEN_PER_BYTE / max(workers, 1)))
    network = replace(settings.network, max_bytes_in_flight=min(most, settings.network.max_bytes_in_flight))
    return replace(settings, network=network)


def is_nearly_full(folder: Path) -> bool:
    """Whether the disk is into the part of the reserve that is not for responses. The crawls are paused by then."""
    total, _, free = shutil.disk_usage(folder)
    return free < _base_reserve(total)


def _base_reserve(total: int) -> int:
    return min(MAX_RESERVE_BYTES, max(MIN_RESERVE_BYTES, total // 4))


async def guard_disk(
    pipeline: Pipeline, folder: Path, in_flight: Callable[[], int], measure: MeasureDisk = shutil.disk_usage
) -> NoReturn:
    """Pauses the active crawls when the disk is nearly full, and resumes only those when it has room again.

    `in_flight` returns the most bytes of bodies that all workers hold. Those are still written after a pause.
    """
    paused: set[str] = set()
    while True:
        total, _, free = measure(folder)
        base = _base_reserve(total)
        reserve = base + round(in_flight() * WRITTEN_PER_BYTE)
        enough = reserve + base // 2  # More than the reserve, so that a crawl does not flap.
        if free < reserve:
            await pipeline.refresh_tables()
            if names := await pause_crawls(pipeline, pipeline.active_crawls(), for_disk=True):
                paused.update(names)
                tell_user(
                    f"Paused the {crawls_named(names)}: the disk that holds {folder} has only {free // 2**20} MiB "
                    f"free. Work goes on when {enough // 2**20} MiB are; `crawlpipe prune` deletes old records.",
                    logging.WARNING,
                )
        elif paused and free >= enough:
            await _resume(pipeline, paused)
            paused.clear()
        await asyncio.sleep(CHECK_SECONDS)


async def _resume(pipeline: Pipeline, names: Collection[str]) -> None:
    """Resumes those whose state no command has set since they were paused."""

    def resume(crawl: Crawl) -> Crawl | None:
        if crawl.paused_for_disk:
            return replace(crawl, state="running", paused_for_disk=False)
        return crawl if crawl.revision else None

    updates = await update_crawls(pipeline, sorted(names), resume)
    if resumed := [name for name, update in updates.items() if update.before.paused_for_disk]:
        tell_user(f"Resumed the {crawls_named(resumed)}: the disk has room again.")
