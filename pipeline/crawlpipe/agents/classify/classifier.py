"""Classifies one response: runs its chain, picks the group, and gathers its links."""

import orjson

from crawlpipe.agents.classify.link_filter import LinkFilter, SentLinks
from crawlpipe.agents.classify.on_response import ON_RESPONSE
from crawlpipe.agents.disposition.build import Disposition, build_disposition, error_disposition
from crawlpipe.agents.disposition.decision import decide
from crawlpipe.agents.disposition.fill_result_fields import NO_CONTENT, Findings, content_fields
from crawlpipe.agents.disposition.publish import Outgoing, encode
from crawlpipe.agents.redirect.agent import classify_redirect
from crawlpipe.model.messages import PartitionOffset
from crawlpipe.model.responses import PendingRedirect, Response
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.processors.chains import Processors
from crawlpipe.processors.contexts import ResponseContext


class Classifier:
    def __init__(self, processors: Processors, limit: int) -> None:
        self._processors, self._limit, self._sent_links = processors, limit, SentLinks()

    async def __call__(
        self, response: Response, body: bytes, source: PartitionOffset, settings: CrawlSettings
    ) -> tuple[Disposition | PendingRedirect, Outgoing]:
        """Returns what follows from the response, typed and encoded. Whatever goes wrong fails this order alone."""
        try:
            classified = await self._classify(response, body, source, settings)
        except Exception as error:
            classified = error_disposition(response, source, error, settings)
        classified, outgoing = encode(classified, settings, self._limit)
        if isinstance(classified, Disposition):  # Only now is it certain that its links will be sent.
            for links in classified.links:
                self._sent_links.add(links)
        return classified, outgoing

    async def with_redirect(
        self, response: Response, body: bytes, source: PartitionOffset, settings: CrawlSettings
    ) -> tuple[Disposition, Outgoing]:
        """Does the redirect agent's work too, for callers with no `redirects` topic: replay and `try_processors`."""
        classified, outgoing = await self(response, body, source, settings)
        if isinstance(classified, Disposition):
            return classified, outgoing
        disposition = await classify_redirect(classified, settings, self._processors.on_redirect)
        return encode(disposition, settings, self._limit)

    async def _classify(
        self, response: Response, body: bytes, source: PartitionOffset, settings: CrawlSettings
    ) -> Disposition | PendingRedirect:
        order, context, stop = response.order, None, response.stop
        if response.exchange:
            context = ResponseContext(response, response.exchange, settings, body)
            stop = await ON_RESPONSE[order.purpose].run(context, self._processors.on_response)
        if context and context.is_redirect:
            json_data = orjson.loads(orjson.dumps(context.data, option=orjson.OPT_NON_STR_KEYS))
            return PendingRedirect(response, source, context.refresh_url, json_data)
        if stop is None:
            raise ValueError("the response holds neither an exchange nor an outcome")
        decision = decide(response, stop, settings)
        link_filter = LinkFilter(order, settings.scope, self._sent_links.depths(order.crawl_id)) if order.host else None
        if link_filter:
            link_filter.follow_sitemaps(response.sitemaps)
            if context and (decision.succeeded or context.sitemap):
                link_filter.follow(context)
        return build_disposition(response, source, decision, _findings(context, link_filter), settings)


def _findings(context: ResponseContext | None, link_filter: LinkFilter | None) -> Findings:
    return Findings(
        content_fields(context) if context else NO_CONTENT,
        link_filter.links if link_filter else (),
        dict(link_filter.dropped) if link_filter else None,
        links_unfollowed=link_filter is not None and link_filter.links_unfollowed,
        robots_rules=context.robots_rules if context else "",
        is_sitemap=context is not None and context.sitemap is not None,
    )
