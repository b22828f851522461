"""Counts a page's time in the browser, without its waits for the queue."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    def __init__(self) -> None:
        self._counted, self._since, self.waits = 0.0, time.monotonic(), 0

    @property
    def seconds(self) -> float:
        return self._counted + (0.0 if self.waits else time.monotonic() - self._since)

    @property
    def waited(self) -> float:
        """How long it has now stood still."""
        return time.monotonic() - self._since if self.waits else 0.0

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self._change(1)
        try:
            yield
        finally:
            self._change(-1)

    def _change(self, step: int) -> None:
        if not (self.waits and self.waits + step):
            self._counted, self._since = self.seconds, time.monotonic()
        self.waits += step
