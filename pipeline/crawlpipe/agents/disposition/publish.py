"""All that follows from one response, and the order in which it is written."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from crawlpipe.agents.disposition.build_result import Findings, describe, result_message
from crawlpipe.agents.disposition.decision import Decision
from crawlpipe.agents.disposition.prerequisites import robots_result
from crawlpipe.model.frontier_messages import LastVisit, Verdict
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Message, PartitionOffset, Producer
from crawlpipe.model.orders import Order, Purpose, Role, derive_id
from crawlpipe.model.orders_topic import orders_message
from crawlpipe.model.responses import Response
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.urls import host_of

MAX_VALIDATOR_LENGTH = 512

_SILENCES = {"timeout", "connect_error", "connection_lost", "dns_error", "no_such_host"}
_END_OF_REPEATS = {"cancelled", "invalid_url", "over_budget", "blocked_host"}


class Disposition(NamedTuple):
    """With a verdict, the first message is its result."""

    messages: Sequence[Message]
    verdict: Verdict | None = None


async def publish_dispositions(producer: Producer, dispositions: Sequence[Disposition]) -> None:
    """Children are acknowledged before their parent's verdict, which makes the end of a crawl exact."""
    places = await producer.publish([message for disposition in dispositions for message in disposition.messages])
    verdicts, index = [], 0
    for disposition in dispositions:
        if disposition.verdict:
            verdicts.append(orders_message(replace(disposition.verdict, result=places[index])))
        index += len(disposition.messages)
    await producer.publish(verdicts)


def build_disposition(
    response: Response,
    source: PartitionOffset,
    decision: Decision,
    findings: Findings,
    settings: CrawlSettings,
    limit: int,
) -> Disposition:
    fields = describe(response, source, decision, findings)
    result = result_message(fields, findings.content, response.order.host, limit)
    messages = [result, *findings.children, *_sequels(response, decision, findings, settings)]
    label = decision.reason if fields["purpose"] is Purpose.PAGE else None
    return Disposition(messages, _verdict(response, decision, findings, label))


def _sequels(response: Response, decision: Decision, findings: Findings, settings: CrawlSettings) -> Iterator[Message]:
    order = response.order
    if findings.revisit:
        yield orders_message(findings.revisit)
    elif decision.group.final and order.robots_target:
        yield orders_message(robots_result(response, decision.reason, decision.detail, findings.rules, settings))
    elif decision.group.final and order.repeat and decision.reason not in _END_OF_REPEATS:
        yield orders_message(_next_round(order, response.at))


def _next_round(order: Order, now: float) -> Order:
    assert order.repeat is not None
    repeat, lineage = replace(order.repeat, round=order.repeat.round + 1), replace(order.lineage, moved_to=None)
    id, url = derive_id(repeat.first_id, repeat.round), lineage.seed
    again = order.child(id, url, host_of(url), Role.SEED, lineage.priority, 0)
    due = now + repeat.every
    return replace(again, lineage=lineage, via=None, refetch=True, conditional=True, not_before=due, repeat=repeat)


def _verdict(response: Response, decision: Decision, findings: Findings, label: str | None) -> Verdict:
    turn, exchange = response.turn, response.exchange
    return Verdict(
        turn.order.host,
        turn.key,
        turn.number,
        turn.dispatch_id,
        decision.group,
        label=label,
        ended=response.at if response.requested else None,
        silent=exchange is not None and exchange.status is None and exchange.fault in _SILENCES,
        retry_at=decision.retry_at,
        hold_until=decision.hold_until,
        asked_delay=response.asked_delay,
        prerequisite=decision.prerequisite,
        last_visit=_note(response, decision, findings) if decision.group.final else None,
        dropped=findings.dropped or {},
    )


def _note(response: Response, decision: Decision, findings: Findings) -> LastVisit | None:
    """A visit that made no request leaves the note of an earlier one standing."""
    exchange, earlier = response.exchange, response.turn.earlier
    if earlier and not response.requested:
        return None
    if earlier and decision.reason == "not_modified":
        return replace(earlier, id=response.order.id)
    whole = (decision.group is Group.SUCCESSFUL or findings.listing) and not response.hops
    return LastVisit(
        response.order.id,
        decision.group,
        decision.reason,
        status=exchange.status if exchange else None,
        digest=findings.content["digest"],
        requested=response.requested,
        redirected=bool(findings.location or response.hops),
        links_unfollowed=findings.links_unfollowed,
        etag=_validator(response, "etag") if whole else None,
        last_modified=_validator(response, "last-modified") if whole else None,
    )


def _validator(response: Response, header: str) -> str | None:
    values = response.exchange.values(header) if response.exchange else []
    return values[0] if values and len(values[0]) <= MAX_VALIDATOR_LENGTH else None
