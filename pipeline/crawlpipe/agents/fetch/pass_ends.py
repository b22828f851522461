"""Tells the documents agent that a crawl is idle. The crawl has finished only when that agent has answered."""

import asyncio
from collections.abc import Iterable

from crawlpipe.kafka.admin.feature_topics import FeatureUnavailable
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawl_summary import CrawlSummary
from crawlpipe.model.crawls import crawl_name_of
from crawlpipe.model.document_updates import EndOfPass, update_message
from crawlpipe.model.orders import derive_id
from crawlpipe.model.progress import DocumentCounts


class PassEnds:
    """Ids are derived from the crawl's counts, so a new owner knows the answer to its predecessor's message."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        # By crawl name: the id that awaits its answer, and the agent's record when it was sent.
        self._sent: dict[str, tuple[str, DocumentCounts | None]] = {}

    def owed(self, idle: CrawlSummary) -> EndOfPass | None:
        """Returns the message that has yet to be answered, or None if the crawl's documents are in step."""
        crawl = self._pipeline.crawls.named(crawl_name_of(idle.crawl_id))
        if not crawl.settings.output.documents:
            return None
        allowed, cancelled = crawl.latest_pass.allow_removals, crawl.state == "cancelled"
        first = derive_id(idle.crawl_id, idle.pass_number, idle.admitted, allowed, cancelled)
        id, again, counts = first, derive_id(first), self._pipeline.progress.documents.get(crawl.name)
        if counts and counts.answered in (first, again):
            if not counts.sent_orders:
                self._sent.pop(crawl.name, None)
                return None
            id = again  # The frontier knew all of those orders.
        pass_id = crawl.incarnation, idle.pass_number
        return EndOfPass(crawl.name, id, pass_id, crawl.revision, allowed, cancelled, crawl.settings.scope)

    def is_awaited(self, idle: CrawlSummary) -> bool:
        return (owed := self.owed(idle)) is not None and self._is_under_way(owed)

    async def send(self, ends: Iterable[EndOfPass]) -> None:
        unsent = [each for each in ends if not self._is_under_way(each)]
        sent = {each.crawl: (each.id, self._pipeline.progress.documents.get(each.crawl)) for each in unsent}
        try:
            await self._pipeline.producer.publish([update_message(each) for each in unsent])
        except FeatureUnavailable:  # `status` reports it, and other crawls go on.
            await asyncio.sleep(1.0)
        else:
            self._sent.update(sent)

    def _is_under_way(self, end: EndOfPass) -> bool:
        """Whether it was sent, and no other was answered since. A woken worker's old end can replace its answer."""
        id, then = self._sent.get(end.crawl, ("", None))
        now = self._pipeline.progress.documents.get(end.crawl)
        return id == end.id and (now is then or not (now and now.answered))
