"""The orders that others wait for, and how a robots.txt series ends."""

from msgspec.structs import replace

from crawlpipe.model.frontier_messages import RobotsResult
from crawlpipe.model.orders import Lineage, Order, Purpose, RobotsTarget, Role, derive_id
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.responses import Response
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.traps import MAX_URL_LENGTH
from crawlpipe.model.urls import host_of, normalize, origin_of
from crawlpipe.parsing.robots.robots_txt import RobotsTxt

WAITS_FOR_ROBOTS = ("robots_needed", "origin_down")
RULES_SECONDS = 86_400.0
FAILURE_SECONDS = 60.0
REFUSAL_SECONDS = 2.0  # A refusal of our own costs no request, and the operator may lift it at any time.

# RFC 9309, section 2.3.1.2: redirects that lead nowhere leave the file unavailable, which allows all.
_UNAVAILABLE = {"robots_read", "missing_location", "invalid_location", "redirect_loop", "too_many_redirects"}
_REFUSALS = {"blocked_address", "blocked_host"}
_NO_SERVER = {"no_such_host", "connect_error", "tls_error", "host_unreachable", *_REFUSALS}


def prerequisite_of(response: Response, outcome: Outcome) -> Order:
    """Returns the order to wait for. Raises ValueError, saying why, if this order may not wait for it."""
    order = response.order
    if outcome.reason in WAITS_FOR_ROBOTS:
        robots = _robots_order(order, (response.turn.generation or _first_generation(response.at)) + 1)
        return replace(robots, not_before=response.at + outcome.retry_after) if outcome.retry_after else robots
    url = normalize(outcome.prerequisite or "", order.url)
    if not outcome.prerequisite or url is None or len(url) > MAX_URL_LENGTH:
        raise ValueError(f"{outcome.reason} names no usable URL as its prerequisite.")
    if host_of(url) != order.host:
        raise ValueError(f"The prerequisite {url} is on another host.")
    if order.role is Role.PREREQUISITE or url == order.url:
        raise ValueError(f"A prerequisite may wait only for robots.txt, and {outcome.reason} names {url}.")
    id = derive_id(order.crawl_id, "prerequisite", url)
    return order.child(id, url, order.host, Role.PREREQUISITE, order.priority, order.depth)


def login_order(response: Response) -> Order:
    """Returns the login after the one that the turn had. If that is over already, the page need not wait."""
    waiter, session = response.order, response.turn.session
    assert session and session.login
    id = derive_id(waiter.crawl_id, "login", session.origin, session.login.number + 1)
    order = waiter.child(id, session.login.url, waiter.host, Role.PREREQUISITE, waiter.priority, 0)
    return replace(
        order, lineage=Lineage(waiter.lineage.seed), purpose=Purpose.LOGIN, via=None, login_origin=session.origin
    )


def _first_generation(now: float) -> int:
    """Returns where an origin's generations begin: above any of a robots.txt that has since been deleted."""
    return int(now // RULES_SECONDS * RULES_SECONDS)


def _robots_order(waiter: Order, generation: int) -> Order:
    origin = origin_of(waiter.url)
    return Order(
        derive_id("robots", origin, generation),
        waiter.crawl,
        f"{origin}/robots.txt",
        waiter.host,
        Lineage(waiter.lineage.seed),
        waiter.incarnation,
        waiter.revision,
        purpose=Purpose.ROBOTS,
        role=Role.PREREQUISITE,
        priority=waiter.priority,
        robots_target=RobotsTarget(waiter.host, origin, generation),
    )


def robots_result(
    response: Response, reason: str, detail: str | None, rules: str, settings: CrawlSettings
) -> RobotsResult:
    """Returns what the origin that asked is told, when a robots.txt series ends for this reason."""
    robots_target, order = response.order.robots_target, response.order
    assert robots_target is not None
    identity = robots_target.host, robots_target.origin, robots_target.generation
    if reason in _UNAVAILABLE:
        delay = RobotsTxt(rules).crawl_delay(settings.fetch.user_agent)
        applied = delay if delay <= settings.politeness.max_hold else 0.0  # Or its pages would wait that long to fail.
        return RobotsResult(*identity, response.at + RULES_SECONDS, rules, applied, at=response.at)
    if reason in _NO_SERVER and origin_of(order.url) == robots_target.origin:
        expires = response.at + (REFUSAL_SECONDS if reason in _REFUSALS else FAILURE_SECONDS)
        return RobotsResult(*identity, expires, failure=reason, detail=detail, at=response.at)
    detail = f"{order.url} ended as {reason}, so nothing on the site may be fetched."
    expires = response.at + FAILURE_SECONDS
    return RobotsResult(*identity, expires, failure="robots_unreachable", detail=detail, at=response.at)
