"""Holds a body as it arrives: in memory while the budget has room, and otherwise on disk.

To stop reading would need no disk, but a server gives up on a client that waits, and a body with no stated length
then looks whole.
"""

from typing import BinaryIO

from crawlpipe.http_client.byte_budget import Share
from crawlpipe.http_client.spool import Spool

MIN_SPOOLED_BYTES = 64 * 1024  # So much of a body may always be in memory, and most pages never touch the disk.


class BodyBuffer:
    """The start of the body may be in a file, and the rest is in memory."""

    def __init__(self, share: Share, spool: Spool) -> None:
        self._share, self._spool = share, spool
        self._parts: list[bytes] = []
        self._file: BinaryIO | None = None
        self._spooled = self.size = 0

    def append(self, data: bytes) -> None:
        self._parts.append(data)
        self.size += len(data)
        self._share.hold(len(data))
        crowded = self._file or self._share.held > self._share.limit
        if crowded and self.size - self._spooled > MIN_SPOOLED_BYTES:
            self._move_to_disk()

    def read(self) -> bytes:
        if self._file and self.size > self._spooled:
            self._move_to_disk()
        if not self._file:
            return b"".join(self._parts)
        with open(self._file.fileno(), "rb", closefd=False) as reader:
            return b"".join([reader.read(self._spooled), *self._parts])

    def close(self) -> None:
        """Frees the body, and leaves the buffer empty."""
        self._free_memory()
        if self._file:
            self._file.close()
        self._file, self._spooled, self.size = None, 0, 0

    def _move_to_disk(self) -> None:
        if file := self._spool.write(self._file, self._spooled, self._parts):
            self._free_memory()
            self._file, self._spooled = file, self.size

    def _free_memory(self) -> None:
        self._share.release(self.size - self._spooled)
        self._parts = []
