"""Fills in every field of a result. A new one is also declared in `model/result_fields.py` and `api/results.py`."""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from http import HTTPStatus
from typing import NamedTuple, cast

from crawlpipe.agents.disposition.decision import Decision
from crawlpipe.model.frontier_messages import LastVisit
from crawlpipe.model.messages import PartitionOffset, rfc3339
from crawlpipe.model.orders import Links, Order, Purpose
from crawlpipe.model.rendering import Rendering
from crawlpipe.model.responses import Response
from crawlpipe.model.result_fields import (
    ContentFields,
    EarlierFields,
    LinkFields,
    MissedFields,
    RenderedFields,
    ResultFields,
)
from crawlpipe.parsing.headers.cookies import redact_cookies
from crawlpipe.processors.contexts import ResponseContext

NO_CONTENT = cast(ContentFields, dict.fromkeys(ContentFields.__annotations__) | {"truncated": False})


class Findings(NamedTuple):
    """What an agent learnt from a response, besides its outcome."""

    content: ContentFields = NO_CONTENT
    links: Sequence[Links] = ()
    dropped: dict[str, int] | None = None  # Links that became no order, by cause.
    links_unfollowed: bool = False
    robots_rules: str = ""
    is_sitemap: bool = False  # It turned out to be a sitemap or a feed.
    text_failed: bool = False  # Its main text was wanted, and could not be read.
    looks_like_login: bool = False  # It has a password field and little text. Set only in a crawl with documents.
    is_shell: bool = False
    location: str | None = None
    revisit: Order | None = None


def result_fields(response: Response, source: PartitionOffset, decision: Decision, findings: Findings) -> ResultFields:
    order, exchange, earlier = response.order, response.exchange, response.turn.earlier
    source = response.rendered.source if response.rendered else source
    ends, chain = decision.group.final and findings.revisit is None, order.chain
    repeated_status = earlier.status if earlier and decision.reason == "already_seen" else None
    if (miss := response.turn.last_miss) and miss.reason == decision.reason:
        repeated_status = miss.status
    return {
        "id": order.id,
        "crawl": order.crawl,
        "url": order.url,
        "method": order.method,
        "request_digest": order.request_digest if order.post else order.posted,
        "purpose": Purpose.SITEMAP if findings.is_sitemap else order.purpose,
        "group": decision.group,
        "reason": decision.reason,
        "detail": decision.detail,
        "processor": decision.processor,
        "rule": decision.rule,
        "status": exchange.status if exchange else repeated_status,
        "attempt": response.attempt,
        "exhausted": decision.exhausted,
        "retry_at": rfc3339(decision.retry_at - response.clock_offset) if decision.retry_at else None,
        "prerequisite": decision.prerequisite.url if decision.prerequisite else None,
        "seed": order.lineage.seed,
        "seed_id": order.lineage.seed_id,
        "answers_seed": order.answers_seed and ends,
        "meta": order.lineage.meta,
        "context": order.context,
        "via": order.via,
        "depth": order.depth,
        "priority": order.priority,
        "location": findings.location,
        "chain": [{"url": hop.url, "status": hop.status, "priority": hop.priority} for hop in chain],
        "last": chain[-1].url if chain else None,
        "referer": chain[0].url if chain else None,
        "referent": order.url if chain and ends else None,
        "earlier": _earlier(earlier) if earlier else None,
        "fetched_at": rfc3339(exchange.began) if exchange else None,
        "elapsed_seconds": round(exchange.ended - exchange.began, 6) if exchange else None,
        "address": exchange.address if exchange else None,
        "headers": redact_cookies(exchange.headers) if exchange and exchange.status else None,
        "rendered": _rendered(response.rendered) if response.rendered else None,
        "source": {"partition": source.partition, "offset": source.offset},
        **findings.content,
    }


def content_fields(context: ResponseContext) -> ContentFields:
    """Returns the fields that come from the body, except `links`."""
    read = _was_read(context)
    shown = read and context.settings.output.body
    textual = context.charset is not None or not context.body
    return {
        "content_type": context.content_type,
        "charset": context.charset if read else None,
        "truncated": context.truncated,
        "digest": _digest(context.body) if read and _body_is_known(context) else None,
        "title": context.title,
        "canonical": context.canonical,
        "noindex": None if context.exchange.fault else context.noindex,
        "main_text": context.main_text,
        "text_digest": _digest(context.main_text.encode()) if context.main_text else None,
        "metadata": context.metadata,
        "data": context.data or None,
        "records": context.records or None,
        "links": None,
        "body": context.text if shown and textual else None,
        "body_base64": b64encode(context.body).decode() if shown and not textual else None,
    }


def link_fields(context: ResponseContext) -> list[LinkFields] | None:
    if not _was_read(context):
        return None
    if context.settings.output.link_text:
        return [{"url": url, "kind": kind, "text": text, "rel": rel} for url, kind, text, rel in context.links]
    return [{"url": url, "kind": kind} for url, kind, _, _ in context.links]


def _was_read(context: ResponseContext) -> bool:
    return not (context.exchange.fault or context.exchange.unread)


def _digest(content: bytes) -> str:
    return f"sha256:{sha256(content).hexdigest()}"


def _body_is_known(context: ResponseContext) -> bool:
    """Whether there is a body, or it is known to be empty. It is not for a 304, or if nothing of it decodes."""
    if context.status == HTTPStatus.NOT_MODIFIED or context.undecodable:
        return False
    return bool(context.body) or not context.truncated


def _rendered(rendering: Rendering) -> RenderedFields:
    missed = [MissedFields(url=each.url, why=each.why) for each in rendering.missed]
    return {"resources": len(rendering.whole_urls), "missed": missed, "seconds": rendering.seconds}


def _earlier(visit: LastVisit) -> EarlierFields:
    return {"id": visit.id, "group": visit.group, "reason": visit.reason, "digest": visit.digest}
