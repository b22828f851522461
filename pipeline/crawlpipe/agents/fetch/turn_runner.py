"""One turn: the `before_fetch` processors, and then the request."""

from collections.abc import Callable, Mapping
from typing import Protocol

import msgspec
from msgspec.structs import replace

from crawlpipe.agents.fetch.before_fetch import BEFORE_FETCH
from crawlpipe.agents.fetch.login_turn import LoginTurn
from crawlpipe.agents.fetch.sessions import Sessions, cookie_change, with_cookies_of
from crawlpipe.agents.redirect.on_redirect import run_on_redirect
from crawlpipe.model.exchanges import REDIRECT_STATUSES, Exchange, HttpRequest
from crawlpipe.model.frontier_messages import RobotsResult
from crawlpipe.model.orders import Order, Purpose, Role
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.responses import ChainOutcome, Response
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.turns import Turn
from crawlpipe.model.urls import origin_of, without_route
from crawlpipe.model.worker_settings import Credentials
from crawlpipe.parsing.body.size_limits import body_limit
from crawlpipe.parsing.body.wanted_types import LISTING_TYPES
from crawlpipe.processors.chains import Processors, processor_error
from crawlpipe.processors.contexts import RedirectContext, RequestContext

MAX_HEADER_CHARACTERS = 32_768  # Of a request. They are recorded with its response.
MAX_INTERNAL_BYTES = 200_000  # A turn's hops share one message, so a heavier one goes back to the queue.

_REFUSALS = ("blocked_address", "invalid_url")  # The client gave up before it touched the server.
_RECORDED_AS_GIVEN = {
    "host",
    "user-agent",
    "accept",
    "accept-encoding",
    "accept-language",
    "referer",
    "if-none-match",
    "if-modified-since",
    "content-type",
    "content-length",
    "origin",
}


class Http(Protocol):
    async def send(self, request: HttpRequest, on_sent: Callable[[], None] | None = None) -> tuple[Exchange, bytes]: ...


class HostSlot(Protocol):
    """A turn's place on its host."""

    def connecting(self) -> None:
        """Called once the processors have let the request pass."""

    def sending(self) -> None:
        """Called as the request goes out. Raises if it may not."""

    async def wait_for_hop(self) -> bool:
        """Waits until the host may have the next request. False if that is too far off."""


class TurnRunner:
    def __init__(
        self,
        http: Http,
        processors: Processors,
        clock: Callable[[], float],
        credentials: Mapping[str, Credentials] = {},
    ) -> None:
        self._http, self._processors, self._clock, self._sessions = http, processors, clock, Sessions(credentials)

    async def __call__(
        self, turn: Turn, settings: CrawlSettings, robots: RobotsResult | None, slot: HostSlot
    ) -> tuple[Response, bytes]:
        if (session := self._sessions.of(turn, settings)) is not turn.session:
            turn = replace(turn, session=session)
        if turn.order.purpose is Purpose.LOGIN:
            response, body = await self._log_in(turn, settings, slot), b""
        else:
            response, body = await self._visit(turn, settings, robots, slot)
        if session:
            response = replace(response, turn=replace(turn, session=replace(session, cookies=())))
        return response if settings.politeness.robots else replace(response, ignores_robots=True), body

    async def _log_in(self, turn: Turn, settings: CrawlSettings, slot: HostSlot) -> Response:
        login = LoginTurn(turn, self._sessions, self._clock())
        if stop := login.begin():
            return login.conclude(Response(turn, self._clock(), stop=stop), b"", settings)
        response, body = await self._request(login.turn, settings, None, slot, login.steps.content)
        return login.conclude(response, body, settings)

    async def _visit(
        self, turn: Turn, settings: CrawlSettings, robots: RobotsResult | None, slot: HostSlot
    ) -> tuple[Response, bytes]:
        first, body = await self._request(turn, settings, robots, slot)
        response, session = first, turn.session and with_cookies_of(turn.session, first.exchange)
        while (revisit := await self._internal_hop(response, settings)) and await slot.wait_for_hop():
            assert response.exchange is not None
            hops = (*response.hops, response.exchange)
            hop = replace(turn, order=revisit, earlier=None, session=session)
            latest, body = await self._request(hop, settings, robots, slot)
            session = session and with_cookies_of(session, latest.exchange)
            latest = replace(latest, sitemaps=first.sitemaps, guess_sitemap=first.guess_sitemap)
            response = replace(latest, turn=turn, hops=hops, revisit=revisit)
        if turn.session and session:
            response = replace(response, session=cookie_change(turn.session, session))
        return response, body

    async def _request(
        self,
        turn: Turn,
        settings: CrawlSettings,
        robots: RobotsResult | None,
        slot: HostSlot,
        form: bytes | None = None,
    ) -> tuple[Response, bytes]:
        context, exchange, body = RequestContext(turn, settings, robots, self._clock()), None, b""
        stop = await BEFORE_FETCH[turn.order.purpose].run(context, self._processors.before_fetch)
        stop = stop or _check_headers(context)
        if stop is None:
            slot.connecting()
            exchange, body = await self._http.send(_request_for(context, form), slot.sending)
            if exchange.fault in _REFUSALS:
                stop, exchange = ChainOutcome(Outcome(exchange.fault, detail=exchange.detail), "guard"), None
            else:
                exchange = _without_secrets(exchange, settings)
        response = Response(turn, self._clock(), exchange, stop, asked_delay=context.asked_delay)
        cut_at = settings.fetch.max_bytes if exchange and exchange.truncated else 0
        return replace(response, sitemaps=context.sitemaps, guess_sitemap=context.guess_sitemap, cut_at=cut_at), body

    async def _internal_hop(self, response: Response, settings: CrawlSettings) -> Order | None:
        """Returns the next order, if `redirect.mode` is `internal` and it stays on the origin and is no login."""
        order, exchange = response.order, response.exchange
        if settings.redirect.mode != "internal" or order.purpose is not Purpose.PAGE or exchange is None:
            return None
        # Only the frontier knows whether the target has a context, and a pass visits only the URLs that it knows.
        if order.context is not None or settings.output.documents:
            return None
        if exchange.status not in REDIRECT_STATUSES or exchange.values("retry-after"):
            return None
        if len(msgspec.json.encode(response)) > MAX_INTERNAL_BYTES:
            return None
        context = RedirectContext(response, exchange, settings, {})
        await run_on_redirect(context, self._processors.on_redirect)
        revisit, login = context.revisit, response.turn.login
        if revisit is None or origin_of(revisit.url) != origin_of(order.url) or (login and login.is_at(revisit.url)):
            return None
        return replace(revisit, id=order.id)


def _check_headers(context: RequestContext) -> ChainOutcome | None:
    """Fails the order if its headers are unusable. Makes them plain strings, since no message carries a subclass."""
    try:
        context.seal()
    except TypeError as error:
        return processor_error("before_fetch", error)
    if sum(map(len, context.headers)) + sum(map(len, context.headers.values())) > MAX_HEADER_CHARACTERS:
        too_long = ValueError(f"a request's headers pass {MAX_HEADER_CHARACTERS} characters")
        return processor_error("before_fetch", too_long)
    return None


def _request_for(context: RequestContext, form: bytes | None) -> HttpRequest:
    """Returns the request. A login's `form` comes apart from its order, which is recorded."""
    order, fetch = context.order, context.settings.fetch
    headers = {name.lower(): (name, value) for name, value in context.headers.items()}
    content, limit = order.post.body.encode() if order.post else None, body_limit(order, context.settings)
    request = HttpRequest(
        without_route(order.url), list(headers.values()), fetch.timeout, limit, "all", form or content
    )
    if order.resource:
        return request._replace(anonymous=order.is_third_party)
    if order.robots_target or order.expects_sitemap or order.login_origin:
        return request
    return request._replace(body=fetch.body, types=_types_to_read(context))


def _types_to_read(context: RequestContext) -> tuple[str, ...]:
    """Returns `fetch.types`, and those whose body must decide: a seed may be a feed, and a page a login form."""
    if not (types := context.settings.fetch.types):
        return ()
    if context.order.role is Role.SEED:
        types += LISTING_TYPES
    return (*types, "html") if context.turn.login else types


def _without_secrets(exchange: Exchange, settings: CrawlSettings) -> Exchange:
    """Redacts the headers that a processor added. One may be a login's token, which must not go to Kafka."""
    sent, given = exchange.request_headers, settings.fetch.headers
    shown = [(name, value if name.lower() in _RECORDED_AS_GIVEN or name in given else "***") for name, value in sent]
    return exchange if shown == sent else replace(exchange, request_headers=shown)
