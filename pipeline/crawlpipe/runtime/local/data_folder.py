"""Who holds a data folder, where its broker listens, and which local store a worker gets."""

import itertools
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TextIO

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.local.files import using, write_whole
from crawlpipe.runtime.local.locks import lock, read_if_locked

FORMAT = 1

# Long enough for a new holder to have said who it is, and for a reader to have let go.
_PATIENCE = 0.25


@dataclass(frozen=True, slots=True)
class FolderHolder:
    """A folder's holder. `address` is None until it has published its broker's."""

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
    _notices: TextIO

    def publish(self, address: str | None) -> None:
        """Tell other commands where this folder's broker listens."""
        with using(self.folder):
            notice = json.dumps(asdict(FolderHolder(address, self.role, os.getpid())))
            os.write(self._notices.fileno(), f"{notice}\n".encode())


@contextmanager
def lock_folder(folder: Path, role: str) -> Iterator[FolderLock]:
    """Be the one process that runs this folder's broker. The folder is made if need be."""
    with ExitStack() as held:
        with using(folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # Private: the topics may hold cookies.
            held.enter_context(_take(folder, "lock"))
            _stamp_format(folder)
            # A new file, so that what a killed holder wrote is never read as this one's.
            (folder / "holder").unlink(missing_ok=True)
            holding = FolderLock(folder, role, held.enter_context(_take(folder, "holder")))
        holding.publish(None)
        yield holding


def folder_holder(folder: Path) -> FolderHolder | None:
    """The live process that holds the folder, if any."""
    with using(folder):
        _check_format(folder)
        whole_lines = (read_if_locked(folder / "holder") or "").split("\n")[:-1]
    if not whole_lines:
        return None
    notice = json.loads(whole_lines[-1])
    return FolderHolder(notice["address"], notice["role"], notice["pid"])


@contextmanager
def claim_store(folder: Path) -> Iterator[Path]:
    """The first of workers/0, workers/1... that no worker has, so that a restarted worker finds a warm store."""
    with using(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _check_format(folder)
        stores = (folder / "workers" / str(number) for number in itertools.count())
        # The lock lies beside the store, so that a store can be deleted and rebuilt under it.
        store, claim = next((store, claim) for store in stores if (claim := lock(store.with_suffix(".lock"))))
    with claim:
        with using(folder):
            store.mkdir(exist_ok=True)
        yield store


def _take(folder: Path, name: str) -> TextIO:
    if taken := lock(folder / name, _PATIENCE):
        return taken
    raise FolderBusy(folder, folder_holder(folder))


def _stamp_format(folder: Path) -> None:
    _check_format(folder)
    if not (folder / "format").exists():
        write_whole(folder / "format", f"{FORMAT}\n")


def _check_format(folder: Path) -> None:
    stamp = folder / "format"
    try:
        version = int(stamp.read_bytes())
    except FileNotFoundError:
        return
    except ValueError:
        raise CrawlpipeError(f"{folder} is not a crawlpipe data folder: {stamp} holds no version number.") from None
    if version > FORMAT:
        raise CrawlpipeError(
            f"The data folder {folder} has format {version}, and this crawlpipe reads only up to {FORMAT}: upgrade it."
        )
