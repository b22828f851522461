"""Answers every request of one tab: with the stored page, with what the queue has fetched, or with a refusal.

It uses Chromium's own `Fetch` domain. Playwright's `route` would let the hop after a redirect pass, and waive CORS.
"""

from __future__ import annotations

import asyncio
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from crawlpipe.agents.render.page_loads import PageLoads
from crawlpipe.agents.render.requests import Got, Miss, wanted_by
from crawlpipe.agents.render.stopwatch import Stopwatch
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.exchanges import Headers
from crawlpipe.model.orders import Order
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.traps import MAX_URL_LENGTH
from crawlpipe.model.urls import normalize, origin_of, without_route

if TYPE_CHECKING:
    from playwright.async_api import CDPSession

Event = Mapping[str, Any]

_ALWAYS_READ = ("Document", "Script", "Stylesheet", "XHR")
_REFRESHES = ("metaTagRefresh", "httpHeaderRefresh")  # They run on the real clock, and are links to the crawl.


class Navigated(Exception):
    """The page's script has gone to another URL."""

    def __init__(self, url: str) -> None:
        self.url = url[: MAX_URL_LENGTH + 1]  # Enough for the redirect agent to refuse it.


class Interceptor:
    def __init__(
        self, order: Order, page: Got, settings: CrawlSettings, loads: PageLoads, stopwatch: Stopwatch
    ) -> None:
        self._order, self._page, self._settings = order, page, settings
        self._loads, self._stopwatch = loads, stopwatch
        self._main_frame: str | None = None
        self._navigation_reason = ""
        self._in_transit: dict[str, Event] = {}  # The start of each request whose end the page has not yet seen.
        self._answering: set[asyncio.Task[None]] = set()
        self.has_left = False  # For a page that needs no request, such as `about:blank`.
        self.activity = 0  # Rises with each step of each request.

    @property
    def is_loading(self) -> bool:
        """Whether a request is open that is sure to end."""
        return any(each.get("type") in _ALWAYS_READ for each in self._in_transit.values())

    @property
    def has_unread_response(self) -> bool:
        return any(each.get("type") == "Fetch" for each in self._in_transit.values())

    async def wait_for_answers(self) -> None:
        while self._answering:
            await asyncio.wait(self._answering)

    def attach(self, session: CDPSession, tasks: TaskGroup) -> None:
        """Listens to the domains `Fetch`, `Network` and `Page`. RenderFailed and Navigated come out of `tasks`."""
        self._session, self._tasks = session, tasks
        session.on("Fetch.requestPaused", self._on_paused)
        session.on("Network.requestWillBeSent", self._on_request)
        session.on("Network.loadingFinished", self._on_end)
        session.on("Network.loadingFailed", self._on_end)
        session.on("Network.webSocketCreated", lambda event: self._loads.refuse(event["url"], "websocket"))
        session.on("Page.windowOpen", lambda event: self._loads.refuse(event["url"], "popup"))
        session.on("Page.frameRequestedNavigation", self._on_navigation)

    def detach(self) -> None:
        self._session.remove_listener("Fetch.requestPaused", self._on_paused)

    def _on_request(self, event: Event) -> None:
        if event["loaderId"] and event["request"]["url"].startswith("http"):  # A worker's script ends in the worker.
            self._in_transit[event["requestId"]] = event
            self.activity += 1

    def _on_end(self, event: Event) -> None:
        if start := self._in_transit.pop(event["requestId"], None):
            self.activity += 1
            if start.get("type") != "Document" and (why := _why_browser_refused(event)):
                self._loads.refuse(start["request"]["url"], why)

    def _on_navigation(self, event: Event) -> None:
        if event["frameId"] == self._main_frame:
            self._navigation_reason = event["reason"]
            self.has_left |= event["url"].startswith(("about:", "blob:"))

    def _on_paused(self, event: Event) -> None:
        self._answering.add(task := self._tasks.spawn(self._answer(event)))
        task.add_done_callback(self._answering.discard)

    async def _answer(self, event: Event) -> None:
        self.activity += 1
        got = await self._find_answer(event)
        if not got:
            # After any other reason, a refused navigation would replace the page with an error page.
            reason = "Aborted" if event["resourceType"] == "Document" else "BlockedByClient"
            await self._send("Fetch.failRequest", event, errorReason=reason)
        elif not await self._send("Fetch.fulfillRequest", event, **_response_fields(got)):
            await self._send("Fetch.failRequest", event, errorReason="Failed")
        self.activity += 1

    async def _send(self, method: str, paused: Event, **fields: object) -> bool:
        with suppress(Exception):  # The page may have given up on it. If the browser has died, the tab notices.
            await self._session.send(method, {"requestId": paused["requestId"], **fields})
            return True
        return False

    async def _find_answer(self, event: Event) -> Got | None:
        request, type = event["request"], event["resourceType"]
        if type == "Document" and self._main_frame is None:
            self._main_frame = event["frameId"]
            return self._page
        if type == "Document" and event["frameId"] == self._main_frame:
            self._loads.refuse(request["url"], self._why_no_redirect(request))
            return None
        if request["method"] == "OPTIONS" and (allowed := _preflight_headers(request["headers"])):
            return self._page._replace(status=204, headers=allowed, body=b"")
        if isinstance(wanted := wanted_by(request, type, self._order, self._settings), Miss):
            self._loads.refuse(request["url"], wanted.why)
            return None
        with self._stopwatch.stopped():
            got = await asyncio.shield(self._loads.start(wanted))
        if isinstance(got, Miss):
            return None
        is_own = origin_of(wanted.url) == origin_of(self._order.url)
        return got._replace(headers=[each for each in got.headers if is_own or each[0].lower() != "set-cookie"])

    def _why_no_redirect(self, request: Event) -> str:
        """Raises Navigated, unless the page is to stay as it is."""
        target = normalize(request["url"] + request.get("urlFragment", ""), routes=True)
        if self._navigation_reason in _REFRESHES:
            return "refresh"
        if request["method"] != "GET":
            return "form"
        if (
            target is None
            or self._navigation_reason == "reload"
            or target in (self._order.url, without_route(self._order.url))
        ):
            return "reload"
        raise Navigated(target)


def _response_fields(got: Got) -> dict[str, object]:
    headers, body = [{"name": name, "value": value} for name, value in got.headers], b64encode(got.body).decode()
    return {"responseCode": got.status, "responsePhrase": "-", "responseHeaders": headers, "body": body}


def _why_browser_refused(end: Event) -> str | None:
    """Returns None for a request that has succeeded, was given up, or was refused here."""
    if "errorText" not in end or end.get("canceled") or "BLOCKED_BY_CLIENT" in end["errorText"]:
        return None
    if "corsErrorStatus" in end:
        return "cors"
    return "too_many_redirects" if "TOO_MANY_REDIRECTS" in end["errorText"] else "browser"


def _preflight_headers(request_headers: Mapping[str, str]) -> Headers:
    """Returns headers that allow what a CORS preflight asks. The browser still checks the real response."""
    asked = {name.lower(): value for name, value in request_headers.items()}
    if "access-control-request-method" not in asked:
        return ()
    return [
        ("Access-Control-Allow-Origin", asked.get("origin", "*")),
        ("Access-Control-Allow-Methods", asked["access-control-request-method"]),
        ("Access-Control-Allow-Headers", asked.get("access-control-request-headers", "*")),
        ("Access-Control-Allow-Credentials", "true"),
    ]
