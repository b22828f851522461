"""The redirect agent: sends each redirect back to the queue as a revisit order, or ends its series."""

from collections.abc import Sequence

import msgspec

from crawlpipe.agents.disposition.build_result import NO_CONTENT, Findings
from crawlpipe.agents.disposition.decision import decide
from crawlpipe.agents.disposition.publish import Disposition, build_disposition, publish_dispositions
from crawlpipe.agents.redirect.on_redirect import run_on_redirect
from crawlpipe.model.messages import CrawlLookup, Producer, Record, rejection_message
from crawlpipe.model.responses import PendingRedirect
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.processors.arguments import Redirect
from crawlpipe.processors.chains import Chain, processor_error, run_each

_decode = msgspec.json.Decoder(PendingRedirect).decode


class RedirectAgent:
    def __init__(self, producer: Producer, crawls: CrawlLookup, processors: Chain) -> None:
        self._producer, self._crawls, self._processors = producer, crawls, processors

    async def __call__(self, records: Sequence[Record]) -> None:
        await publish_dispositions(self._producer, await run_each(self._handle, records, self._processors))

    async def _handle(self, record: Record) -> Disposition:
        try:
            redirection = _decode(record.value or b"")
            if redirection.response.exchange is None:
                raise ValueError("the redirect holds no response")
        except (ValueError, RecursionError) as error:
            return Disposition([rejection_message(record, error)])
        order = redirection.response.order
        crawl = await self._crawls.get(order.crawl, order.revision)
        return await classify_redirect(redirection, crawl.settings, self._processors, self._producer.limit)


async def classify_redirect(
    redirection: PendingRedirect, settings: CrawlSettings, processors: Chain, limit: int
) -> Disposition:
    """Never raises: whatever goes wrong fails this order alone."""
    response, source = redirection.response, redirection.source
    assert response.exchange is not None
    try:
        redirect = Redirect(response, response.exchange, settings, redirection.data)
        redirect.location = redirection.refresh or ""
        stop, revisit = await run_on_redirect(redirect, processors)
        decision = decide(response, stop, settings)
        findings = Findings(
            {**NO_CONTENT, "data": redirect.data or None},
            location=redirect.location or None,
            revisit=revisit if decision.group.final else None,
        )
        return build_disposition(response, source, decision, findings, settings, limit)
    except Exception as error:
        return build_disposition(
            response, source, decide(response, processor_error("result", error), settings), Findings(), settings, limit
        )
