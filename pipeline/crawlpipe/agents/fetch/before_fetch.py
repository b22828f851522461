"""The `before_fetch` chain: whether a request is made, and with which headers. Results show these functions' names."""

from collections.abc import Mapping
from functools import lru_cache

from crawlpipe.agents.disposition.outages import probe_delay
from crawlpipe.agents.fetch.sessions import cookies_to_send
from crawlpipe.model.frontier_messages import RobotsResult
from crawlpipe.model.groups import Group
from crawlpipe.model.logout_links import LOGOUT, is_logout
from crawlpipe.model.orders import Order, Purpose, Role
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.passes import WHOLE_PASS_INTERVAL, reading_digest
from crawlpipe.model.reasons import default_group
from crawlpipe.model.scope import max_depth_of, seed_scope
from crawlpipe.model.seen_keys import without_session_ids
from crawlpipe.model.sessions import LoginFailure
from crawlpipe.model.traps import MAX_URL_LENGTH
from crawlpipe.model.turns import SkipCause
from crawlpipe.model.urls import normalize, origin_of, without_route
from crawlpipe.parsing.headers.cookies import cookie_header
from crawlpipe.parsing.robots.robots_txt import RobotsTxt
from crawlpipe.processors.chains import Chain
from crawlpipe.processors.contexts import RequestContext
from crawlpipe.processors.user_views import Visit

MAX_REFERER_LENGTH = 4096  # As in browsers, since servers refuse long headers.
MAX_SMALL_ROBOTS = 8192
MAX_SITEMAP_CHARACTERS = 100_000  # Of the sitemap URLs in one robots.txt.
FAILED_LOGIN_SECONDS = 60.0  # How long pages fail with it. A refusal lasts until the login's settings change.

_SKIP_OUTCOMES: Mapping[SkipCause, Outcome] = {
    SkipCause.NO_HOST: Outcome(
        "invalid_url", detail=f"The seed is no http(s) URL of up to {MAX_URL_LENGTH} characters."
    ),
    SkipCause.CANCELLED: Outcome("cancelled", detail="The crawl was cancelled."),
    SkipCause.BLOCKED: Outcome("blocked_host", detail="An operator has blocked the host."),
    SkipCause.BUDGET: Outcome("over_budget", detail="The crawl has spent scope.max_pages."),
    SkipCause.HOST_BUDGET: Outcome("over_budget", detail="The crawl has spent its page budget for the host."),
    SkipCause.SILENT: Outcome("host_unreachable", detail="The server has stopped answering."),
    SkipCause.HELD_TOO_LONG: Outcome(
        "host_unreachable", detail="The host asked for a wait beyond politeness.max_hold."
    ),
}
_small_rules, _large_rules = lru_cache(1024)(RobotsTxt), lru_cache(8)(RobotsTxt)


def bar(context: RequestContext) -> Outcome | None:
    """Stops a turn that the frontier has marked to be skipped."""
    return _SKIP_OUTCOMES[context.turn.skip_cause] if context.turn.skip_cause else None


def scope(context: RequestContext) -> Outcome | None:
    """Checks the scope again, since the settings may have changed after the link was found."""
    order, settings = context.order, context.settings.scope
    boundary = seed_scope(order.lineage, settings)
    if settings.deny and (pattern := boundary.matching_deny_pattern(order.url)) is not None:
        return Outcome("out_of_scope", detail=f"The URL matches scope.deny: {pattern}")
    if order.role is not Role.LINK or not order.is_page:
        return None
    if order.depth > max(1, max_depth_of(order.lineage, settings)) or not boundary.contains(order.url):
        return Outcome("out_of_scope", detail="The scope has narrowed since the URL was queued.")
    return None


def known_url(context: RequestContext) -> Outcome | None:
    """Stops a URL that is done. One that redirected is fetched again, so that each series reaches its true end."""
    earlier = context.turn.earlier
    if earlier is None or context.order.refetch or context.turn.attempts or context.turn.refreshes:
        return None
    if earlier.redirected or not earlier.requested or _follows_more_links(context):
        return None
    if context.settings.output.documents and context.order.follows_links and not earlier.follows_links:
        return None  # A visit as an asset or an outlink has made no document.
    url, detail = context.order.url, f"An earlier visit ended as {earlier.reason}."
    if context.settings.scope.traps and without_session_ids(url) != url:
        detail += " Its session id may have differed: under scope.traps, that does not count."
    return Outcome("already_seen", detail=detail)


def known_resource(context: RequestContext) -> Outcome | None:
    """Stops a request whose response another page of the pass has got, and may share."""
    earlier = context.turn.earlier
    return Outcome("already_seen") if earlier and earlier.source and not context.order.refetch else None


def outage(context: RequestContext) -> Outcome | None:
    """Waits for a probe of an origin that may be down. Fails an order whose last attempt it cannot blame on that."""
    turn, retry = context.turn, context.settings.retry
    if (wait := probe_delay(turn, retry)) is not None:
        robots_txt = f"{origin_of(context.order.url)}/robots.txt"
        return Outcome("origin_down", None, "The server has stopped answering.", wait, prerequisite=robots_txt)
    if turn.last_miss and turn.attempts - turn.free_attempts >= retry.attempts:
        return Outcome(turn.last_miss.reason, Group.RETRY_LATER, turn.last_miss.detail)
    return None


def robots(context: RequestContext) -> Outcome | None:
    """Asks for robots.txt, or applies it. An order that has waited for it takes its failure, however old that is."""
    known, settings = context.robots, context.settings
    wants_sitemaps = settings.scope.sitemaps and _is_seed_or_home_page(context.order)
    if not (settings.politeness.robots or wants_sitemaps):
        return None
    if known is None or _is_outdated(known, context):
        return Outcome("robots_needed", prerequisite=f"{origin_of(context.order.url)}/robots.txt")
    rules = (_small_rules if len(known.rules) <= MAX_SMALL_ROBOTS else _large_rules)(known.rules)
    if wants_sitemaps:
        context.sitemaps = _sitemaps(rules, f"{known.origin}/robots.txt")
        context.guess_sitemap = not (context.sitemaps or known.failure)
    if not settings.politeness.robots:
        return None
    if known.failure:
        group = default_group(known.failure)
        return Outcome(known.failure, None if group.final else Group.FAILURE, known.detail)
    return _apply_rules(context, rules)


def login(context: RequestContext) -> Outcome | None:
    """Waits for the origin's login, or fails as that has. It also stops a logout that no link filter has seen."""
    if (state := context.turn.login) is None:
        return None
    order = context.order
    if (order.resource.kind == "data" if order.resource else order.role is not Role.ASSET) and is_logout(order.url):
        return Outcome(LOGOUT, Group.DISREGARD, "The URL would end the login.")
    if state.active:
        return None
    if (failure := state.failure) and _still_applies(failure, context):
        return Outcome(failure.reason, detail=failure.detail)
    return Outcome("login_needed", Group.RETRY_AFTER_PREREQUISITE, prerequisite=state.url)


def headers(context: RequestContext) -> None:
    fetch = context.settings.fetch
    context.headers["User-Agent"] = f"{fetch.user_agent} (+{fetch.contact})" if fetch.contact else fetch.user_agent
    if fetch.send_referer and (referer := _referer(context.order)):
        context.headers["Referer"] = referer
    context.headers.update(context.order.resource.headers if context.order.resource else ())
    context.headers.update(fetch.headers)
    context.headers.update(_post_headers(context.order))
    if cookies := cookie_header(cookies_to_send(context.turn), context.order.url, context.now):
        context.headers["Cookie"] = cookies


def conditions(context: RequestContext) -> None:
    """Makes a refetch conditional, unless it is to follow links that the earlier visit could not: a 304 has none."""
    earlier, order = context.turn.earlier, context.order
    wanted = _pass_may_ask_conditionally(context) if context.turn.refreshes else order.conditional
    if earlier and wanted and not order.post and not _follows_more_links(context):
        validators = {"If-None-Match": earlier.etag, "If-Modified-Since": earlier.last_modified}
        context.headers.update({name: value for name, value in validators.items() if value})


_PAGE = Chain[RequestContext]([bar, scope, known_url, outage, robots, login, headers, conditions], user_view=Visit)
BEFORE_FETCH: dict[Purpose, Chain[RequestContext]] = {
    Purpose.PAGE: _PAGE,
    Purpose.LINKS: _PAGE,
    Purpose.SITEMAP: Chain(_PAGE.first),
    Purpose.RESOURCE: Chain([bar, scope, known_resource, outage, robots, login, headers]),
    Purpose.ROBOTS: Chain([bar, headers]),
    Purpose.LOGIN: Chain([bar, outage, headers]),
}


def _is_outdated(known: RobotsResult, context: RequestContext) -> bool:
    """Whether robots.txt has expired, or is older than the pass, which is to see the site as it is now."""
    has_waited = context.turn.deferrals > 0
    if known.expires <= context.now:
        return not (known.failure and has_waited)
    return known.at < context.turn.pass_began and not has_waited


def _pass_may_ask_conditionally(context: RequestContext) -> bool:
    """A sitemap is always read, since no count of pages would show that its links went unseen."""
    turn = context.turn
    is_read_alike = turn.earlier is not None and turn.earlier.read_with == reading_digest(context.settings)
    return is_read_alike and turn.pass_number % WHOLE_PASS_INTERVAL > 0 and not context.order.expects_sitemap


def _apply_rules(context: RequestContext, rules: RobotsTxt) -> Outcome | None:
    agent = context.settings.fetch.user_agent
    if rule := rules.disallowing_rule(context.order.url, agent):
        return Outcome("robots_disallowed", detail=f"robots.txt says {rule}")
    delay = rules.crawl_delay(agent)
    if delay > context.settings.politeness.max_hold:
        return Outcome("host_unreachable", detail=f"robots.txt asks for {delay:g} s, beyond politeness.max_hold.")
    if delay > context.turn.delay:  # The file was first read for another user agent.
        context.asked_delay = delay
        return Outcome("robots_needed", Group.RETRY_IMMEDIATELY, f"robots.txt asks this agent to wait {delay:g} s.")
    return None


def _referer(order: Order) -> str | None:
    """Returns the page that named the URL, unless the way from it has left its origin."""
    if order.via is None or order.shared:
        return None
    origin = origin_of(order.via)
    if origin_of(order.url) != origin or any(origin_of(hop.url) != origin for hop in order.chain):
        return None
    return without_route(order.via) if len(order.via) <= MAX_REFERER_LENGTH else f"{origin}/"


def _still_applies(failure: LoginFailure, context: RequestContext) -> bool:
    """An order that has waited takes the failure however old it is, or it could ask for new logins for ever."""
    turn = context.turn
    is_recent = context.now < failure.at + turn.delay + FAILED_LOGIN_SECONDS
    return failure.reason == "login_refused" or is_recent or bool(turn.free_attempts or turn.free_deferrals)


def _post_headers(order: Order) -> dict[str, str]:
    """Returns a POST's `Content-Type`, and `Origin` unless it comes from another. CSRF checks ask for that."""
    if order.post is None:
        return {}
    origin = {"Origin": origin_of(order.url)} if order.via is None or _referer(order) else {}
    return {"Content-Type": order.post.content_type, **origin}


def _follows_more_links(context: RequestContext) -> bool:
    order, earlier = context.order, context.turn.earlier
    follows = order.follows_links and order.depth < max_depth_of(order.lineage, context.settings.scope)
    return follows and earlier is not None and earlier.links_unfollowed


def _is_seed_or_home_page(order: Order) -> bool:
    return order.role is Role.SEED or (order.role is Role.LINK and order.url == f"{origin_of(order.url)}/")


def _sitemaps(rules: RobotsTxt, base: str) -> tuple[str, ...]:
    urls, room = [], MAX_SITEMAP_CHARACTERS
    for url in filter(None, (normalize(text, base) for text in rules.sitemaps)):
        if (room := room - len(url)) < 0:
            break
        urls.append(url)
    return tuple(urls)
