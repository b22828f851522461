"""Picks the group of an outcome, and turns a retry that has no attempts left into a failure."""

from typing import NamedTuple

from msgspec.structs import replace

from crawlpipe.agents.disposition import outages
from crawlpipe.agents.disposition.prerequisites import WAITS_FOR_ROBOTS, login_order, prerequisite_of
from crawlpipe.agents.disposition.retry_delay import backoff_seconds, host_hold_seconds
from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Order, Purpose
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.reasons import default_group, matching_key
from crawlpipe.model.rendering import RENDER, RENDER_NEEDED
from crawlpipe.model.responses import ChainOutcome, Response
from crawlpipe.model.sessions import LOGIN_PROCESSOR
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.processors.chains import MISSING_REASON

MAX_DEFERRALS = 10  # Turns of one order that make no request.


class Decision(NamedTuple):
    reason: str
    group: Group
    detail: str | None
    processor: str
    rule: str
    hold_until: float = 0.0
    retry_at: float = 0.0
    prerequisite: Order | None = None
    exhausted: bool = False
    succeeded: bool = False  # Its links are followed. Only a page is then in the group `successful`.
    free: bool = False  # The turn counts against no limit, as when it was lost to an outage or a login.
    awaits_stage: str | None = None  # As in `Verdict`.


def decide(response: Response, stop: ChainOutcome, settings: CrawlSettings) -> Decision:
    if stop.asks_for_render:  # No setting regroups it, or limits it.
        return Decision(RENDER_NEEDED, Group.RETRY_AFTER_PREREQUISITE, None, RENDER, "table", awaits_stage=RENDER)
    return (_decide_on_resource if response.order.resource else _decide)(response, stop, settings)


def _decide_on_resource(response: Response, stop: ChainOutcome, settings: CrawlSettings) -> Decision:
    """Ends it in `disregard`, since what its failure means is for its page to say."""
    if (earlier := response.turn.earlier) and not (default_group(earlier.reason).final or response.order.refetch):
        settings = replace(settings, retry=replace(settings.retry, attempts=1))  # Another page has used up the rest.
    decision = _decide(response, stop, settings)
    return decision._replace(group=Group.DISREGARD) if decision.group.final else decision


def _decide(response: Response, stop: ChainOutcome, settings: CrawlSettings) -> Decision:
    outcome, hold = stop.outcome, host_hold_seconds(response, stop.outcome, settings)
    until = response.at + hold if hold else 0.0
    if stop.processor == LOGIN_PROCESSOR and outcome.group:
        decision = Decision(outcome.reason, outcome.group, outcome.detail, stop.processor, "table", until)
        return _for_login(decision, response, outcome)
    group, rule = _group_of(outcome, response.order, settings)
    decision = Decision(outcome.reason, group, outcome.detail, stop.processor, rule, until)
    if outcome.reason == MISSING_REASON:  # No setting regroups or ends it, since the page has not been judged.
        free = decision._replace(group=Group.RETRY_LATER, rule="table", free=True)
        return _schedule_retry(free, response, outcome, settings)
    if group is Group.SUCCESSFUL:
        is_page = response.order.purpose is Purpose.PAGE
        return decision._replace(group=group if is_page else Group.DISREGARD, succeeded=response.order.is_page)
    if group.final and _may_pass(response, decision):
        decision = decision._replace(group=Group.RETRY_LATER)
    elif group.final:
        return decision
    if hold > settings.politeness.max_hold:
        detail = f"After {outcome.reason}, the host is to be left alone for {hold:.0f} s."
        return _failed(decision, "host_unreachable", "politeness.max_hold")._replace(detail=detail)
    return _retry(decision, response, outcome, settings)


def _for_login(decision: Decision, response: Response, outcome: Outcome) -> Decision:
    """Makes a login's steps free, and the wait for it. They have limits of their own, and no setting regroups them."""
    prerequisite = login_order(response) if decision.group is Group.RETRY_AFTER_PREREQUISITE else None
    retry_at = response.at + outcome.retry_after if outcome.retry_after else 0.0
    return decision._replace(free=not decision.group.final, prerequisite=prerequisite, retry_at=retry_at)


def _may_pass(response: Response, decision: Decision) -> bool:
    """Whether a failure such as `no_such_host` may be an outage, as on an origin that has been answering."""
    exchange, turn = response.exchange, response.turn
    if not (exchange and outages.is_miss(response) and (turn.served or outages.outage_of(turn) or response.offline)):
        return False
    return decision.rule == "table" and decision.reason in (exchange.fault, f"http_{exchange.status}")


def _retry(decision: Decision, response: Response, outcome: Outcome, settings: CrawlSettings) -> Decision:
    retry, outage = settings.retry, outages.outage_of(response.turn)
    if outcome.reason == "origin_down" and not response.requested:
        return _schedule_retry(decision._replace(free=True), response, outcome, settings)
    if outages.is_miss(response) and decision.group is not Group.RETRY_AFTER_PREREQUISITE:
        if outages.is_free(response, retry):
            retry_at = max(response.at + outages.retry_seconds(outage, response.at, retry), decision.hold_until)
            return decision._replace(group=Group.RETRY_LATER, retry_at=retry_at, free=True)
        if outage and response.order.shared:
            return _failed(decision, decision.reason, "retry.outage")._replace(exhausted=True)
        if outages.awaits_probe(response, retry):
            return _schedule_retry(decision, response, outcome, settings)
    return _exhausted(decision, response, settings) or _schedule_retry(decision, response, outcome, settings)


def _group_of(outcome: Outcome, order: Order, settings: CrawlSettings) -> tuple[Group, str]:
    """Returns the group, and the rule that chose it."""
    # robots.txt serves every crawl and is a prerequisite of all else, so no setting regroups it or the wait for it.
    exempt = order.robots_target or order.login_origin or outcome.reason in WAITS_FOR_ROBOTS
    if key := None if exempt else matching_key(outcome.reason, settings.groups):
        return settings.groups[key], f"groups.{key}"
    return (outcome.group, "processor") if outcome.group else (default_group(outcome.reason), "table")


def _exhausted(decision: Decision, response: Response, settings: CrawlSettings) -> Decision | None:
    if (response.requested or response.turn.last_miss) and response.spent_attempts >= settings.retry.attempts:
        return _failed(decision, decision.reason, "retry.attempts")._replace(exhausted=True)
    if not response.requested and response.turn.deferrals >= MAX_DEFERRALS:
        reason = "prerequisite_failed" if decision.group is Group.RETRY_AFTER_PREREQUISITE else decision.reason
        detail = f"It was put off {MAX_DEFERRALS} times, last for {decision.reason}."
        return _failed(decision, reason, "table")._replace(exhausted=True, detail=detail)
    return None


def _schedule_retry(decision: Decision, response: Response, outcome: Outcome, settings: CrawlSettings) -> Decision:
    if decision.group is Group.RETRY_LATER:
        wait = backoff_seconds(response, settings) if outcome.retry_after is None else outcome.retry_after
        return decision._replace(retry_at=max(response.at + wait, decision.hold_until))
    if decision.group is Group.RETRY_AFTER_PREREQUISITE:
        try:
            return decision._replace(prerequisite=prerequisite_of(response, outcome))
        except ValueError as error:
            return _failed(decision, "prerequisite_failed", "table")._replace(detail=str(error))
    return decision


def _failed(decision: Decision, reason: str, rule: str) -> Decision:
    return decision._replace(reason=reason, group=Group.FAILURE, rule=rule)
