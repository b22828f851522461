"""File locks, which the kernel releases when their holder dies, so that none goes stale."""

import fcntl
import time
from pathlib import Path
from typing import TextIO


def try_lock(path: Path, timeout: float = 0.0) -> TextIO | None:
    """Opens and locks `path`. Returns None if it is still held after `timeout` seconds. Closing unlocks."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("a+", encoding="utf-8", errors="replace")
    deadline = time.monotonic() + timeout
    while not _try_flock(file, fcntl.LOCK_EX):
        if time.monotonic() >= deadline:
            file.close()
            return None
        time.sleep(0.01)
    return file


def share_lock(path: Path) -> TextIO:
    """Opens `path` with a lock that any number of processes can hold at once."""
    file = path.open("a+", encoding="utf-8")
    fcntl.flock(file, fcntl.LOCK_SH)
    return file


def read_if_locked(path: Path) -> str | None:
    """Returns what the holder of `path` wrote in it, or None if nobody holds it."""
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            return None if _try_flock(file, fcntl.LOCK_SH) else file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def _try_flock(file: TextIO, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
