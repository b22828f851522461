"""Progress on standard error: a live display on a terminal, and a plain line now and then anywhere else.

rich is slow to import, so it is imported only once there is something to draw.
"""

from __future__ import annotations

import asyncio
import sys
import time
from collections.abc import Awaitable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, NoReturn

from crawlpipe.cli.failure_causes import report_retry_causes
from crawlpipe.cli.status_text import current_wait, group_rows, headline, progress_line
from crawlpipe.history.log.reader import LogReader
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.task_group import TaskGroup, cancel_tasks
from crawlpipe.model.display_text import escape_controls
from crawlpipe.monitoring.crawl_status import CrawlStatus, crawl_status
from crawlpipe.monitoring.status_watch import StatusWatch
from crawlpipe.runtime.logs import log_format, tell_user

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

FRAME_SECONDS = 0.25
LINE_SECONDS = 5.0

_COLOURS = {"successful": "green", "failure": "red", "disregard": "blue"}


def _can_draw() -> bool:
    return sys.stderr.isatty() and log_format() == "plain"


def _live_display(auto_refresh: bool) -> Live:
    """Returns a display that erases itself when stopped, and leaves standard output alone."""
    from rich.console import Console
    from rich.live import Live

    return Live(console=Console(stderr=True), auto_refresh=auto_refresh, transient=True, redirect_stdout=False)


@contextmanager
def reader_with_progress(pipeline: Pipeline, partial: bool = False, to_stdout: bool = False) -> Iterator[LogReader]:
    """Yields a log reader that shows how far it has read. `to_stdout` says that rows are printed during the read."""
    if to_stdout and sys.stdout.isatty() and _can_draw():  # A redraw would erase part of a row.
        yield LogReader(pipeline, partial)
    else:
        with closing(_ReadProgress()) as progress:
            yield LogReader(pipeline, partial, progress.update)


class _ReadProgress:
    def __init__(self) -> None:
        self._display: Live | None = None
        self._printed_at = time.monotonic()

    def update(self, topic: str, fraction: float) -> None:
        line = f"Reading {topic}: {fraction:.0%}"
        if fraction >= 1:
            self.close()
        elif _can_draw():
            from rich.text import Text

            self._display = self._display or _live_display(auto_refresh=True)
            self._display.update(Text(line, end="\r"))  # What a piped program prints then overwrites the line.
            self._display.start()
        elif time.monotonic() - self._printed_at >= LINE_SECONDS:
            self._printed_at = time.monotonic()
            tell_user(line)

    def close(self) -> None:
        if self._display:
            self._display.stop()


async def with_progress(pipeline: Pipeline, tasks: TaskGroup, name: str, work: Awaitable[None]) -> CrawlStatus:
    """Shows a crawl's progress until `work` ends, and returns its status then. The tables must be followed."""
    watch = StatusWatch(pipeline, name)
    display = _draw_status(watch) if _can_draw() else _print_status(watch)
    running = [tasks.spawn(each) for each in (display, report_retry_causes(pipeline, name), watch.follow_agents())]
    try:
        await tasks.watch(work)
    finally:
        await cancel_tasks(*running)
    return crawl_status(pipeline, pipeline.crawls.named(name), time.time())


async def _print_status(watch: StatusWatch) -> NoReturn:
    while True:
        await asyncio.sleep(LINE_SECONDS)
        tell_user(progress_line(watch.status()))


async def _draw_status(watch: StatusWatch) -> NoReturn:
    with _live_display(auto_refresh=False) as display:
        while True:
            display.update(_frame(watch.status()), refresh=True)
            await asyncio.sleep(FRAME_SECONDS)


def _frame(status: CrawlStatus) -> RenderableType:
    """Renders a crawl's status. Every string is a `Text`, so that rich reads no markup in it."""
    from rich.console import Group
    from rich.progress_bar import ProgressBar
    from rich.table import Column, Table
    from rich.text import Text

    groups = Table.grid(Column(width=26), Column(justify="right", width=9), Column(no_wrap=True), padding=(0, 2))
    for group, count, reasons in group_rows(status):
        colour = _COLOURS.get(group, "yellow") if count else "dim"
        groups.add_row(Text(f"  {group}", colour), Text(f"{count:,}"), Text(escape_controls(reasons), "dim"))
    bar = Table.grid()
    bar.add_row(ProgressBar(status.done + status.open or None, status.done, width=60, complete_style="green"))
    waiting = Text(escape_controls(f"Waiting for {current_wait(status)}"), "dim")
    return Group(Text(escape_controls(headline(status)), "bold"), bar, groups, waiting)
