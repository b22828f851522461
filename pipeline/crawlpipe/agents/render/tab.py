"""Runs one page in one tab until it has settled, and reads its markup."""

from __future__ import annotations

import asyncio
import json
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from crawlpipe.agents.render.browser import Crashed
from crawlpipe.agents.render.interceptor import Interceptor
from crawlpipe.agents.render.page_loads import PageLoads, RenderFailed
from crawlpipe.agents.render.stopwatch import Stopwatch
from crawlpipe.model.orders import derive_id
from crawlpipe.model.settings import CrawlSettings

if TYPE_CHECKING:
    from playwright.async_api import CDPSession

# On the page's own clock, in milliseconds.
HORIZON = 5000  # Later timers are not run,
AFTERMATH = 500  # unless they are due this soon after a load,
MAX_HORIZON = 10_000  # and by then.
SPAN = 500  # Timers that lie this close together run with no look at the network between them.

MAX_OPEN_ENDED_SECONDS = 3.0  # Since the last load. A worker may never answer, and a response may never be read.
POLL_SECONDS = 0.05

_NO_PAGE = "Its scripts left no page to read."
_IDLE, _CLOCK, _SNAPSHOT = (
    files(__package__).joinpath(f"{name}.js").read_text() for name in ("page_idle", "page_clock", "snapshot")
)


class Tab:
    def __init__(self, session: CDPSession, requests: Interceptor, loads: PageLoads, stopwatch: Stopwatch) -> None:
        self._session, self._requests, self._loads, self._stopwatch = session, requests, loads, stopwatch
        self._now, self._horizon = 0.0, float(HORIZON)
        self._load_count, self._loaded_at = 0, 0.0
        self.awaits: str | None = None  # The selector, while it is all that the page still waits for.

    async def run(self, url: str, began: float, settings: CrawlSettings) -> str:
        """Returns the page's markup, cut to a little over `fetch.max_bytes`. It has no time limit of its own."""
        clock = _call(_CLOCK, round(began * 1000), _seed(url), _seed(url, began))  # Ids are new on each visit.
        await self._send("Network.enable", maxTotalBufferSize=0)
        for domain in ("Fetch", "Page"):
            await self._send(f"{domain}.enable")
        await self._send("Page.addScriptToEvaluateOnNewDocument", source=f"{_call(_IDLE)};{clock}")
        if error := (await self._send("Page.navigate", url=url)).get("errorText"):
            raise RenderFailed(f"The browser refused it: {error}.")
        await self._run_timers()
        if selector := settings.render.wait_for:
            await self._wait_for(selector, settings.render.timeout * 1000)
        markup = await self._evaluate(_call(_SNAPSHOT, url, settings.fetch.max_bytes + 1))
        if not isinstance(markup, str):
            raise RenderFailed(_NO_PAGE)
        return markup

    async def _run_timers(self) -> None:
        await self._settle()
        while await self._advance(self._horizon):
            pass

    async def _wait_for(self, selector: str, horizon: float) -> None:
        while not await self._evaluate(_call(_SNAPSHOT, "", 0, selector)):
            self.awaits = selector
            if not await self._advance(horizon):
                await asyncio.sleep(POLL_SECONDS)
        if self.awaits:
            self.awaits, self._horizon = None, max(self._horizon, self._now + AFTERMATH)
            await self._run_timers()

    async def _advance(self, horizon: float) -> bool:
        """Runs the next timers, and what follows from them. Returns whether there were any."""
        now = await self._evaluate(f"globalThis.__crawlpipeAdvance?.({horizon}, {SPAN})")
        if not isinstance(now, int | float):
            return False
        self._now = now
        await self._settle()
        return True

    async def _settle(self) -> None:
        """Waits until the page has had all its answers, and has done what follows from them."""
        requests = self._requests
        while True:
            await requests.wait_for_answers()
            if len(self._loads) > self._load_count:
                self._load_count, self._loaded_at = len(self._loads), self._stopwatch.seconds
                self._horizon = max(self._horizon, min(self._now + AFTERMATH, MAX_HORIZON))
            activity = requests.activity
            is_idle = await self._evaluate("globalThis.__crawlpipeIsIdle?.() ?? true")
            if activity != requests.activity:
                continue
            is_patient = self._stopwatch.seconds < self._loaded_at + MAX_OPEN_ENDED_SECONDS
            if not (requests.is_loading or (is_patient and (requests.has_unread_response or not is_idle))):
                return
            await asyncio.sleep(POLL_SECONDS)

    async def _evaluate(self, expression: str) -> Any:
        answer = await self._send("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        if thrown := answer.get("exceptionDetails"):
            first_line = str(thrown.get("exception", {}).get("description", thrown["text"])).partition("\n")[0]
            raise RenderFailed(f"Reading it raised {first_line!a:.200}.")
        return answer["result"].get("value")

    async def _send(self, method: str, **parameters: Any) -> Any:
        try:
            return await self._session.send(method, parameters)
        except Exception as error:
            raise (RenderFailed(_NO_PAGE) if self._requests.has_left else Crashed()) from error


def _seed(*parts: object) -> int:
    return int(derive_id(*parts)[:7], 16) + 1


def _call(function: str, *arguments: object) -> str:
    return f"({function})(...{json.dumps(arguments)})"
