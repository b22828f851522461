"""Judges one response: runs its chain, picks the group, and gathers its links."""

import msgspec
import orjson

from crawlpipe.agents.classify.content_fields import content_of
from crawlpipe.agents.classify.link_filter import Leads, Sent
from crawlpipe.agents.classify.on_response import chains
from crawlpipe.agents.disposition.build_result import NO_CONTENT, Findings
from crawlpipe.agents.disposition.decision import Decision, decide
from crawlpipe.agents.disposition.publish import Settlement, settle
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Message, Place
from crawlpipe.model.orders_topic import to_frontier
from crawlpipe.model.responses import Redirection, Response, Stop
from crawlpipe.model.settings import Settings
from crawlpipe.parsing.robots.robots_txt import condense
from crawlpipe.processors.arguments import Page
from crawlpipe.processors.chains import Chain, failed, run_chain


class Judge:
    def __init__(self, processors: Chain, limit: int) -> None:
        self._chains, self._limit, self._sent = chains(processors), limit, Sent()

    async def __call__(self, response: Response, body: bytes, source: Place, settings: Settings) -> Settlement:
        """Never raises: whatever goes wrong, in reading or in encoding, fails this order alone."""
        try:
            if response.exchange is None:
                return self._settle(response, source, settings, response.stop, None)
            page = Page(response, response.exchange, body, settings)
            stop = await run_chain(self._chains[response.order.purpose], page)
            if stop and stop.processor == "redirect":
                return Settlement([self._hand_over(response, source, page)])
            return self._settle(response, source, settings, stop, page)
        except Exception as error:
            decision = decide(response, failed("result", error), settings)
            return settle(response, source, decision, Findings(), settings, self._limit)

    def _settle(
        self, response: Response, source: Place, settings: Settings, stop: Stop | None, page: Page | None
    ) -> Settlement:
        if stop is None:
            raise ValueError("the response holds neither an exchange nor an outcome")
        decision, order = decide(response, stop, settings), response.order
        leads = Leads(order, settings.scope, self._sent.depths(order.lane)) if order.host else None
        if leads:
            leads.follow_sitemaps(response.sitemaps)
        if leads and page and (decision.group is Group.SUCCESSFUL or page._listing):
            leads.follow(page)
        settlement = settle(response, source, decision, _findings(page, leads, decision), settings, self._limit)
        for links in leads.links if leads else ():  # Only now is it certain that they will be sent.
            self._sent.add(links)
        return settlement

    def _hand_over(self, response: Response, source: Place, page: Page) -> Message:
        data = orjson.loads(orjson.dumps(page.data, option=orjson.OPT_NON_STR_KEYS))
        value = msgspec.json.encode(Redirection(response, source, page._refresh, data))
        if len(value) > self._limit:
            raise ValueError(f"the data makes a message of {len(value)} bytes, and the limit is {self._limit}")
        return Message("redirects", response.order.host, value, response.order.host)


def _findings(page: Page | None, leads: Leads | None, decision: Decision) -> Findings:
    has_rules = page is not None and decision.reason == "robots_read" and 200 <= page.status < 300
    return Findings(
        content_of(page) if page else NO_CONTENT,
        tuple(map(to_frontier, leads.links)) if leads else (),
        dict(leads.dropped) if leads else None,
        barred=leads is not None and leads.barred,
        rules=condense(page.body, page.truncated) if page and has_rules else "",
        listing=page is not None and page._listing is not None,
    )
