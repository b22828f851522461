"""Runs one page in one tab until it has settled, and reads its markup."""

from __future__ import annotations

import asyncio
import json
import math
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

QUIET_SECONDS = 0.04
MAX_QUIET_CPU_SECONDS = 0.005
MAX_BUSY_SECONDS = 3.0  # Since the last load. An animation, or a response that nothing reads, would never end.
POLL_SECONDS = 0.1

_CLOCK, _SNAPSHOT = (files(__package__).joinpath(name).read_text() for name in ("page_clock.js", "snapshot.js"))


class Tab:
    def __init__(self, session: CDPSession, requests: Interceptor, loads: PageLoads, stopwatch: Stopwatch) -> None:
        self._session, self._requests, self._loads, self._stopwatch = session, requests, loads, stopwatch
        self._now, self._horizon = 0.0, float(HORIZON)
        self._load_count, self._loaded_at = 0, 0.0
        self.awaits: str | None = None  # The selector, while it is all that the page still waits for.

    async def run(self, url: str, began: float, settings: CrawlSettings) -> str:
        """Returns the page's markup, cut to a little over `fetch.max_bytes`. It has no time limit of its own."""
        clock = _call(_CLOCK, round(began * 1000), int(derive_id(url)[:7], 16) + 1)
        await self._send("Network.enable", maxTotalBufferSize=0)
        for domain in ("Fetch", "Page", "Performance"):
            await self._send(f"{domain}.enable")
        await self._send("Page.addScriptToEvaluateOnNewDocument", source=clock)
        if error := (await self._send("Page.navigate", url=url)).get("errorText"):
            raise RenderFailed(f"The browser refused it: {error}.")
        await self._run_timers()
        if selector := settings.render.wait_for:
            await self._wait_for(selector, settings.render.timeout * 1000)
        markup = await self._evaluate(_call(_SNAPSHOT, url, settings.fetch.max_bytes + 1))
        if not isinstance(markup, str):
            raise RenderFailed("Its scripts left no page to read.")
        return markup

    async def _run_timers(self) -> None:
        await self._settle()
        while await self._advance(self._horizon):
            pass

    async def _wait_for(self, selector: str, horizon: float) -> None:
        while not await self._evaluate(_call("(selector) => !!document.querySelector(selector)", selector)):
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
        """Waits until no request is open and the page's process is idle: it compiles scripts on other threads."""
        requests, activity, cpu = self._requests, -1, -math.inf
        while True:
            await requests.wait_for_answers()
            before, cpu = cpu, await self._cpu_seconds()
            if len(self._loads) > self._load_count:
                self._load_count, self._loaded_at = len(self._loads), self._stopwatch.seconds
                self._horizon = max(self._horizon, min(self._now + AFTERMATH, MAX_HORIZON))
            is_idle = cpu - before < MAX_QUIET_CPU_SECONDS and not requests.has_open_requests
            if activity == requests.activity and (
                is_idle or self._stopwatch.seconds > self._loaded_at + MAX_BUSY_SECONDS
            ):
                return
            activity = requests.activity
            await asyncio.sleep(QUIET_SECONDS)

    async def _cpu_seconds(self) -> float:
        metrics = (await self._send("Performance.getMetrics"))["metrics"]
        return next((float(each["value"]) for each in metrics if each["name"] == "ProcessTime"), 0.0)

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
            raise Crashed from error


def _call(function: str, *arguments: object) -> str:
    return f"({function})(...{json.dumps(arguments)})"
