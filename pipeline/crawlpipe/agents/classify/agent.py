"""The classify agent: turns each response into a result, its links and a verdict."""

from collections.abc import Sequence

from crawlpipe.agents.classify.classifier import Judge
from crawlpipe.agents.disposition.publish import Settlement, publish_settlements
from crawlpipe.model.messages import Crawls, Log, Record, rejection
from crawlpipe.model.responses import decode_response
from crawlpipe.processors.chains import Chain, run_each


class Classify:
    def __init__(self, log: Log, crawls: Crawls, processors: Chain) -> None:
        self._log, self._crawls, self._processors = log, crawls, processors
        self._judge = Judge(processors, log.limit)

    async def __call__(self, records: Sequence[Record]) -> None:
        await publish_settlements(self._log, await run_each(self._handle, records, self._processors))

    async def _handle(self, record: Record) -> Settlement:
        try:
            response, body = decode_response(record.value or b"")
        except ValueError as error:
            return Settlement([rejection(record, error)])
        crawl = await self._crawls.get(response.order.crawl, response.order.revision)
        return await self._judge(response, body, record.place, crawl.settings)
