"""The classify agent: turns each response into a result, its links and a verdict."""

from collections.abc import Sequence

from crawlpipe.agents.classify.classifier import Classifier
from crawlpipe.agents.disposition.publish import Outgoing, publish
from crawlpipe.model.messages import CrawlLookup, Producer, Record, rejection_message
from crawlpipe.model.responses import decode_response
from crawlpipe.processors.chains import Processor, Processors, handle_batch


class ClassifyAgent:
    """Handles a batch as a whole, with no thread or child process. A worker runs `ResponseHandler` instead."""

    def __init__(self, producer: Producer, crawls: CrawlLookup, processors: Sequence[Processor]) -> None:
        self._producer, self._crawls, self._processors = producer, crawls, processors
        self._classifier = Classifier(Processors(on_response=processors), producer.limit)

    async def __call__(self, records: Sequence[Record]) -> None:
        await publish(self._producer, await handle_batch(self._handle, records, self._processors))

    async def _handle(self, record: Record) -> Outgoing:
        try:
            response, body = decode_response(record.value or b"")
        except ValueError as error:
            return Outgoing([rejection_message(record, error)])
        crawl = await self._crawls.get(response.order.crawl, response.order.revision)
        _, outgoing = await self._classifier(response, body, record.place, crawl.settings)
        return outgoing
