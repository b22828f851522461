"""Classifies one stored response again, for another crawl. Nothing is requested, retried or held."""

from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from crawlpipe.agents.classify.classifier import Classifier
from crawlpipe.agents.disposition.build import Disposition, build_disposition
from crawlpipe.agents.disposition.decision import Decision
from crawlpipe.agents.disposition.fill_result_fields import NO_CONTENT, Findings
from crawlpipe.agents.disposition.publish import encode
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.frontier_messages import Verdict
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Message, Record
from crawlpipe.model.orders import Links, Order, derive_id
from crawlpipe.model.responses import decode_response
from crawlpipe.model.result_fields import ContentFields
from crawlpipe.processors.chains import Processors


class Reclassified(NamedTuple):
    order: Order  # As the new crawl holds it.
    group: Group  # What a worker would choose. The result and the verdict have a failure in place of a retry.
    reason: str
    result: Message
    verdict: Verdict
    children: list[Links | Order]


class Reclassifier:
    """Classifies the responses of one batch. It remembers the links that it has seen, so it must serve no more."""

    def __init__(self, new: Crawl, processors: Processors, limit: int) -> None:
        self._new, self._limit, self._classifier = new, limit, Classifier(processors, limit)

    async def __call__(self, record: Record, context: Any) -> Reclassified:
        stored, body = decode_response(record.value or b"")
        turn = replace(stored.turn, order=self._in_new_crawl(stored.turn.order, context))
        response = replace(stored, turn=turn, revisit=stored.revisit and self._in_new_crawl(stored.revisit, context))
        disposition, outgoing = await self._classifier.with_redirect(response, body, record.place, self._new.settings)
        group = disposition.verdict.group
        if not group.final:
            disposition, outgoing = encode(self._as_exhausted(disposition), self._new.settings, self._limit)
        reason, result = disposition.result["reason"], outgoing.messages[0]
        orders = [child for child in (*disposition.links, disposition.follow_up) if isinstance(child, Links | Order)]
        return Reclassified(turn.order, group, reason, result, disposition.verdict, orders)

    def _in_new_crawl(self, order: Order, context: Any) -> Order:
        """Its id differs with a context, since that result may replace one without."""
        new = self._new
        id = derive_id(new.id, "replay" if context is None else "replay with context", order.id)
        named = replace(order, id=id, crawl=new.name, incarnation=new.incarnation, context=context)
        return replace(named, revision=new.revision, not_before=0.0, repeat=None)

    def _as_exhausted(self, retry: Disposition) -> Disposition:
        """Returns the failure of a retry that has used its attempts, since a replay has no next try."""
        response, result = retry.response, retry.result
        reason, detail, processor = result["reason"], result["detail"], result["processor"]
        decision = Decision(reason, Group.FAILURE, detail, processor, "replay", exhausted=True)
        content = cast(ContentFields, {name: value for name, value in result.items() if name in NO_CONTENT})
        is_sitemap = result["purpose"] != response.order.purpose
        findings = Findings(content, location=result["location"], is_sitemap=is_sitemap)
        return build_disposition(response, retry.source, decision, findings, self._new.settings)
