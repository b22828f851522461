"""Picks the group of an outcome, and turns a spent retry into a failure."""

from typing import NamedTuple

from crawlpipe.agents.disposition.prerequisites import prerequisite_of
from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Order, Purpose, derive_id
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.reasons import default_group, look_up
from crawlpipe.model.responses import ChainOutcome, Response
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.parsing.headers.retry_after import retry_after

MAX_DEFERRALS = 10  # Turns of one order that make no request.
MAX_BACKOFF = 86_400.0
MAX_JITTER = 0.25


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


def decide(response: Response, stop: ChainOutcome, settings: CrawlSettings) -> Decision:
    outcome, hold = stop.outcome, _hold(response, stop.outcome, settings)
    group, rule = _group_of(outcome, response.order, settings)
    until = response.at + hold if hold else 0.0
    decision = Decision(outcome.reason, group, outcome.detail, stop.processor, rule, until)
    if group.final:
        return decision
    if hold > settings.politeness.max_hold:
        detail = f"After {outcome.reason}, the host is to be left alone for {hold:.0f} s."
        return _failed(decision, "host_unreachable", "politeness.max_hold")._replace(detail=detail)
    return _spent(decision, response, settings) or _retried(decision, response, outcome, settings)


def _group_of(outcome: Outcome, order: Order, settings: CrawlSettings) -> tuple[Group, str]:
    """robots.txt serves every crawl and is a prerequisite of all else, so no setting regroups it or the wait for it."""
    exempt = order.robots_target or outcome.reason == "robots_needed"
    if key := None if exempt else look_up(outcome.reason, settings.groups):
        group, rule = settings.groups[key], f"groups.{key}"
    else:
        group, rule = (outcome.group, "processor") if outcome.group else (default_group(outcome.reason), "table")
    return Group.DISREGARD if group is Group.SUCCESSFUL and order.purpose is not Purpose.PAGE else group, rule


def _hold(response: Response, outcome: Outcome, settings: CrawlSettings) -> float:
    """No processor can waive a server's Retry-After. A 429 that names no time holds the host for one back-off."""
    exchange, asked = response.exchange, None
    if exchange and exchange.status and exchange.status >= 300:
        asked = retry_after(exchange.values("retry-after"), exchange.values("date"), exchange.ended)
        if asked is None and exchange.status == 429:
            asked = min(_backoff(response, settings), settings.politeness.max_hold)
    return max(asked or 0.0, outcome.hold_host or 0.0)


def _backoff(response: Response, settings: CrawlSettings) -> float:
    """The jitter is derived, so that a response judged twice gets the same wait."""
    tries = response.attempt if response.requested else response.turn.deferrals + 1
    jitter = int(derive_id(response.order.id, response.turn.number)[:4], 16) / 0xFFFF * MAX_JITTER
    return min(settings.retry.backoff * 2.0 ** (tries - 1), max(MAX_BACKOFF, settings.retry.backoff)) * (1 + jitter)


def _spent(decision: Decision, response: Response, settings: CrawlSettings) -> Decision | None:
    if response.requested and response.attempt >= settings.retry.attempts:
        return _failed(decision, decision.reason, "retry.attempts")._replace(exhausted=True)
    if not response.requested and response.turn.deferrals >= MAX_DEFERRALS:
        reason = "prerequisite_failed" if decision.group is Group.RETRY_AFTER_PREREQUISITE else decision.reason
        detail = f"It was put off {MAX_DEFERRALS} times, last for {decision.reason}."
        return _failed(decision, reason, "table")._replace(exhausted=True, detail=detail)
    return None


def _retried(decision: Decision, response: Response, outcome: Outcome, settings: CrawlSettings) -> Decision:
    if decision.group is Group.RETRY_LATER:
        wait = _backoff(response, settings) if outcome.retry_after is None else outcome.retry_after
        return decision._replace(retry_at=max(response.at + wait, decision.hold_until))
    if decision.group is Group.RETRY_AFTER_PREREQUISITE:
        try:
            return decision._replace(prerequisite=prerequisite_of(response, outcome))
        except ValueError as error:
            return _failed(decision, "prerequisite_failed", "table")._replace(detail=str(error))
    return decision


def _failed(decision: Decision, reason: str, rule: str) -> Decision:
    return decision._replace(reason=reason, group=Group.FAILURE, rule=rule)
