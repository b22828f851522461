"""A crawl's progress on standard error: a live display on a terminal, and plain lines otherwise."""

import asyncio
import sys
import time
from collections.abc import Awaitable
from typing import TYPE_CHECKING, NoReturn

from crawlpipe.cli.failure_causes import tell_setbacks
from crawlpipe.cli.status_text import group_rows, headline, waiting_for
from crawlpipe.cli.terminal import say
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.task_group import TaskGroup, cancel_tasks
from crawlpipe.model.display_text import escape_controls
from crawlpipe.monitoring.crawl_status import CrawlStatus, crawl_status
from crawlpipe.runtime.logs import log_format

if TYPE_CHECKING:
    from rich.console import RenderableType

FRAME_SECONDS = 0.25
LINE_SECONDS = 5.0

_COLOURS = {"successful": "green", "failure": "red", "disregard": "blue"}


async def with_progress(pipeline: Pipeline, tasks: TaskGroup, name: str, work: Awaitable[None]) -> None:
    """The tables must be followed."""
    live = sys.stderr.isatty() and log_format() == "plain"
    display = tasks.spawn(_live(pipeline, name) if live else _plain(pipeline, name))
    retry_streak = tasks.spawn(tell_setbacks(pipeline, name))
    try:
        await tasks.watch(work)
    finally:
        await cancel_tasks(display)
        await cancel_tasks(retry_streak)


def _status(pipeline: Pipeline, name: str) -> CrawlStatus:
    return crawl_status(pipeline, pipeline.crawls.named(name), time.time())


async def _plain(pipeline: Pipeline, name: str) -> NoReturn:
    while True:
        await asyncio.sleep(LINE_SECONDS)
        status = _status(pipeline, name)
        groups = "".join(f", {group} {count:,}" for group, count, _ in group_rows(status) if count)
        say(f"{headline(status)}{groups}; waiting for {waiting_for(status)}")


async def _live(pipeline: Pipeline, name: str) -> NoReturn:
    from rich.console import Console
    from rich.live import Live

    with Live(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False) as live:
        while True:
            live.update(_frame(_status(pipeline, name)), refresh=True)
            await asyncio.sleep(FRAME_SECONDS)


def _frame(status: CrawlStatus) -> "RenderableType":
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
    waiting = Text(escape_controls(f"Waiting for {waiting_for(status)}"), "dim", no_wrap=True, overflow="ellipsis")
    return Group(Text(escape_controls(headline(status)), "bold"), bar, groups, waiting)
