"""A temporary SQLite file, for whatever grows with the crawl and so must stay out of memory."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from crawlpipe.model.errors import CrawlpipeError


@contextmanager
def temp_database(schema: str) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect("")) as database:
            database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -1000; {schema}")
            yield database
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN")):
            raise
        message = f"A temporary file cannot be written ({error}): set TMPDIR to a folder with room."
        raise CrawlpipeError(message) from None
