"""Turns a page's response into its rendered one, or into the failure `render_failed`."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from typing import NoReturn

from msgspec.structs import replace

from crawlpipe.agents.render.browser import MAX_PAGE_MEGABYTES, Browser, Crashed
from crawlpipe.agents.render.interceptor import Interceptor, Navigated
from crawlpipe.agents.render.page_loads import PageLoads, RenderFailed
from crawlpipe.agents.render.requests import Got, Load, Miss, got_from
from crawlpipe.agents.render.stopwatch import Stopwatch
from crawlpipe.agents.render.tab import Tab
from crawlpipe.agents.render.wholeness import why_not_whole
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.encodings import well_formed
from crawlpipe.model.messages import PartitionOffset
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.rendering import RENDER, Rendering
from crawlpipe.model.responses import ChainOutcome, Response
from crawlpipe.model.settings import CrawlSettings

MAX_CRASHES = 3
MAX_WAIT_IN_TAB_SECONDS = 5.0  # While other pages wait for a tab.
MAX_TABS_GIVEN_UP = 10  # A page whose requests differ on each run would never get further.
CHECK_SECONDS = 0.1


class _TabNeeded(Exception):
    """The page waits for the queue, and another could use its tab."""


class Renderer:
    def __init__(self, browser: Browser) -> None:
        self._browser = browser
        self._after_crash = asyncio.Lock()  # One at a time, so that a page which kills the browser fails alone.
        self._crashed = 0  # Pages that hold that lock, or wait for it.

    async def __call__(
        self, response: Response, body: bytes, source: PartitionOffset, settings: CrawlSettings, load: Load
    ) -> tuple[Response, bytes]:
        """Returns the response for the order's next turn, and its body. Raises NoBrowser, and what `load` raises."""
        markup, stop, redirect = "", None, None
        async with TaskGroup() as tasks:
            render = _Render(self._browser, response, settings, PageLoads(load, tasks, response.order.host))
            try:
                markup = await tasks.watch(self._run(render, got_from(response, body, source, settings)))
                if why := why_not_whole(markup, render.loads.missed, render.errors, response.order.host):
                    raise RenderFailed(why)
            except Navigated as navigated:
                redirect = navigated.url
            except RenderFailed as failure:
                markup, stop = "", ChainOutcome(Outcome("render_failed", detail=str(failure)), RENDER)
        content, loads = well_formed(markup).encode(), render.loads
        if is_cut := len(content) > settings.fetch.max_bytes:
            content = content[: settings.fetch.max_bytes].decode(errors="ignore").encode()
        rendered = Rendering(source, round(render.seconds, 3), loads.loaded, loads.missed, redirect, is_cut)
        turn, at = replace(response.turn, number=response.turn.number + 1), time.time() + response.clock_offset
        # What else the first response says has had its verdict.
        fields = response.exchange, stop, response.hops, response.revisit
        return Response(turn, at, *fields, clock_offset=response.clock_offset, rendered=rendered), content

    async def _run(self, render: _Render, page: Got | Miss) -> str:
        if isinstance(page, Miss):
            raise RenderFailed(f"Its own body is {page.why} under the present settings.")
        crashes = given_up = 0

        def is_tab_needed() -> bool:
            return given_up < MAX_TABS_GIVEN_UP and bool(self._browser.waiting or (crashes and self._crashed > 1))

        while crashes < MAX_CRASHES:
            await render.loads.wait()
            try:
                async with self._alone() if crashes else nullcontext():
                    return await render.try_in_tab(page, is_tab_needed)
            except Crashed:
                crashes += 1
            except _TabNeeded:
                given_up += 1
        raise RenderFailed(f"Its tab crashed {MAX_CRASHES} times. A page may take {MAX_PAGE_MEGABYTES} MB of memory.")

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        self._crashed += 1
        try:
            async with self._after_crash:
                yield
        finally:
            self._crashed -= 1


class _Render:
    def __init__(self, browser: Browser, response: Response, settings: CrawlSettings, loads: PageLoads) -> None:
        self._browser, self._response, self._settings = browser, response, settings
        self.loads, self.seconds, self.errors = loads, 0.0, list[str]()

    async def try_in_tab(self, got: Got, is_tab_needed: Callable[[], bool]) -> str:
        async with self._browser.tab(self._settings.fetch.user_agent) as opened, TaskGroup() as tasks:
            session, is_alive, self.errors = opened
            order, exchange, stopwatch = self._response.order, self._response.exchange, Stopwatch()
            assert exchange
            requests = Interceptor(order, got, self._settings, self.loads, stopwatch)
            tab = Tab(session, requests, self.loads, stopwatch)
            tasks.spawn(self._supervise(tab, stopwatch, is_alive, is_tab_needed))
            requests.attach(session, tasks)
            try:
                return await tasks.watch(tab.run(order.url, exchange.began, self._settings))
            finally:
                requests.detach()
                self.seconds = stopwatch.seconds

    async def _supervise(
        self, tab: Tab, stopwatch: Stopwatch, is_alive: Callable[[], bool], is_tab_needed: Callable[[], bool]
    ) -> NoReturn:
        timeout = self._settings.render.timeout
        while stopwatch.seconds < timeout:
            if not is_alive():
                raise Crashed
            if stopwatch.waited > MAX_WAIT_IN_TAB_SECONDS and is_tab_needed():
                raise _TabNeeded
            await asyncio.sleep(CHECK_SECONDS)
        what = f"Nothing matched render.wait_for, {tab.awaits}," if tab.awaits else "Its scripts were still running"
        raise RenderFailed(f"{what} at render.timeout, {timeout:g} s.")
