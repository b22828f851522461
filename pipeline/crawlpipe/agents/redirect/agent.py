"""The redirect agent: sends each redirect back to the queue as a revisit order, or ends its series."""

from collections.abc import Sequence

import msgspec

from crawlpipe.agents.disposition.build_result import NO_CONTENT, Findings
from crawlpipe.agents.disposition.decision import decide
from crawlpipe.agents.disposition.publish import Settlement, publish_settlements, settle
from crawlpipe.agents.redirect.on_redirect import follow
from crawlpipe.model.messages import Crawls, Log, Record, rejection
from crawlpipe.model.responses import Redirection
from crawlpipe.model.settings import Settings
from crawlpipe.processors.arguments import Redirect
from crawlpipe.processors.chains import Chain, failed, run_each

_decode = msgspec.json.Decoder(Redirection).decode


class Redirects:
    def __init__(self, log: Log, crawls: Crawls, processors: Chain) -> None:
        self._log, self._crawls, self._processors = log, crawls, processors

    async def __call__(self, records: Sequence[Record]) -> None:
        await publish_settlements(self._log, await run_each(self._handle, records, self._processors))

    async def _handle(self, record: Record) -> Settlement:
        try:
            redirection = _decode(record.value or b"")
            if redirection.response.exchange is None:
                raise ValueError("the redirect holds no response")
        except (ValueError, RecursionError) as error:
            return Settlement([rejection(record, error)])
        order = redirection.response.order
        crawl = await self._crawls.get(order.crawl, order.revision)
        return await judge_redirect(redirection, crawl.settings, self._processors, self._log.limit)


async def judge_redirect(redirection: Redirection, settings: Settings, processors: Chain, limit: int) -> Settlement:
    """Never raises: whatever goes wrong fails this order alone."""
    response, source = redirection.response, redirection.source
    assert response.exchange is not None
    try:
        redirect = Redirect(response, response.exchange, settings, redirection.data)
        redirect.location = redirection.refresh or ""
        stop, revisit = await follow(redirect, processors)
        decision = decide(response, stop, settings)
        findings = Findings(
            {**NO_CONTENT, "data": redirect.data or None},
            location=redirect.location or None,
            revisit=revisit if decision.group.final else None,
        )
        return settle(response, source, decision, findings, settings, limit)
    except Exception as error:
        return settle(
            response, source, decide(response, failed("result", error), settings), Findings(), settings, limit
        )
