"""The cache folder, atomic writes, and readable errors for a folder that cannot be used."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crawlpipe.model.errors import CrawlpipeError


def cache_folder() -> Path:
    if chosen := os.environ.get("CRAWLPIPE_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "crawlpipe"


def write_atomically(path: Path, text: str) -> None:
    """Replaces `path` atomically, even across a power cut. The caller must be its only writer."""
    draft = path.with_name(f"{path.name}.draft")
    with draft.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


@contextmanager
def explain_os_errors(folder: Path) -> Iterator[None]:
    """Turns a full disk, a missing permission or the like into a CrawlpipeError that names the folder."""
    try:
        yield
    except OSError as error:
        cause = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror or str(error)
        raise CrawlpipeError(f"Cannot use the folder {folder}: {cause[:1].lower()}{cause[1:]}.") from error
