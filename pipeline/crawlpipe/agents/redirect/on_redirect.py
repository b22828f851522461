"""The `on_redirect` chain: where a redirect leads, and whether its series may go on."""

import math

from msgspec.structs import replace

from crawlpipe.model.cookies import Cookie
from crawlpipe.model.orders import Order, Purpose, RedirectHop, Role, derive_id
from crawlpipe.model.orders_topic import MAX_PRIORITY
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.responses import ChainOutcome
from crawlpipe.model.scope import seed_scope
from crawlpipe.model.traps import MAX_URL_LENGTH
from crawlpipe.model.urls import host_of, normalize
from crawlpipe.parsing.headers.cookies import with_cookies
from crawlpipe.parsing.headers.location import read_location
from crawlpipe.processors.arguments import Redirect
from crawlpipe.processors.chains import Chain, run_chain

MIN_ROBOTS_HOPS = 5  # RFC 9309, section 2.3.1.2.
MAX_SERIES_CHARACTERS = 100_000  # Of its URLs, which every revisit order carries.


def location(redirect: Redirect) -> Outcome | None:
    if redirect.location:  # A refresh has named it.
        return None
    values = redirect._exchange.values("location")
    if not any(value.strip() for value in values):
        return Outcome("missing_location", detail="The redirect has no Location header.")
    redirect.location = read_location(values, redirect.url) or ""
    if not redirect.location:
        return Outcome("invalid_location", detail=f"The Location names no single http(s) URL: {values!r:.200}.")
    return None


def revisit(redirect: Redirect) -> Outcome | None:
    """Clones the order. It runs after the user's processors, so it checks what they left."""
    target = normalize(redirect.location, redirect.url)
    if target is None or len(target) > MAX_URL_LENGTH:
        redirect.location = ""
        return Outcome("invalid_location", detail=f"The target is no http(s) URL of up to {MAX_URL_LENGTH} characters.")
    if not math.isfinite(redirect.priority):
        raise ValueError(f"the priority {redirect.priority} is no finite number")
    redirect.location = target
    redirect._revisit = _clone(redirect, redirect._order, target)
    return None


def loop(redirect: Redirect) -> Outcome | None:
    """A series may return to one of its own URLs only with other cookies."""
    order = redirect._revisit
    assert order is not None
    jar = _digest(order.cookies)
    if any(hop.url == order.url and hop.jar == jar for hop in order.chain):
        return Outcome("redirect_loop", detail=f"The series returns to {order.url}.")
    return None


def length(redirect: Redirect) -> Outcome | None:
    most = max(redirect._settings.redirect.max_hops, MIN_ROBOTS_HOPS if redirect._order.robots_target else 0)
    if len(redirect.chain) >= most:
        return Outcome("too_many_redirects", detail=f"The series is longer than redirect.max_hops, {most}.")
    if sum(map(len, redirect.chain)) + len(redirect.url) > MAX_SERIES_CHARACTERS:
        return Outcome("too_many_redirects", detail=f"The series' URLs pass {MAX_SERIES_CHARACTERS} characters.")
    return None


def scope(redirect: Redirect) -> Outcome | None:
    order = redirect._order
    if order.robots_target:
        return None
    fence = seed_scope(order.lineage, redirect._settings.scope)
    if (pattern := fence.denial(redirect.location)) is not None:
        return Outcome("out_of_scope", detail=f"The target matches scope.deny: {pattern}")
    if order.role is Role.LINK and order.purpose is Purpose.PAGE and not fence.encloses(redirect.location):
        return Outcome("out_of_scope", detail="The redirect leaves the scope.")
    return None


def redirected(redirect: Redirect) -> Outcome:
    return Outcome("redirected")


async def run_on_redirect(redirect: Redirect, processors: Chain) -> tuple[ChainOutcome, Order | None]:
    """The outcome, and the revisit order unless something ended the series."""
    order = redirect._order
    theirs = processors if order.purpose is Purpose.PAGE else ()
    stop = await run_chain([location, *theirs, revisit, loop, length, scope, redirected], redirect)
    assert stop is not None
    return stop, redirect._revisit if stop.processor == "redirected" and order.role is not Role.ALONE else None


def _clone(redirect: Redirect, order: Order, target: str) -> Order:
    exchange = redirect._exchange
    return replace(
        order,
        id=derive_id(order.id, "revisit", target),
        url=target,
        host=host_of(target),
        lineage=replace(order.lineage, moved_to=target) if order.role is Role.SEED else order.lineage,
        priority=max(-MAX_PRIORITY, min(float(redirect.priority), MAX_PRIORITY)),
        chain=(*order.chain, RedirectHop(order.url, redirect.status, order.priority, _digest(order.cookies))),
        cookies=with_cookies(order.cookies, exchange.values("set-cookie"), order.url, exchange.ended),
        not_before=0.0,
    )


def _digest(jar: tuple[Cookie, ...]) -> str:
    return derive_id(*sorted((each.domain, each.path, each.name, each.value) for each in jar)) if jar else ""
