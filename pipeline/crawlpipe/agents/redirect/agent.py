"""The redirect agent: sends each redirect back to the queue as a revisit order, or ends its series."""

from collections.abc import Sequence

import msgspec

from crawlpipe.agents.disposition.build import Disposition, build_disposition, error_disposition
from crawlpipe.agents.disposition.decision import decide
from crawlpipe.agents.disposition.fill_result_fields import NO_CONTENT, Findings
from crawlpipe.agents.disposition.publish import Outgoing, encode
from crawlpipe.agents.redirect.on_redirect import run_on_redirect
from crawlpipe.agents.result_batcher import ResultBatcher
from crawlpipe.kafka.consume.held_records import HeldRecord
from crawlpipe.model.messages import CrawlLookup, Record, rejection_message
from crawlpipe.model.responses import PendingRedirect
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.processors.chains import Processor
from crawlpipe.processors.contexts import RedirectContext

_decode = msgspec.json.Decoder(PendingRedirect).decode


class RedirectHandler:
    """Handles a worker's redirects, each of which is written as soon as it is ready."""

    def __init__(self, results: ResultBatcher, crawls: CrawlLookup, processors: Sequence[Processor]) -> None:
        self._results, self._crawls, self._processors, self.batch = results, crawls, processors, results.batch

    async def wait_for_room(self) -> None:
        """There is always room: a redirect has no body, and its record stays counted until it is written."""

    async def __call__(self, held: HeldRecord) -> None:
        with self._results.preparing():
            outgoing = await self._follow(held.read())
        await self._results.write(outgoing)

    async def _follow(self, record: Record) -> Outgoing:
        try:
            pending = _decode(record.value or b"")
            if pending.response.exchange is None:
                raise ValueError("the redirect holds no response")
        except (ValueError, RecursionError) as error:
            return Outgoing([rejection_message(record, error)])
        crawl = await self._crawls.get(pending.response.order.crawl, pending.response.order.revision)
        disposition = await classify_redirect(pending, crawl.settings, self._processors)
        return encode(disposition, crawl.settings, self._results.limit)[1]


async def classify_redirect(
    pending: PendingRedirect, settings: CrawlSettings, processors: Sequence[Processor]
) -> Disposition:
    """Returns what follows from the redirect. It never raises: whatever goes wrong fails this order alone."""
    response, source = pending.response, pending.source
    assert response.exchange is not None
    try:
        context = RedirectContext(response, response.exchange, settings, pending.data)
        context.location = pending.refresh or ""
        decision = decide(response, await run_on_redirect(context, processors), settings)
        findings = Findings(
            {**NO_CONTENT, "data": context.data or None, "records": pending.records or None},
            location=context.location or None,
            revisit=context.revisit if decision.group.final else None,
        )
        return build_disposition(response, source, decision, findings, settings)
    except Exception as error:
        return error_disposition(response, source, error, settings)
