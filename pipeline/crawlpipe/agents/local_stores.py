"""What an agent does when its local store fails."""

import logging
import sqlite3
from pathlib import Path

import msgspec

from crawlpipe.frontier.restore import delete_store
from crawlpipe.model.errors import CrawlpipeError

MAX_REBUILDS = 2
_WRITE_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY")

log = logging.getLogger(__name__)


def discard_damaged_store(path: Path, partition: int, error: sqlite3.Error | msgspec.DecodeError, count: int) -> None:
    """Deletes a store, for the `count`th time. Raises for an error that a new store would meet as well."""
    if getattr(error, "sqlite_errorname", "").startswith(_WRITE_ERRORS):
        raise CrawlpipeError(f"The local store cannot be written: {error}.") from None
    if isinstance(error, sqlite3.ProgrammingError | sqlite3.InterfaceError):
        raise error
    if count > MAX_REBUILDS:
        raise CrawlpipeError(f"Partition {partition} cannot be restored into {path}: {error}.")
    log.warning("The store of partition %d is rebuilt, since it cannot be used: %s.", partition, error)
    delete_store(path)
