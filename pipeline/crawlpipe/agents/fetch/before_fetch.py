"""The `before_fetch` chain: whether a request is made, and with which headers."""

from collections.abc import Mapping
from functools import lru_cache

from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Purpose, Role
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.reasons import default_group
from crawlpipe.model.scope import max_depth_of, seed_scope
from crawlpipe.model.traps import MAX_URL_LENGTH
from crawlpipe.model.turns import SkipCause
from crawlpipe.model.urls import normalize, origin_of
from crawlpipe.parsing.headers.cookies import cookie_header
from crawlpipe.parsing.robots.robots_txt import RobotsTxt
from crawlpipe.processors.arguments import Visit
from crawlpipe.processors.chains import Chain

MAX_SMALL_ROBOTS = 8192
MAX_SITEMAP_CHARACTERS = 100_000  # Of the sitemap URLs in one robots.txt.

_BARS: Mapping[SkipCause, Outcome] = {
    SkipCause.NO_HOST: Outcome(
        "invalid_url", detail=f"The seed is no http(s) URL of up to {MAX_URL_LENGTH} characters."
    ),
    SkipCause.CANCELLED: Outcome("cancelled", detail="The crawl was cancelled."),
    SkipCause.BLOCKED: Outcome("blocked_host", detail="An operator has blocked the host."),
    SkipCause.BUDGET: Outcome("over_budget", detail="The page budget of the crawl or of the host is spent."),
    SkipCause.SILENT: Outcome("host_unreachable", detail="The server has stopped answering."),
    SkipCause.HELD_TOO_LONG: Outcome(
        "host_unreachable", detail="The host asked for a wait beyond politeness.max_hold."
    ),
}
_small_rules, _large_rules = lru_cache(1024)(RobotsTxt), lru_cache(8)(RobotsTxt)


def bar(visit: Visit) -> Outcome | None:
    return _BARS[visit._turn.skip_cause] if visit._turn.skip_cause else None


def scope(visit: Visit) -> Outcome | None:
    """Links were filtered when they were found, but the settings may have changed since."""
    order, settings = visit._order, visit._settings.scope
    fence = seed_scope(order.lineage, settings)
    if settings.deny and (pattern := fence.denial(order.url)) is not None:
        return Outcome("out_of_scope", detail=f"The URL matches scope.deny: {pattern}")
    if order.role is not Role.LINK or order.purpose is not Purpose.PAGE:
        return None
    if order.depth > max(1, max_depth_of(order.lineage, settings)) or not fence.encloses(order.url):
        return Outcome("out_of_scope", detail="The scope has narrowed since the URL was queued.")
    return None


def known_url(visit: Visit) -> Outcome | None:
    """An earlier redirect is fetched again, so that each series reaches its true end."""
    earlier = visit._turn.earlier
    if earlier is None or visit._order.refetch or visit._turn.attempts:
        return None
    if earlier.redirected or not earlier.requested or _reaches_further(visit):
        return None
    return Outcome("already_seen", detail=f"An earlier visit ended as {earlier.reason}.")


def robots(visit: Visit) -> Outcome | None:
    """An order that has waited for robots.txt takes the failure that it waited for, however old that is."""
    known, settings = visit._robots, visit._settings
    if not (settings.politeness.robots or (settings.scope.sitemaps and _is_entrance(visit))):
        return None
    if known is None or (known.expires <= visit._now and not (known.failure and visit._turn.deferrals)):
        return Outcome("robots_needed", prerequisite=f"{origin_of(visit.url)}/robots.txt")
    rules = (_small_rules if len(known.rules) <= MAX_SMALL_ROBOTS else _large_rules)(known.rules)
    if settings.scope.sitemaps and _is_entrance(visit):
        visit._sitemaps = _sitemaps(rules, f"{known.origin}/robots.txt")
    if not settings.politeness.robots:
        return None
    if known.failure:
        group = default_group(known.failure)
        return Outcome(known.failure, None if group.final else Group.FAILURE, known.detail)
    return _obey(visit, rules)


def headers(visit: Visit) -> None:
    fetch = visit._settings.fetch
    visit.headers["User-Agent"] = f"{fetch.user_agent} (+{fetch.contact})" if fetch.contact else fetch.user_agent
    visit.headers.update(fetch.headers)
    if cookies := cookie_header(visit._order.cookies, visit.url):
        visit.headers["Cookie"] = cookies


def conditions(visit: Visit) -> None:
    """A 304 has no links, so it cannot serve a visit that is to follow those that the earlier one could not."""
    earlier = visit._turn.earlier
    if earlier and visit._order.conditional and not _reaches_further(visit):
        validators = {"If-None-Match": earlier.etag, "If-Modified-Since": earlier.last_modified}
        visit.headers.update({name: value for name, value in validators.items() if value})


def before_fetch_chains(processors: Chain) -> dict[Purpose, Chain]:
    built_in = [bar, scope, known_url, robots, headers, conditions]
    return {Purpose.PAGE: [*built_in, *processors], Purpose.SITEMAP: built_in, Purpose.ROBOTS: [bar, headers]}


def _obey(visit: Visit, rules: RobotsTxt) -> Outcome | None:
    agent = visit._settings.fetch.user_agent
    if rule := rules.forbidding(visit.url, agent):
        return Outcome("robots_disallowed", detail=f"robots.txt says {rule}")
    delay = rules.delay(agent)
    if delay > visit._settings.politeness.max_hold:
        return Outcome("host_unreachable", detail=f"robots.txt asks for {delay:g} s, beyond politeness.max_hold.")
    if delay > visit._turn.delay:  # The file was first read for another user agent.
        visit._asked_delay = delay
        return Outcome("robots_needed", Group.RETRY_IMMEDIATELY, f"robots.txt asks this agent to wait {delay:g} s.")
    return None


def _reaches_further(visit: Visit) -> bool:
    order, earlier = visit._order, visit._turn.earlier
    follows = order.leads_to_pages and order.depth < max_depth_of(order.lineage, visit._settings.scope)
    return follows and earlier is not None and earlier.links_unfollowed


def _is_entrance(visit: Visit) -> bool:
    order = visit._order
    return order.role is Role.SEED or (order.role is Role.LINK and order.url == f"{origin_of(order.url)}/")


def _sitemaps(rules: RobotsTxt, base: str) -> tuple[str, ...]:
    urls, room = [], MAX_SITEMAP_CHARACTERS
    for url in filter(None, (normalize(text, base) for text in rules.sitemaps)):
        if (room := room - len(url)) < 0:
            break
        urls.append(url)
    return tuple(urls)
