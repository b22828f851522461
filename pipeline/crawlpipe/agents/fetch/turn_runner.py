"""One turn: the `before_fetch` processors, and then the request."""

from collections.abc import Callable
from typing import Protocol

import msgspec
from msgspec.structs import replace

from crawlpipe.agents.fetch.before_fetch import before_fetch_chains
from crawlpipe.agents.redirect.on_redirect import run_on_redirect
from crawlpipe.model.exchanges import REDIRECT_STATUSES, Exchange, HttpRequest
from crawlpipe.model.frontier_messages import RobotsResult
from crawlpipe.model.orders import Order, Purpose
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.responses import ChainOutcome, Response
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.turns import Turn
from crawlpipe.model.urls import origin_of
from crawlpipe.parsing.body.size_limits import body_limit
from crawlpipe.processors.arguments import Redirect, Visit
from crawlpipe.processors.chains import Processors, processor_error, run_chain

MAX_HEADER_CHARACTERS = 32_768  # Of a request. They are recorded with its response.
MAX_INTERNAL_BYTES = 200_000  # A turn's hops share one message, so a heavier one goes back to the queue.

_REFUSALS = ("blocked_address", "invalid_url")  # The client gave up before it touched the server.
_RECORDED_AS_GIVEN = {"host", "user-agent", "accept", "accept-encoding", "if-none-match", "if-modified-since"}


class Http(Protocol):
    async def get(self, request: HttpRequest, on_sent: Callable[[], None] | None = None) -> tuple[Exchange, bytes]: ...


class Slot(Protocol):
    """A turn's place on its host."""

    def sending(self) -> None:
        """Called as the request goes out. Raises if it may not."""

    async def wait_for_hop(self) -> bool:
        """Waits until the host may have the next request. False if that is too far off."""


class TurnRunner:
    def __init__(self, http: Http, processors: Processors, clock: Callable[[], float]) -> None:
        self._http, self._clock = http, clock
        self._chains, self._on_redirect = before_fetch_chains(processors.before_fetch), processors.on_redirect

    async def __call__(
        self, turn: Turn, settings: CrawlSettings, robots: RobotsResult | None, slot: Slot
    ) -> tuple[Response, bytes]:
        first, body = await self._request(turn, settings, robots, slot)
        response = first
        while (revisit := await self._internal_hop(response, settings)) and await slot.wait_for_hop():
            assert response.exchange is not None
            hops = (*response.hops, response.exchange)
            latest, body = await self._request(replace(turn, order=revisit, earlier=None), settings, robots, slot)
            response = replace(latest, turn=turn, hops=hops, revisit=revisit, sitemaps=first.sitemaps)
        return response if settings.politeness.robots else replace(response, ignores_robots=True), body

    async def _request(
        self, turn: Turn, settings: CrawlSettings, robots: RobotsResult | None, slot: Slot
    ) -> tuple[Response, bytes]:
        visit, exchange, body = Visit(turn, settings, robots, self._clock()), None, b""
        stop = await run_chain(self._chains[turn.order.purpose], visit) or _check_headers(visit)
        if stop is None:
            exchange, body = await self._http.get(_request_for(visit), slot.sending)
            if exchange.fault in _REFUSALS:
                stop, exchange = ChainOutcome(Outcome(exchange.fault, detail=exchange.detail), "guard"), None
            else:
                exchange = _without_secrets(exchange, settings)
        now = self._clock()
        return Response(turn, now, exchange, stop, asked_delay=visit._asked_delay, sitemaps=visit._sitemaps), body

    async def _internal_hop(self, response: Response, settings: CrawlSettings) -> Order | None:
        """Under `redirect.mode: internal`, the next order if it stays on the origin. All else is left to the agents."""
        order, exchange = response.order, response.exchange
        if settings.redirect.mode != "internal" or order.purpose is not Purpose.PAGE or exchange is None:
            return None
        if exchange.status not in REDIRECT_STATUSES or exchange.values("retry-after"):
            return None
        if len(msgspec.json.encode(response)) > MAX_INTERNAL_BYTES:
            return None
        _, revisit = await run_on_redirect(Redirect(response, exchange, settings, {}), self._on_redirect)
        return replace(revisit, id=order.id) if revisit and origin_of(revisit.url) == origin_of(order.url) else None


def _check_headers(visit: Visit) -> ChainOutcome | None:
    """Leaves plain strings, since no message carries a subclass."""
    try:
        visit.headers = {name.encode().decode(): value.encode().decode() for name, value in visit.headers.items()}
    except (AttributeError, UnicodeError):
        return processor_error("before_fetch", TypeError("the names and values of headers are strings"))
    if sum(map(len, visit.headers)) + sum(map(len, visit.headers.values())) > MAX_HEADER_CHARACTERS:
        return processor_error(
            "before_fetch", ValueError(f"a request's headers pass {MAX_HEADER_CHARACTERS} characters")
        )
    return None


def _request_for(visit: Visit) -> HttpRequest:
    order, fetch = visit._order, visit._settings.fetch
    headers = {name.lower(): (name, value) for name, value in visit.headers.items()}
    body = "all" if order.robots_target or order.expects_listing else fetch.body
    return HttpRequest(order.url, list(headers.values()), fetch.timeout, body_limit(order, visit._settings), body)


def _without_secrets(exchange: Exchange, settings: CrawlSettings) -> Exchange:
    """A header that a processor added may be a login's token, so its value does not go to Kafka."""
    sent, given = exchange.request_headers, settings.fetch.headers
    shown = [(name, value if name.lower() in _RECORDED_AS_GIVEN or name in given else "***") for name, value in sent]
    return exchange if shown == sent else replace(exchange, request_headers=shown)
