"""Locks a data folder, publishes its broker's address, and gives each worker a folder for its stores."""

import itertools
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import msgspec

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.local.files import explain_os_errors, write_atomically
from crawlpipe.runtime.local.locks import read_if_locked, share_lock, try_lock

FORMAT = 2

# Long enough for a new holder to write its record, and for a reader to release its shared lock.
_LOCK_TIMEOUT_SECONDS = 0.25
_COUNT_SECONDS = 0.005  # For `count_workers` to release its shared lock.


@dataclass(frozen=True, slots=True)
class FolderHolder:
    """The process that has locked a data folder. `address` is None until it shares its broker."""

    address: str | None
    role: str
    pid: int


class FolderBusy(CrawlpipeError):
    def __init__(self, folder: Path, holder: FolderHolder | None) -> None:
        who = f"crawlpipe process {holder.pid} ({holder.role})" if holder else "another crawlpipe process"
        super().__init__(f"The data folder {folder} is in use by {who}.")


@dataclass(frozen=True, slots=True)
class FolderLock:
    folder: Path
    role: str
    _holder_file: TextIO

    def publish(self, address: str | None) -> None:
        """Tells other commands where this folder's broker listens."""
        with explain_os_errors(self.folder):
            record = msgspec.json.encode(FolderHolder(address, self.role, os.getpid()))
            os.write(self._holder_file.fileno(), record + b"\n")


@contextmanager
def lock_folder(folder: Path, role: str) -> Iterator[FolderLock]:
    """Locks the folder, so that only this process runs its broker. Creates or upgrades it if need be."""
    with ExitStack() as stack:
        with explain_os_errors(folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # Private: the topics may hold cookies.
            stack.enter_context(_lock_or_raise(folder, "lock"))
            if _check_format(folder) != FORMAT:  # Before any record is written that an older release cannot read.
                write_atomically(folder / "format", f"{FORMAT}\n")
            # A new file, so that what a killed holder wrote is never read as this one's.
            (folder / "holder").unlink(missing_ok=True)
            folder_lock = FolderLock(folder, role, stack.enter_context(_lock_or_raise(folder, "holder")))
        folder_lock.publish(None)
        yield folder_lock


def folder_holder(folder: Path) -> FolderHolder | None:
    """Returns the live process that holds the folder, if any."""
    with explain_os_errors(folder):
        _check_format(folder)
        whole_lines = (read_if_locked(folder / "holder") or "").split("\n")[:-1]
    return msgspec.json.decode(whole_lines[-1], type=FolderHolder) if whole_lines else None


def mark_heir(folder: Path) -> TextIO:
    """Says, until the file is closed, that this process will start the broker again if its holder ends."""
    with explain_os_errors(folder):
        return share_lock(folder / "heirs")


def has_heirs(folder: Path) -> bool:
    if not (path := folder / "heirs").exists():
        return False
    with explain_os_errors(folder):
        if file := try_lock(path):
            file.close()
    return file is None


@contextmanager
def claim_worker_folder(folder: Path) -> Iterator[Path]:
    """Locks the first free one of workers/0, workers/1..., so that a restarted worker finds a warm store."""
    with explain_os_errors(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _check_format(folder)
        stores = (folder / "workers" / str(number) for number in itertools.count())
        # The lock lies beside the store, so that a store can be deleted and rebuilt under it.
        store, claim = next(
            (store, claim) for store in stores if (claim := try_lock(store.with_suffix(".lock"), _COUNT_SECONDS))
        )
    with claim:
        with explain_os_errors(folder):
            store.mkdir(exist_ok=True)
        yield store


def count_workers(folder: Path) -> int:
    """Returns how many live workers have a store in the folder."""
    return sum(read_if_locked(path) is not None for path in folder.glob("workers/*.lock"))


def _lock_or_raise(folder: Path, name: str) -> TextIO:
    if file := try_lock(folder / name, _LOCK_TIMEOUT_SECONDS):
        return file
    raise FolderBusy(folder, folder_holder(folder))


def _check_format(folder: Path) -> int | None:
    """Returns the folder's format, or None if it is new. Raises CrawlpipeError if it cannot be read."""
    path = folder / "format"
    try:
        version = int(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        raise CrawlpipeError(f"{folder} is not a crawlpipe data folder: {path} holds no version number.") from None
    if version > FORMAT:
        raise CrawlpipeError(
            f"The data folder {folder} has format {version}, and this crawlpipe reads only up to {FORMAT}: upgrade it."
        )
    return version
