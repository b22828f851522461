"""Judges one response: runs its chain, picks the group, and gathers its links."""

import msgspec
import orjson

from crawlpipe.agents.classify.content_fields import content_of
from crawlpipe.agents.classify.link_filter import LinkFilter, SentLinks
from crawlpipe.agents.classify.on_response import on_response_chains
from crawlpipe.agents.disposition.build_result import NO_CONTENT, Findings
from crawlpipe.agents.disposition.decision import Decision, decide
from crawlpipe.agents.disposition.publish import Disposition, build_disposition
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Message, PartitionOffset
from crawlpipe.model.orders_topic import orders_message
from crawlpipe.model.responses import ChainOutcome, PendingRedirect, Response
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.parsing.robots.robots_txt import condense
from crawlpipe.processors.arguments import Page
from crawlpipe.processors.chains import Chain, processor_error, run_chain


class Classifier:
    def __init__(self, processors: Chain, limit: int) -> None:
        self._chains, self._limit, self._sent = on_response_chains(processors), limit, SentLinks()

    async def __call__(
        self, response: Response, body: bytes, source: PartitionOffset, settings: CrawlSettings
    ) -> Disposition:
        """Never raises: whatever goes wrong, in reading or in encoding, fails this order alone."""
        try:
            if response.exchange is None:
                return self._settle(response, source, settings, response.stop, None)
            page = Page(response, response.exchange, body, settings)
            stop = await run_chain(self._chains[response.order.purpose], page)
            if stop and stop.processor == "redirect":
                return Disposition([self._hand_over(response, source, page)])
            return self._settle(response, source, settings, stop, page)
        except Exception as error:
            decision = decide(response, processor_error("result", error), settings)
            return build_disposition(response, source, decision, Findings(), settings, self._limit)

    def _settle(
        self,
        response: Response,
        source: PartitionOffset,
        settings: CrawlSettings,
        stop: ChainOutcome | None,
        page: Page | None,
    ) -> Disposition:
        if stop is None:
            raise ValueError("the response holds neither an exchange nor an outcome")
        decision, order = decide(response, stop, settings), response.order
        leads = LinkFilter(order, settings.scope, self._sent.depths(order.crawl_id)) if order.host else None
        if leads:
            leads.follow_sitemaps(response.sitemaps)
        if leads and page and (decision.group is Group.SUCCESSFUL or page._listing):
            leads.follow(page)
        disposition = build_disposition(
            response, source, decision, _findings(page, leads, decision), settings, self._limit
        )
        for links in leads.links if leads else ():  # Only now is it certain that they will be sent.
            self._sent.add(links)
        return disposition

    def _hand_over(self, response: Response, source: PartitionOffset, page: Page) -> Message:
        data = orjson.loads(orjson.dumps(page.data, option=orjson.OPT_NON_STR_KEYS))
        value = msgspec.json.encode(PendingRedirect(response, source, page._refresh, data))
        if len(value) > self._limit:
            raise ValueError(f"the data makes a message of {len(value)} bytes, and the limit is {self._limit}")
        return Message("redirects", response.order.host, value, response.order.host)


def _findings(page: Page | None, leads: LinkFilter | None, decision: Decision) -> Findings:
    has_rules = page is not None and decision.reason == "robots_read" and 200 <= page.status < 300
    return Findings(
        content_of(page) if page else NO_CONTENT,
        tuple(map(orders_message, leads.links)) if leads else (),
        dict(leads.dropped) if leads else None,
        links_unfollowed=leads is not None and leads.links_unfollowed,
        rules=condense(page.body, page.truncated) if page and has_rules else "",
        listing=page is not None and page._listing is not None,
    )
