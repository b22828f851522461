"""Classifies one stored response again, for another crawl. Nothing is requested, retried or held."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from crawlpipe.agents.classify.classifier import Classifier, Draft
from crawlpipe.agents.classify.main_text import require_text_libraries
from crawlpipe.agents.classify.parser_pool import ParserPool
from crawlpipe.agents.disposition.build import Disposition, build_disposition
from crawlpipe.agents.disposition.decision import Decision
from crawlpipe.agents.disposition.fill_result_fields import NO_CONTENT, Findings
from crawlpipe.agents.disposition.publish import encode
from crawlpipe.history.replay.stored_renders import StoredRenders
from crawlpipe.kafka.task_group import cancel_tasks
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.document_updates import UPDATES_TOPIC
from crawlpipe.model.frontier_messages import Verdict
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Message, Record
from crawlpipe.model.orders import Links, Order, derive_id
from crawlpipe.model.responses import decode_response
from crawlpipe.model.result_fields import ContentFields
from crawlpipe.model.turns import Turn
from crawlpipe.processors.chains import Processors, handle_batch
from crawlpipe.processors.cores import usable_cores

# A batch with main text grows until it has one of these, so that the children seldom wait for its last page.
RECORDS_PER_CORE = 32
BYTES_PER_CORE = 4 * 2**20


class Reclassified(NamedTuple):
    order: Order  # As the new crawl holds it.
    group: Group  # What a worker would choose. The result and the verdict have a failure in place of a retry.
    reason: str
    result: Message
    verdict: Verdict
    children: list[Links | Order]
    page_updates: list[Message]  # For the documents agent.


class Reclassifier:
    """Classifies the responses of one batch. It remembers the links that it has seen, so it must serve no more."""

    def __init__(
        self,
        new: Crawl,
        processors: Processors,
        limit: int,
        parsers: ParserPool | None = None,
        renders: StoredRenders | None = None,
        renders_anew: bool = True,
    ) -> None:
        """Without `renders_anew`, a page is rendered only if its record is a render."""
        self._renders, self._renders_anew = renders, renders_anew
        require_text_libraries(new.settings)
        self._new, self._limit, self._classifier = new, limit, Classifier(processors, limit, parsers)
        self._chain = [*processors.on_response, *processors.on_redirect]

    async def __call__(self, record: Record, context: Any) -> Reclassified:
        return await self._finish(await self._prepare(record, context))

    async def batch(self, stored: Sequence[tuple[Record, Any]]) -> list[Reclassified]:
        """Classifies records with their contexts. Slow steps run on all cores, and processors still go in order."""
        if not _has_slow_steps(self._new):
            return await handle_batch(lambda each: self(*each), stored, self._chain)
        preparing = [asyncio.create_task(self._prepare(*each)) for each in stored]
        try:
            return await handle_batch(self._finish_when_prepared, preparing, self._chain)
        finally:
            await cancel_tasks(*preparing)

    async def _finish_when_prepared(self, preparing: "asyncio.Task[Draft]") -> Reclassified:
        return await self._finish(await preparing)

    async def _prepare(self, record: Record, context: Any) -> Draft:
        (stored, body), source = decode_response(record.value or b""), record.place
        first = stored.rendered
        if first and self._renders and (received := await self._renders.read(first.source)):
            (stored, body), source = received, first.source
        turn = replace(_in_first_pass(stored.turn), order=self._in_new_crawl(stored.turn.order, context))
        response = replace(stored, turn=turn, revisit=stored.revisit and self._in_new_crawl(stored.revisit, context))
        draft = await self._classifier.prepare(Draft.of(response, body, source, self._new.settings))
        if draft.needs_render and self._renders and (first or self._renders_anew):
            return await self._classifier.prepare(await self._renders.render(draft, body, first))
        return draft

    async def _finish(self, prepared: Draft) -> Reclassified:
        disposition, outgoing = await self._classifier.finish(prepared)
        group = disposition.verdict.group
        if not group.final:
            disposition, outgoing = encode(self._as_exhausted(disposition), self._new.settings, self._limit)
        reason, result = disposition.result["reason"], outgoing.messages[0]
        orders = [child for child in (*disposition.links, disposition.follow_up) if isinstance(child, Links | Order)]
        updates = [message for message in outgoing.messages if message.topic == UPDATES_TOPIC and group.final]
        return Reclassified(prepared.response.turn.order, group, reason, result, disposition.verdict, orders, updates)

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


def _in_first_pass(turn: Turn) -> Turn:
    """Returns the turn as it would be in a crawl that has no earlier pass."""
    first = replace(turn, number=turn.number - turn.pass_turn, earlier=None if turn.refreshes else turn.earlier)
    return replace(first, pass_number=0, pass_began=0.0, pass_turn=0, refreshes=False)


def _has_slow_steps(crawl: Crawl) -> bool:
    return crawl.settings.output.text_form != "none" or crawl.settings.render.enabled


async def batches_to_fill_the_cores(batches: AsyncIterator[list[Record]], new: Crawl) -> AsyncIterator[list[Record]]:
    """Joins the log's batches, which may hold one page each, if the crawl wants main text or renders."""
    cores = usable_cores() if _has_slow_steps(new) else 0
    joined, size = list[Record](), 0
    async for records in batches:
        joined, size = joined + records, size + sum(len(record.value or b"") for record in records)
        if len(joined) >= cores * RECORDS_PER_CORE or size >= cores * BYTES_PER_CORE:
            yield joined
            joined, size = [], 0
    if joined:
        yield joined
