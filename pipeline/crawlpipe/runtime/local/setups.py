"""Keeps each crawl's setup in the data folder: the addresses that its workers may reach, and their processors.

Anyone who can write to Kafka could otherwise run code on the workers, so a setup never goes there. It holds no secret.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.local.files import explain_os_errors
from crawlpipe.runtime.local.locks import read_if_locked, try_lock
from crawlpipe.runtime.local.processor_code import ProcessorCode, code_of_path

MAX_BUSY_SECONDS = 30.0


class Setup(Struct, frozen=True, omit_defaults=True):
    """None stands for what the user did not give."""

    seed_hosts: tuple[str, ...] = ()  # The `hostname:port` of each URL that was typed at `crawl`.
    ranges: tuple[str, ...] | None = None  # The rest of `network.allow`.
    processors: tuple[str, ...] | None = None  # Paths that do not depend on the working folder.
    functions: tuple[str, ...] = ()  # The names of those that were passed to `crawlpipe.crawl`.

    @property
    def addresses(self) -> tuple[str, ...]:
        return (*(self.ranges or ()), *self.seed_hosts)

    @property
    def all_processors(self) -> tuple[str, ...]:
        return (*(self.processors or ()), *self.functions)

    def serves(self, other: "Setup") -> bool:
        return self.all_processors == other.all_processors and set(self.addresses) >= set(other.addresses)

    def over(self, kept: "Setup") -> "Setup":
        """Returns this setup, with the kept one's parts for those that were not given. Seeds' hosts add up."""
        code = kept if self.processors is None else self
        seed_hosts = tuple(dict.fromkeys((*kept.seed_hosts, *self.seed_hosts)))
        return Setup(seed_hosts, kept.ranges if self.ranges is None else self.ranges, code.processors, code.functions)


class RunningSetup(Struct, frozen=True):
    """That of the workers which run in a folder, and the part of it that their user gave."""

    setup: Setup
    given: Setup
    by_crawl: bool = False  # They end with a `crawl` command.


class SetupStore:
    """The setups of one prefix's crawls, and the code that each began with, by crawl id."""

    def __init__(self, folder: Path, prefix: str) -> None:
        self._folder = folder
        self._database, self._running = (folder / "setups" / f"{prefix}{name}" for name in ("crawls.sqlite", "running"))
        self._code_by_setup: dict[Setup, bytes] = {}

    def load(self) -> dict[str, Setup]:
        with self._connect() as database:
            rows = database.execute("SELECT crawl_id, setup FROM setups")
            return {crawl_id: msgspec.json.decode(setup, type=Setup) for crawl_id, setup in rows}

    def save(self, crawl_ids: Iterable[str], setup: Setup, overwrite: bool = True) -> None:
        """Stores the crawls' setup. The code that a crawl began with stays, whatever `overwrite` says."""
        statement = f"INSERT OR {'REPLACE' if overwrite else 'IGNORE'} INTO setups VALUES (?, ?)"
        ids, code = list(crawl_ids), self._code_of(setup)
        with self._connect() as database:
            database.executemany(statement, ((each, msgspec.json.encode(setup).decode()) for each in ids))
            database.executemany("INSERT OR IGNORE INTO code VALUES (?, ?)", ((each, code) for each in ids))

    def delete(self, crawl_ids: Iterable[str]) -> None:
        rows = [(each,) for each in crawl_ids]
        with self._connect() as database:
            for table in ("setups", "code"):
                database.executemany(f"DELETE FROM {table} WHERE crawl_id = ?", rows)

    def code(self, crawl_id: str) -> list[ProcessorCode] | None:
        """Returns the processors that the crawl began with, if they are known."""
        with self._connect() as database:
            row = database.execute("SELECT processors FROM code WHERE crawl_id = ?", (crawl_id,)).fetchone()
            return msgspec.json.decode(row[0], type=list[ProcessorCode]) if row else None

    def replace_code(self, crawl_id: str, code: Sequence[ProcessorCode]) -> None:
        with self._connect() as database:
            database.execute("INSERT OR REPLACE INTO code VALUES (?, ?)", (crawl_id, msgspec.json.encode(code)))

    def _code_of(self, setup: Setup) -> bytes:
        """Reads the files once, since workers keep the code that they loaded at their start."""
        if setup not in self._code_by_setup:
            code = [*map(code_of_path, setup.processors or ()), *map(ProcessorCode, setup.functions)]
            self._code_by_setup[setup] = msgspec.json.encode(code)
        return self._code_by_setup[setup]

    def running(self) -> RunningSetup | None:
        line, whole, _ = (read_if_locked(self._running) or "").partition("\n")
        return msgspec.json.decode(line, type=RunningSetup) if whole else None

    @contextmanager
    def announce(self, running: RunningSetup) -> Iterator[bool]:
        """Tells other commands about this one's workers. Yields False if a command that came first does so."""
        self._code_of(running.setup)
        with explain_os_errors(self._folder):
            if file := try_lock(self._running, 0.05):
                file.truncate(0)
                print(msgspec.json.encode(running).decode(), file=file, flush=True)
        try:
            yield file is not None
        finally:
            if file:
                file.close()

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        with explain_os_errors(self._folder):
            self._database.parent.mkdir(exist_ok=True)
        try:
            with closing(sqlite3.connect(self._database, timeout=MAX_BUSY_SECONDS)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS setups (crawl_id TEXT PRIMARY KEY, setup TEXT)")
                database.execute("CREATE TABLE IF NOT EXISTS code (crawl_id TEXT PRIMARY KEY, processors BLOB)")
                yield database
        except (sqlite3.Error, msgspec.DecodeError) as error:
            raise CrawlpipeError(
                f"Cannot use {self._database}, which has the crawls' addresses and processors: {error}."
            ) from None
