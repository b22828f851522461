"""The `crawl` commands and `crawlpipe.crawl` loops that are running in a data folder. Each holds a locked file."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct, field

from crawlpipe.runtime.local.files import explain_os_errors
from crawlpipe.runtime.local.locks import read_if_locked, try_lock
from crawlpipe.runtime.local.setups import Setup

RETRY_SECONDS = 0.02


class CommandWorkers(Struct, frozen=True):
    """What a command's workers have, or would have. It holds no secret."""

    setup: Setup
    settings: dict[str, str]  # The rest, by key. A secret is a digest.
    code: str  # A digest of the processors' files.
    function_ids: tuple[str, ...]


class CrawlCommand(Struct, frozen=True):
    crawl: str
    workers: CommandWorkers | None  # None if it only reads, or uses the workers of `up`.
    pid: int = field(default_factory=os.getpid)


class CrawlCommands:
    """Those of one prefix."""

    def __init__(self, folder: Path, prefix: str) -> None:
        self._folder, self._files = folder, folder / "commands" / f"{prefix}crawls"

    def running(self) -> list[CrawlCommand]:
        texts = (read_if_locked(path) or "" for path in self._files.glob("*.json"))
        return [msgspec.json.decode(text, type=CrawlCommand) for text in texts if text.endswith("\n")]

    @asynccontextmanager
    async def exclusive(self) -> AsyncIterator[None]:
        """Lets one command at a time join, or act on who has."""
        with explain_os_errors(self._folder):
            while not (lock := try_lock(self._files / "lock")):
                await asyncio.sleep(RETRY_SECONDS)
        with lock:
            yield

    @contextmanager
    def joined(self, command: CrawlCommand) -> Iterator[None]:
        """Lists the command, and deletes the files of those that were killed. Enter it within `exclusive`."""
        path = self._files / f"{secrets.token_hex(8)}.json"
        with explain_os_errors(self._folder):
            for left in [each for each in self._files.glob("*.json") if read_if_locked(each) is None]:
                left.unlink(missing_ok=True)
            file = try_lock(path, timeout=5.0)  # A reader may have it for a moment.
            assert file is not None
            print(msgspec.json.encode(command).decode(), file=file, flush=True)
        with file:
            try:
                yield
            finally:
                path.unlink(missing_ok=True)
