"""The redirect agent: sends each redirect back to the queue as a revisit order, or ends its series."""

from collections.abc import Sequence

import msgspec

from crawlpipe.agents.disposition.build import Disposition, build_disposition, error_disposition
from crawlpipe.agents.disposition.decision import decide
from crawlpipe.agents.disposition.fill_result_fields import NO_CONTENT, Findings
from crawlpipe.agents.disposition.publish import Outgoing, encode, publish
from crawlpipe.agents.redirect.on_redirect import run_on_redirect
from crawlpipe.model.messages import CrawlLookup, Producer, Record, rejection_message
from crawlpipe.model.responses import PendingRedirect
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.processors.chains import Processor, handle_batch
from crawlpipe.processors.contexts import RedirectContext

_decode = msgspec.json.Decoder(PendingRedirect).decode


async def follow_redirects(
    records: Sequence[Record], producer: Producer, crawls: CrawlLookup, processors: Sequence[Processor]
) -> None:
    async def handle(record: Record) -> Outgoing:
        try:
            pending = _decode(record.value or b"")
            if pending.response.exchange is None:
                raise ValueError("the redirect holds no response")
        except (ValueError, RecursionError) as error:
            return Outgoing([rejection_message(record, error)])
        crawl = await crawls.get(pending.response.order.crawl, pending.response.order.revision)
        disposition = await classify_redirect(pending, crawl.settings, processors)
        return encode(disposition, crawl.settings, producer.limit)[1]

    await publish(producer, await handle_batch(handle, records, processors))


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
            {**NO_CONTENT, "data": context.data or None},
            location=context.location or None,
            revisit=context.revisit if decision.group.final else None,
        )
        return build_disposition(response, source, decision, findings, settings)
    except Exception as error:
        return error_disposition(response, source, error, settings)
