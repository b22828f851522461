"""Temporary files for the bodies that do not fit in memory."""

import errno
import logging
import math
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import BinaryIO

MIN_FREE_BYTES = 2**30  # Or half of a small disk. It is above the level at which the disk guard pauses crawls.
WARN_EVERY_SECONDS = 60.0

log = logging.getLogger(__name__)


class Spool:
    """Its files have no names, so they go when they are closed or the process dies."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._warned_at = -math.inf

    def write(self, file: BinaryIO | None, offset: int, parts: list[bytes]) -> BinaryIO | None:
        """Writes to the file, or to a new one, and returns it. If the disk cannot take it all, returns None."""
        target = file
        try:
            self._check_room()
            data = b"".join(parts)
            target = file or tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
            if os.pwrite(target.fileno(), data, offset) < len(data):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError as error:
            if target and not file:
                target.close()
            self._warn(error)
            return None
        return target

    def _check_room(self) -> None:
        total, _, free = shutil.disk_usage(self._folder or tempfile.gettempdir())
        if free < min(MIN_FREE_BYTES, total // 2):
            raise OSError(errno.ENOSPC, f"Only {free // 2**20} MiB are free")

    def _warn(self, error: OSError) -> None:
        if time.monotonic() > self._warned_at + WARN_EVERY_SECONDS:
            self._warned_at = time.monotonic()
            message = "Bodies beyond network.max_bytes_in_flight stay in memory, since %s cannot take them. %s."
            log.warning(message, self._folder or "the temporary folder", error.strerror)
