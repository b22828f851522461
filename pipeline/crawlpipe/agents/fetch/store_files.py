"""Where a worker keeps its local stores, and the marker file that shows a restore's progress."""

from contextlib import suppress
from pathlib import Path

from crawlpipe.kafka.pipeline import Pipeline

_STEP_SUFFIX = ".restored"


def store_path(pipeline: Pipeline, folder: Path, partition: int) -> Path:
    return folder / f"{pipeline.cluster.topic('frontier')}-{partition}.sqlite"


def last_restore_progress(path: Path) -> float:
    """When a restore of this store last got further, or 0. No checkpoint shows it, and another process may ask."""
    try:
        return path.with_suffix(_STEP_SUFFIX).stat().st_mtime
    except OSError:
        return 0.0


def mark_restore_progress(path: Path) -> None:
    with suppress(OSError):  # Only the health check reads it.
        path.with_suffix(_STEP_SUFFIX).touch()


def store_folders(folder: Path) -> list[Path]:
    """Every one that a worker has claimed, now or earlier."""
    return list(folder.glob("workers/*/"))
