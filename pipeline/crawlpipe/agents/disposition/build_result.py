"""Writes a result, and fits it into a message."""

from typing import Any, NamedTuple

import msgspec
import orjson

from crawlpipe.agents.disposition.decision import Decision
from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.messages import Message, PartitionOffset, rfc3339
from crawlpipe.model.orders import Order, Purpose
from crawlpipe.model.responses import Response
from crawlpipe.model.result_fields import ContentFields, EarlierFields, TryFields
from crawlpipe.parsing.headers.cookies import redacted

NO_CONTENT = ContentFields(
    content_type=None,
    charset=None,
    truncated=False,
    digest=None,
    title=None,
    canonical=None,
    noindex=None,
    data=None,
    links=None,
    body=None,
    body_base64=None,
)
# What is cut, in this order, when a result is too large for a message.
_EXPENDABLE = ("body", "body_base64", "links", "headers")
_COOKIE_HEADERS = ("set-cookie", "set-cookie2")


class Findings(NamedTuple):
    """What an agent learnt from a response, besides its outcome."""

    content: ContentFields = NO_CONTENT
    children: tuple[Message, ...] = ()
    dropped: dict[str, int] | None = None
    links_unfollowed: bool = False
    rules: str = ""  # Of a robots.txt.
    listing: bool = False  # It turned out to be a sitemap or a feed.
    location: str | None = None
    revisit: Order | None = None


def describe(response: Response, source: PartitionOffset, decision: Decision, findings: Findings) -> TryFields:
    order, exchange, earlier = response.order, response.exchange, response.turn.earlier
    ends, chain = decision.group.final and findings.revisit is None, order.chain
    repeated_status = earlier.status if earlier and decision.reason == "already_seen" else None
    return {
        "id": order.id,
        "crawl": order.crawl,
        "url": order.url,
        "purpose": Purpose.SITEMAP if findings.listing else order.purpose,
        "group": decision.group,
        "reason": decision.reason,
        "detail": decision.detail,
        "processor": decision.processor,
        "rule": decision.rule,
        "status": exchange.status if exchange else repeated_status,
        "attempt": response.attempt,
        "exhausted": decision.exhausted,
        "retry_at": rfc3339(decision.retry_at) if decision.retry_at else None,
        "prerequisite": decision.prerequisite.url if decision.prerequisite else None,
        "seed": order.lineage.seed,
        "seed_id": order.lineage.seed_id,
        "answers_seed": order.answers_seed and ends,
        "meta": order.lineage.meta,
        "via": order.via,
        "depth": order.depth,
        "priority": order.priority,
        "location": findings.location,
        "chain": [{"url": hop.url, "status": hop.status, "priority": hop.priority} for hop in chain],
        "last": chain[-1].url if chain else None,
        "referer": chain[0].url if chain else None,
        "referent": order.url if chain and ends else None,
        "earlier": _earlier(response),
        "fetched_at": rfc3339(exchange.began) if exchange else None,
        "elapsed_seconds": round(exchange.ended - exchange.began, 6) if exchange else None,
        "address": exchange.address if exchange else None,
        "headers": _without_cookies(exchange) if exchange and exchange.status else None,
        "source": {"partition": source.partition, "offset": source.offset},
    }


def result_message(fields: TryFields, content: ContentFields, host: str, limit: int) -> Message:
    """Raises TypeError or ValueError if a processor's `data` is no JSON, or too large."""
    value = _fitted({**fields, **content}, limit)
    headers = [(name, fields[name].encode()) for name in ("crawl", "reason", "purpose")]
    return Message(fields["group"].topic, fields["url"], value, host, headers)


def _earlier(response: Response) -> EarlierFields | None:
    last_visit = response.turn.earlier
    return (
        None
        if last_visit is None
        else EarlierFields(id=last_visit.id, group=last_visit.group, reason=last_visit.reason, digest=last_visit.digest)
    )


def _without_cookies(exchange: Exchange) -> list[tuple[str, str]]:
    return [(name, redacted(value) if name.lower() in _COOKIE_HEADERS else value) for name, value in exchange.headers]


def _fitted(result: dict[str, Any], limit: int) -> bytes:
    for name in ("seed_id", "meta"):  # A seed may hold integers that are too large for orjson.
        if result[name] is not None:
            result[name] = orjson.Fragment(msgspec.json.encode(result[name]))
    value = _encoded(result)
    for name in _EXPENDABLE:
        while len(value) > limit and (whole := result[name]):
            share = 1 - (len(value) - limit) / len(orjson.dumps(whole))
            result[name], result["truncated"] = whole[: max(0, int(len(whole) * share * 0.99) // 4 * 4)], True
            value = _encoded(result)
    if len(value) > limit:
        raise ValueError(f"the data makes a result of {len(value)} bytes, and the limit is {limit}")
    return value


def _encoded(result: dict[str, Any]) -> bytes:
    """msgspec escapes markup in under half of orjson's time."""
    body = orjson.Fragment(msgspec.json.encode(result["body"]))
    return orjson.dumps({**result, "body": body}, option=orjson.OPT_NON_STR_KEYS)
