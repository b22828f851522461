"""Worker processes that are restarted when they die."""

import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Self

from crawlpipe.model.errors import WRONG_USAGE, CrawlpipeError
from crawlpipe.runtime.local.child_processes import Child, describe_exit, stop_all

MAX_EARLY_DEATHS = 5
STEADY_SECONDS = 10.0  # A death sooner than this after the start is an early one.
FIRST_BACKOFF_SECONDS = 0.25


@dataclass(slots=True)
class _Slot:
    """The place of one worker. While it is empty, `since` is when it may be filled."""

    child: Child | None = None
    since: float = 0.0
    early_deaths: int = 0


class Workers:
    """`count` copies of a command. Each reads `stdin` as its input."""

    def __init__(
        self,
        argv: Sequence[str],
        count: int,
        stdin: bytes = b"",
        *,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._argv = argv
        self._count = count
        self._stdin = stdin
        self._clock = clock
        self._slots: list[_Slot] = []

    @property
    def pids(self) -> list[int]:
        return [slot.child.process.pid for slot in self._slots if slot.child and slot.child.alive()]

    def start(self) -> None:
        self._slots = self._slots or [_Slot(since=self._clock()) for _ in range(self._count)]
        try:
            self.check()
        except BaseException:
            self.stop()
            raise

    def check(self) -> None:
        """Replace dead workers whose back-off has passed, or raise if that cannot help. Never waits."""
        for slot in self._slots:
            if slot.child and not slot.child.alive():
                self._bury(slot, slot.child)
            if slot.child is None and self._clock() >= slot.since:
                slot.child, slot.since = self._spawn(), self._clock()

    def stop(self, deadline: float = 3.0) -> None:
        """Send SIGTERM, and SIGKILL to those left after `deadline` seconds."""
        slots, self._slots = self._slots, []
        stop_all([slot.child for slot in slots if slot.child], deadline)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _bury(self, slot: _Slot, child: Child) -> None:
        child.kill()
        code, now = child.process.returncode, self._clock()
        if code == WRONG_USAGE:
            raise CrawlpipeError("A worker refused its settings, for the reason above.")
        slot.early_deaths = slot.early_deaths + 1 if now - slot.since < STEADY_SECONDS else 0
        if slot.early_deaths >= MAX_EARLY_DEATHS:
            raise CrawlpipeError(f"A worker keeps dying soon after it starts, last with {describe_exit(code)}.")
        slot.child = None
        slot.since = now + (FIRST_BACKOFF_SECONDS * 2 ** (slot.early_deaths - 1) if slot.early_deaths else 0)

    def _spawn(self) -> Child:
        try:
            # The parent's standard output carries data, so what a processor prints joins standard error.
            child = Child(self._argv, stdin=subprocess.PIPE, stdout=2)
        except OSError as error:
            raise CrawlpipeError(f"Cannot start a worker with {self._argv[0]}: {error.strerror}.") from error
        threading.Thread(target=_feed, args=(child.process.stdin, self._stdin), daemon=True).start()
        return child


def _feed(pipe: IO[bytes], data: bytes) -> None:
    """Runs in a thread, since more than a pipe holds would wait for the worker to read."""
    with suppress(BrokenPipeError), pipe:
        pipe.write(data)
