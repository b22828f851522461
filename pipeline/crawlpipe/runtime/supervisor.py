"""Starts a command's worker processes, and restarts those that die."""

import logging
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import msgspec

from crawlpipe.model.errors import EXIT_USAGE, CrawlpipeError, UsageError
from crawlpipe.runtime.local.child_processes import ChildProcess, describe_exit, stop_all

MAX_EARLY_DEATHS = 5
STEADY_SECONDS = 10.0  # A death sooner than this after the start is an early one.
FIRST_BACKOFF_SECONDS = 0.25
MAX_STOP_SECONDS = 2.0

_WORKER_COMMAND = (sys.executable, "-P", "-m", "crawlpipe.runtime.worker_main")

log = logging.getLogger(__name__)


class WorkerLaunch(msgspec.Struct, frozen=True):
    """A worker process's arguments. They go to its standard input, since the settings hold secrets."""

    broker: str | None
    data: str
    prefix: str
    settings: msgspec.Raw
    log_format: str
    # Where it writes why it refuses its settings. Only workers load processors, and the parent reports it once for all.
    error_file: str = msgspec.field(default_factory=lambda: f"{tempfile.gettempdir()}/crawlpipe-{secrets.token_hex(8)}")


@dataclass(slots=True)
class _SupervisedWorker:
    child: ChildProcess | None = None  # None until it is started or restarted.
    start_time: float = 0.0  # When the child was started, or when the next one may be.
    early_deaths: int = 0


class Supervisor:
    """Keeps `count` worker processes running."""

    def __init__(
        self,
        launch: WorkerLaunch,
        count: int,
        argv: Sequence[str] = _WORKER_COMMAND,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.count, self._argv, self._clock = count, argv, clock
        self._stdin, self._error_file = msgspec.json.encode(launch), Path(launch.error_file)
        self._workers = [_SupervisedWorker() for _ in range(count)]

    @property
    def pids(self) -> list[int]:
        return [worker.child.process.pid for worker in self._workers if worker.child and worker.child.alive()]

    def start_missing(self) -> None:
        """Starts each worker that is not running, once its backoff is over. Raises if restarts cannot help."""
        for worker in self._workers:
            if worker.child and not worker.child.alive():
                self._schedule_restart(worker, worker.child)
            if worker.child is None and self._clock() >= worker.start_time:
                worker.child, worker.start_time = self._spawn(), self._clock()

    def stop(self) -> None:
        workers, self._workers = self._workers, []
        stop_all([worker.child for worker in workers if worker.child], MAX_STOP_SECONDS)
        self._error_file.unlink(missing_ok=True)

    def _schedule_restart(self, worker: _SupervisedWorker, dead: ChildProcess) -> None:
        dead.kill()  # Its own children may still run.
        code, now = dead.process.returncode, self._clock()
        if code == EXIT_USAGE and self._error_file.exists():  # The code alone may come from a processor's C library.
            raise UsageError(self._error_file.read_text().partition("\n")[0])
        worker.early_deaths = worker.early_deaths + 1 if now - worker.start_time < STEADY_SECONDS else 0
        if worker.early_deaths >= MAX_EARLY_DEATHS:
            raise CrawlpipeError(f"A worker keeps dying soon after it starts, last with {describe_exit(code)}.")
        log.warning("The worker %d has died. Another takes its place.", dead.process.pid)
        worker.child = None
        worker.start_time = now + (FIRST_BACKOFF_SECONDS * 2 ** (worker.early_deaths - 1) if worker.early_deaths else 0)

    def _spawn(self) -> ChildProcess:
        try:
            # The parent's standard output carries data, so what a processor prints goes to standard error.
            child = ChildProcess(self._argv, stdin=subprocess.PIPE, stdout=2)
        except OSError as error:
            raise CrawlpipeError(f"Cannot start a worker with {self._argv[0]}: {error.strerror}.") from error
        # In a thread, since writing more than a pipe holds blocks until the worker reads.
        threading.Thread(target=_write_and_close, args=(child.process.stdin, self._stdin), daemon=True).start()
        return child


def _write_and_close(pipe: IO[bytes], data: bytes) -> None:
    with suppress(BrokenPipeError), pipe:
        pipe.write(data)
