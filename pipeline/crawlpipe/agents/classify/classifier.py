"""Classifies one response: runs its chain, picks the group, and gathers its links."""

from collections.abc import Sequence
from typing import NamedTuple

from crawlpipe.agents.classify.link_filter import LinkFilter, SentLinks
from crawlpipe.agents.classify.on_response import ON_RESPONSE
from crawlpipe.agents.classify.refusals import with_own_refusal
from crawlpipe.agents.disposition.build import Disposition, build_disposition, error_disposition
from crawlpipe.agents.disposition.decision import decide
from crawlpipe.agents.disposition.fill_result_fields import NO_CONTENT, Findings, content_fields
from crawlpipe.agents.disposition.publish import Outgoing, encode
from crawlpipe.agents.redirect.agent import classify_redirect
from crawlpipe.model.messages import PartitionOffset
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.responses import ChainOutcome, PendingRedirect, Response
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.processors.chains import Processor, Processors, call_built_ins
from crawlpipe.processors.contexts import ResponseContext


class Draft(NamedTuple):
    """A response on its way through its chain. Each step is a plain method, so that a child process can take it."""

    response: Response
    source: PartitionOffset
    settings: CrawlSettings
    context: ResponseContext | None  # None if no request was made, or if the fetch agent has judged it.
    stop: ChainOutcome | None

    @classmethod
    def of(cls, response: Response, body: bytes, source: PartitionOffset, settings: CrawlSettings) -> "Draft":
        if response.exchange is None or response.stop:
            return cls(response, source, settings, None, response.stop)
        return cls(response, source, settings, ResponseContext(response, response.exchange, settings, body), None)

    def parse(self) -> "Draft":
        """Runs the built-in processors that come before the user's."""
        if self.context is None:
            return self
        return self._replace(stop=call_built_ins(ON_RESPONSE[self.response.order.purpose].first, self.context))

    async def process(self, processors: Sequence[Processor]) -> "Draft":
        """Runs the rest of the chain, unless parsing has ended it."""
        if self.context is None or self.stop:
            return self
        stop = await ON_RESPONSE[self.response.order.purpose].run_rest(self.context, processors)
        return self._replace(stop=with_own_refusal(self.context, stop))

    def too_complex(self, why: str) -> "Draft":
        return self._replace(context=None, stop=ChainOutcome(Outcome("too_complex", detail=why), "parsing"))

    def conclude(self, sent: SentLinks, limit: int) -> tuple[Disposition | PendingRedirect, Outgoing]:
        """Returns what follows from the response, typed and encoded. Whatever goes wrong fails this order alone."""
        try:
            classified = self._classify(sent)
        except Exception as error:
            classified = error_disposition(self.response, self.source, error, self.settings)
        classified, outgoing = encode(classified, self.settings, limit)
        if isinstance(classified, Disposition):  # Only now is it certain that its links will be sent.
            for links in classified.links:
                sent.add(links)
        return classified, outgoing

    def conclude_alone(self, limit: int) -> Outgoing:
        """Concludes without knowing which links were sent before. The frontier drops those that it knows."""
        return self.conclude(SentLinks(), limit)[1]

    def _classify(self, sent: SentLinks) -> Disposition | PendingRedirect:
        response, source, settings, context, stop = self
        if context and context.is_redirect:
            return PendingRedirect(response, source, context.refresh_url, context.data, context.records)
        if stop is None:
            raise ValueError("the response holds neither an exchange nor an outcome")
        order, decision = response.order, decide(response, stop, settings)
        link_filter = LinkFilter(order, settings.scope, sent.depths(order.crawl_id)) if order.host else None
        if link_filter:
            link_filter.follow_robots_sitemaps(response)
            if context and (decision.succeeded or context.sitemap):
                link_filter.follow(context)
        return build_disposition(response, source, decision, _findings(context, link_filter), settings)


class Classifier:
    """Takes each response through all steps on the caller's event loop, with no limit on time or memory."""

    def __init__(self, processors: Processors, limit: int) -> None:
        self._processors, self._limit, self._sent_links = processors, limit, SentLinks()

    async def __call__(
        self, response: Response, body: bytes, source: PartitionOffset, settings: CrawlSettings
    ) -> tuple[Disposition | PendingRedirect, Outgoing]:
        draft = await Draft.of(response, body, source, settings).parse().process(self._processors.on_response)
        return draft.conclude(self._sent_links, self._limit)

    async def with_redirect(
        self, response: Response, body: bytes, source: PartitionOffset, settings: CrawlSettings
    ) -> tuple[Disposition, Outgoing]:
        """Does the redirect agent's work too, for callers with no `redirects` topic: replay and `try_processors`."""
        classified, outgoing = await self(response, body, source, settings)
        if isinstance(classified, Disposition):
            return classified, outgoing
        disposition = await classify_redirect(classified, settings, self._processors.on_redirect)
        return encode(disposition, settings, self._limit)


def _findings(context: ResponseContext | None, link_filter: LinkFilter | None) -> Findings:
    return Findings(
        content_fields(context) if context else NO_CONTENT,
        link_filter.links if link_filter else (),
        dict(link_filter.dropped) if link_filter else None,
        links_unfollowed=link_filter is not None and link_filter.links_unfollowed,
        robots_rules=context.robots_rules if context else "",
        is_sitemap=context is not None and context.sitemap is not None,
    )
