"""Gives out tabs, each in a clean context. It starts Chromium when one is needed, and replaces it when it is spent."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from crawlpipe.agents.render.chromium import Chromium, NoBrowser, running_chromium
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.processors.cores import usable_cores

if TYPE_CHECKING:
    from playwright.async_api import CDPSession

TABS_PER_CORE = 3  # Most of them wait for the queue.
MAX_TABS_OF_A_BROWSER = 500  # Then it is replaced, with whatever it has leaked.
MAX_PAGE_MEGABYTES = 1024
MAX_IDLE_SECONDS = 60.0
MAX_ANSWER_SECONDS = 20.0  # For what takes a sound browser a moment.
CHECK_SECONDS = 0.25


class Crashed(Exception):
    """The tab or its browser has died, or no longer answers."""


class OpenTab(NamedTuple):
    session: CDPSession
    is_alive: Callable[[], bool]
    errors: list[str]  # Gets the first exception that the page's scripts leave uncaught.


class _Instance:
    """One run of Chromium."""

    def __init__(self, path: str | None, tasks: TaskGroup) -> None:
        self.started: asyncio.Future[Chromium] = asyncio.get_running_loop().create_future()
        self.open = self.opened = 0
        self.last_used, self.is_spent = time.monotonic(), False
        self.task = tasks.spawn(self._run(path))

    async def _run(self, path: str | None) -> None:
        try:
            async with running_chromium(path) as chromium:
                self.started.set_result(chromium)
                await self._watch(chromium)
        except Exception as error:  # Playwright raises a plain one when its driver has died.
            if not self.started.done():
                self.started.set_exception(error)
        finally:
            self.is_spent = True

    async def _watch(self, chromium: Chromium) -> None:
        while self.open or not (self.is_spent or time.monotonic() > self.last_used + MAX_IDLE_SECONDS):
            await asyncio.sleep(CHECK_SECONDS)
            _kill_large(await asyncio.wait_for(chromium.process_ids("renderer"), MAX_ANSWER_SECONDS))


def _kill_large(renderers: list[int]) -> None:
    """Kills each page's process that is over its limit. Chromium itself limits only the scripts' heap."""
    import psutil

    for pid in renderers:
        with suppress(psutil.Error):
            if pid and (process := psutil.Process(pid)).memory_info().rss > MAX_PAGE_MEGABYTES * 2**20:
                process.kill()


class Browser:
    def __init__(self, path: str | None, tasks: TaskGroup) -> None:
        self._path, self._tasks = path, tasks
        self._instance: _Instance | None = None
        self._tabs, self.waiting = asyncio.Semaphore(TABS_PER_CORE * usable_cores()), 0

    @asynccontextmanager
    async def tab(self, user_agent: str) -> AsyncIterator[OpenTab]:
        """Waits for a free tab. Raises NoBrowser if Chromium cannot start, and Crashed if it dies first."""
        self.waiting += 1
        try:
            await self._tabs.acquire()
        finally:
            self.waiting -= 1
        if self._instance is None or self._instance.is_spent:
            self._instance = _Instance(self._path, self._tasks)
        instance = self._instance
        instance.open, instance.opened = instance.open + 1, instance.opened + 1
        instance.is_spent = instance.opened >= MAX_TABS_OF_A_BROWSER
        try:
            async with _new_tab(instance, user_agent) as tab:
                yield tab
        finally:
            instance.open, instance.last_used = instance.open - 1, time.monotonic()
            self._tabs.release()


@asynccontextmanager
async def _new_tab(instance: _Instance, user_agent: str) -> AsyncIterator[OpenTab]:
    context = None
    try:
        try:
            browser = (await asyncio.shield(instance.started)).browser
            async with asyncio.timeout(MAX_ANSWER_SECONDS):
                context = await browser.new_context(
                    user_agent=user_agent, service_workers="block", accept_downloads=False, timezone_id="UTC"
                )
                page = await context.new_page()
                session = await context.new_cdp_session(page)
        except NoBrowser:
            raise
        except Exception as error:
            raise Crashed from error
        crashed, errors = asyncio.Event(), list[str]()
        page.once("pageerror", lambda error: errors.append(error.message))
        page.on("crash", lambda _: crashed.set())
        yield OpenTab(
            session, lambda: not (crashed.is_set() or instance.task.done()) and browser.is_connected(), errors
        )
    finally:
        is_closed = False
        with suppress(Exception):
            if context:
                await asyncio.wait_for(context.close(), MAX_ANSWER_SECONDS)
                is_closed = browser.is_connected()
        instance.is_spent |= not is_closed
