"""Where a worker keeps its local stores, and the marker file that shows a restore's progress."""

from contextlib import suppress
from pathlib import Path

from crawlpipe.kafka.pipeline import Pipeline

_MARKER_SUFFIX = ".restored"


def store_folders(data_folder: Path) -> list[Path]:
    """Returns the folder of each worker that runs, or has run, in this data folder."""
    return list(data_folder.glob("workers/*/"))


def store_path(pipeline: Pipeline, folder: Path, partition: int) -> Path:
    return folder / f"{pipeline.cluster.topic('frontier')}-{partition}.sqlite"


def last_restore_progress(path: Path) -> float:
    """Returns when a restore of this store last advanced, or 0. The health check may ask from another process."""
    try:
        return path.with_suffix(_MARKER_SUFFIX).stat().st_mtime
    except OSError:
        return 0.0


def mark_restore_progress(path: Path) -> None:
    with suppress(OSError):  # Only the health check reads it.
        path.with_suffix(_MARKER_SUFFIX).touch()
