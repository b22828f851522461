"""How far a command has read the log, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from crawlpipe.cli.terminal import say
from crawlpipe.history.log.reader import LogReader
from crawlpipe.kafka.pipeline import Pipeline

FRAME_SECONDS = 0.25
LINE_SECONDS = 5.0


class Meter:
    """One line that is redrawn on a terminal, and a line now and then elsewhere."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._shown, self._drawn = time.monotonic(), False

    def report(self, topic: str, share: float) -> None:
        if share >= 1:
            self.clear()
        elif time.monotonic() - self._shown >= (FRAME_SECONDS if self._live else LINE_SECONDS):
            self._shown, line = time.monotonic(), f"Reading {topic}: {share:.0%}"
            self._draw(line) if self._live else say(line)

    def clear(self) -> None:
        if self._drawn:
            self._draw("")

    def _draw(self, line: str) -> None:
        """The cursor goes back to the line's start, so whatever is printed next takes its place."""
        self._drawn = bool(line)
        print(f"\x1b[K{line}", end="\r", file=sys.stderr, flush=True)


@contextmanager
def metered(pipeline: Pipeline, partial: bool = False) -> Iterator[LogReader]:
    meter = Meter()
    try:
        yield LogReader(pipeline, partial, meter.report)
    finally:
        meter.clear()
