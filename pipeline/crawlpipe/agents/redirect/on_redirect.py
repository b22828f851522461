"""The `on_redirect` chain: where a redirect leads, and whether its series may go on. Results show these names."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from crawlpipe.model.exchanges import METHOD_KEEPING_STATUSES
from crawlpipe.model.orders import Order, Purpose, RedirectHop, Role, derive_id
from crawlpipe.model.orders_topic import MAX_PRIORITY
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.responses import ChainOutcome
from crawlpipe.model.scope import after_redirect, seed_scope
from crawlpipe.model.traps import MAX_URL_LENGTH
from crawlpipe.model.urls import host_of, normalize
from crawlpipe.parsing.headers.cookies import update_jar
from crawlpipe.parsing.headers.location import parse_location
from crawlpipe.processors.chains import Chain, Processor
from crawlpipe.processors.contexts import RedirectContext
from crawlpipe.processors.user_views import Redirect

MIN_ROBOTS_HOPS = 5  # RFC 9309, section 2.3.1.2.
MAX_SERIES_CHARACTERS = 100_000  # Of its URLs, which every revisit order carries.


def location(context: RedirectContext) -> Outcome | None:
    if context.location:  # A refresh has named it.
        return None
    values = context.exchange.values("location")
    if not any(value.strip() for value in values):
        return Outcome("missing_location", detail="The redirect has no Location header.")
    context.location = parse_location(values, context.url, context.keeps_routes) or ""
    if not context.location:
        return Outcome("invalid_location", detail=f"The Location names no single http(s) URL: {values!r:.200}.")
    return None


def revisit(context: RedirectContext) -> Outcome | None:
    """Clones the order. It runs after the user's processors, so it checks what they left."""
    target = normalize(context.location, context.url, routes=context.keeps_routes)
    if target is None or len(target) > MAX_URL_LENGTH:
        context.location = ""
        return Outcome("invalid_location", detail=f"The target is no http(s) URL of up to {MAX_URL_LENGTH} characters.")
    if not math.isfinite(context.priority):
        raise ValueError(f"the priority {context.priority} is no finite number")
    context.location = target
    context.candidate = _clone(context, target)
    return None


def loop(context: RedirectContext) -> Outcome | None:
    """Ends a series that returns to one of its own URLs with the same cookies and method."""
    order = context.candidate
    assert order is not None
    jar = _digest(order)
    if any(hop.url == order.url and hop.jar == jar for hop in order.chain):
        return Outcome("redirect_loop", detail=f"The series returns to {order.url}.")
    return None


def length(context: RedirectContext) -> Outcome | None:
    max_hops = max(context.settings.redirect.max_hops, MIN_ROBOTS_HOPS if context.order.robots_target else 0)
    if len(context.chain) >= max_hops:
        return Outcome("too_many_redirects", detail=f"The series is longer than redirect.max_hops, {max_hops}.")
    if sum(map(len, context.chain)) + len(context.url) > MAX_SERIES_CHARACTERS:
        return Outcome("too_many_redirects", detail=f"The series' URLs pass {MAX_SERIES_CHARACTERS} characters.")
    return None


def scope(context: RedirectContext) -> Outcome | None:
    order = context.order
    if order.robots_target:
        return None
    boundary = seed_scope(order.lineage, context.settings.scope)
    if (pattern := boundary.matching_deny_pattern(context.location)) is not None:
        return Outcome("out_of_scope", detail=f"The target matches scope.deny: {pattern}")
    if order.role is not Role.LINK or not order.is_page or boundary.contains(context.location):
        return None
    if order.expects_sitemap and context.candidate:  # Outside the scope it can only be read as a sitemap.
        context.candidate = replace(context.candidate, purpose=Purpose.SITEMAP)
        return None
    return Outcome("out_of_scope", detail="The redirect leaves the scope.")


def redirected(context: RedirectContext) -> Outcome:
    """Accepts the revisit order, which has passed every check."""
    order = context.order
    # A chooser sends its visitor back. That page waits for this one, and gets the cookie when its turn comes.
    returns = (
        order.role is Role.PREREQUISITE and context.location == order.via and context.settings.fetch.cookies == "crawl"
    )
    context.revisit = None if order.role is Role.ALONE or returns else context.candidate
    return Outcome("redirected")


ON_REDIRECT = Chain[RedirectContext]([location], user_view=Redirect, last=[revisit, loop, length, scope, redirected])


async def run_on_redirect(context: RedirectContext, processors: Sequence[Processor]) -> ChainOutcome:
    """Returns the chain's outcome. Unless something ended the series, the context then holds a `revisit`."""
    stop = await ON_REDIRECT.run(context, processors if context.order.is_page else ())
    assert stop is not None
    return stop


def _clone(context: RedirectContext, target: str) -> Order:
    order, exchange = context.order, context.exchange
    turns_into_get = order.post is not None and exchange.status not in METHOD_KEEPING_STATUSES
    return replace(
        order,
        id=order.revisit_id(target),
        url=target,
        host=host_of(target),
        lineage=after_redirect(order.lineage, target) if order.role is Role.SEED else order.lineage,
        priority=max(-MAX_PRIORITY, min(float(context.priority), MAX_PRIORITY)),
        chain=(*order.chain, RedirectHop(order.url, context.status, order.priority, _digest(order))),
        cookies=update_jar(order.cookies, exchange.values("set-cookie"), order.url, exchange.ended),
        not_before=0.0,
        post=None if turns_into_get else order.post,
        posted=order.request_digest if turns_into_get else order.posted,
    )


def _digest(order: Order) -> str:
    cookies = sorted((each.domain, each.path, each.name, each.value) for each in order.cookies)
    return (derive_id(*cookies) if cookies else "") + (order.post.digest if order.post else "")
