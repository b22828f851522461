"""Builds a disposition: the result, the verdict and the new orders that follow from one response."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from crawlpipe.agents.disposition.cuts import cuts_of, skips_unfollowed_links
from crawlpipe.agents.disposition.decision import Decision, decide
from crawlpipe.agents.disposition.fill_result_fields import Findings, result_fields
from crawlpipe.agents.disposition.for_renders import for_renders, is_shared_resource
from crawlpipe.agents.disposition.outages import NO_ANSWER, is_miss
from crawlpipe.agents.disposition.page_updates import has_no_document, is_gone, page_update
from crawlpipe.agents.disposition.prerequisites import robots_result
from crawlpipe.agents.disposition.retry_delay import hold_cause
from crawlpipe.agents.disposition.seed_advice import with_seed_advice
from crawlpipe.agents.disposition.session_changes import session_change
from crawlpipe.model.document_updates import PageUpdate
from crawlpipe.model.frontier_messages import LastVisit, RobotsResult, Verdict
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import PartitionOffset
from crawlpipe.model.orders import Links, Order, Purpose, Repeat, Role, derive_id
from crawlpipe.model.outages import Miss
from crawlpipe.model.passes import reading_digest
from crawlpipe.model.renders_topic import RendersMessage
from crawlpipe.model.responses import Response
from crawlpipe.model.result_fields import ResultFields
from crawlpipe.model.scope import depth_left
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.urls import host_of
from crawlpipe.processors.chains import MISSING_REASON, processor_error

MAX_VALIDATOR_LENGTH = 512

_END_OF_REPEATS = {"cancelled", "invalid_url", "over_budget", "blocked_host"}


class Disposition(NamedTuple):
    """All that follows from one response, not yet encoded."""

    response: Response
    source: PartitionOffset  # Where the response stands in `fetched`.
    result: ResultFields
    links: Sequence[Links]
    follow_up: Order | RobotsResult | None  # A revisit, a repeating seed's next round, or how robots.txt ended.
    verdict: Verdict
    page_update: PageUpdate | None = None
    for_renders: RendersMessage | None = None


def build_disposition(
    response: Response, source: PartitionOffset, decision: Decision, findings: Findings, settings: CrawlSettings
) -> Disposition:
    order, result = response.order, result_fields(response, source, with_seed_advice(response, decision), findings)
    follow_up: Order | RobotsResult | None = findings.revisit
    if decision.group.final and not findings.revisit:
        if order.robots_target:
            follow_up = robots_result(response, decision.reason, decision.detail, findings.robots_rules, settings)
        elif order.repeat and decision.reason not in _END_OF_REPEATS:
            follow_up = _next_round(order, order.repeat, response.at)
    label = decision.reason if result["purpose"] is Purpose.PAGE or decision.reason == MISSING_REASON else None
    verdict = _verdict(response, decision, findings, label, settings)
    if response.rendered:
        lacks = decision.group is Group.SUCCESSFUL and any(each.needed for each in response.rendered.missed)
        verdict = replace(verdict, rendered_at=source, partly_rendered=lacks)
    if verdict.last_visit and is_shared_resource(response, decision):
        verdict = replace(verdict, last_visit=replace(verdict.last_visit, source=source))
    update = page_update(response, decision, findings, settings) if settings.output.documents else None
    return Disposition(
        response, source, result, findings.links, follow_up, verdict, update, for_renders(response, source, decision)
    )


def error_disposition(
    response: Response, source: PartitionOffset, error: Exception, settings: CrawlSettings
) -> Disposition:
    """Returns the `processor_error` disposition of an order whose result could not be built or encoded."""
    decision = decide(response, processor_error("result", error), settings)
    return build_disposition(response, source, decision, Findings(), settings)


def _next_round(order: Order, last: Repeat, now: float) -> Order:
    repeat, lineage = replace(last, round=last.round + 1), replace(order.lineage, moved_to=None, is_folder=False)
    id, url = derive_id(repeat.first_id, repeat.round), lineage.seed
    again = replace(order.child(id, url, host_of(url), Role.SEED, lineage.priority, 0), post=repeat.post)
    due = now + repeat.every
    return replace(again, lineage=lineage, via=None, refetch=True, conditional=True, not_before=due, repeat=repeat)


def _verdict(
    response: Response, decision: Decision, findings: Findings, label: str | None, settings: CrawlSettings
) -> Verdict:
    turn, exchange, order = response.turn, response.exchange, response.order
    found = findings.content["links"] or findings.links or findings.links_unfollowed  # A result lists no POST.
    has_links = findings.revisit or (decision.succeeded and found and not findings.is_sitemap)
    has_links = has_links or skips_unfollowed_links(response, decision)
    return Verdict(
        turn.order.host,
        turn.key,
        turn.number,
        turn.dispatch_id,
        decision.group,
        label=label,
        ended=response.at if response.requested and not response.rendered else None,
        silent=exchange is not None and exchange.status is None and exchange.fault in NO_ANSWER,
        retry_at=decision.retry_at,
        hold_until=decision.hold_until,
        held_by=hold_cause(response, decision.hold_until) if decision.hold_until else None,
        asked_delay=response.asked_delay,
        prerequisite=decision.prerequisite,
        last_visit=_last_visit(response, decision, findings, settings) if decision.group.final else None,
        dropped=findings.dropped or {},
        miss=Miss(decision.reason, exchange.status, decision.detail) if exchange and is_miss(response) else None,
        free=decision.free or response.rendered is not None,
        offline=response.offline,
        depth_left=depth_left(order, settings.scope) if has_links and order.follows_links else None,
        cuts=cuts_of(response, decision, findings, settings) if decision.group.final else {},
        clock_offset=response.clock_offset,
        had_context=turn.order.context is not None,
        session=session_change(response, decision),
        unchanged=turn.refreshes and decision.reason == "not_modified",
        awaits_stage=decision.awaits_stage,
        shell=findings.is_shell and decision.group is Group.SUCCESSFUL,
    )


def _last_visit(
    response: Response, decision: Decision, findings: Findings, settings: CrawlSettings
) -> LastVisit | None:
    """Returns what the frontier is to remember of this visit, or None to keep the earlier one."""
    exchange, turn, earlier = response.exchange, response.turn, response.turn.earlier
    if not response.order.is_visit or (earlier and not (response.requested or turn.last_miss or turn.refreshes)):
        return None
    if earlier and decision.reason == "not_modified":
        return replace(earlier, id=response.order.id)
    # A 304 would never bring the rest of a body that was cut, or a text that could not be read.
    cut, follows_links = findings.content["truncated"] and not findings.is_sitemap, response.order.follows_links
    is_read = (decision.group is Group.SUCCESSFUL or findings.is_sitemap) and not (cut or findings.text_failed)
    revalidatable = is_read and not (response.hops or response.rendered)  # Its data can change while its shell stays.
    etag, last_modified = (_validator(response, name) if revalidatable else None for name in ("etag", "last-modified"))
    return LastVisit(
        response.order.id,
        decision.group,
        decision.reason,
        status=exchange.status if exchange else None,
        digest=findings.content["digest"],
        requested=response.requested or turn.last_miss is not None,
        redirected=bool(findings.location or response.hops),
        links_unfollowed=findings.links_unfollowed or (cut and not follows_links),
        follows_links=follows_links,
        etag=etag,
        last_modified=last_modified,
        read_with=reading_digest(settings) if etag or last_modified else "",
        expendable=_is_expendable(response, decision, findings, settings),
    )


def _is_expendable(response: Response, decision: Decision, findings: Findings, settings: CrawlSettings) -> bool:
    """Whether the URL has no page that the crawl wants. A passing failure or a login form leaves that as it was."""
    was_expendable = response.turn.earlier is None or response.turn.earlier.expendable
    if decision.group is not Group.SUCCESSFUL:
        return was_expendable or is_gone(response, decision, findings, settings)
    is_unwanted = settings.output.documents and has_no_document(response.order.url, decision, findings)
    return is_unwanted and (was_expendable or not findings.looks_like_login)


def _validator(response: Response, header: str) -> str | None:
    values = response.exchange.values(header) if response.exchange else []
    return values[0] if values and len(values[0]) <= MAX_VALIDATOR_LENGTH else None
