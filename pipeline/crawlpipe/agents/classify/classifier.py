"""Classifies one response: runs its chain, picks the group, and gathers its links."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from crawlpipe.agents.classify.findings import findings_in_body, gather_findings
from crawlpipe.agents.classify.link_filter import LinkFilter, SentLinks
from crawlpipe.agents.classify.main_text import keep_text, main_text, stop_if_not_installed, text_source, wants_text
from crawlpipe.agents.classify.on_response import ON_RESPONSE
from crawlpipe.agents.classify.parser_pool import ParserPool, TooComplex
from crawlpipe.agents.classify.refusals import with_own_refusal
from crawlpipe.agents.disposition.build import Disposition, build_disposition, error_disposition
from crawlpipe.agents.disposition.decision import decide
from crawlpipe.agents.disposition.fill_result_fields import Findings
from crawlpipe.agents.disposition.publish import Outgoing, encode, with_encoded_body
from crawlpipe.agents.redirect.agent import classify_redirect
from crawlpipe.model.messages import PartitionOffset
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.responses import ChainOutcome, PendingRedirect, Response
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.parsing.text.extract import Source, missing_libraries
from crawlpipe.parsing.text.extracted import Extracted, unread
from crawlpipe.processors.chains import Processor, Processors, call_built_ins
from crawlpipe.processors.contexts import ResponseContext

ONE_TRIP_SHARE = 0.1  # Of `classify.timeout`, for parsing a page and reading its main text at once.


class Draft(NamedTuple):
    """A response on its way through its chain. Each step is a plain method, so that a child process can take it."""

    response: Response
    source: PartitionOffset
    settings: CrawlSettings
    context: ResponseContext | None  # None if no request was made, or if the fetch agent has judged it.
    stop: ChainOutcome | None
    found: Findings | None = None  # What was in the body, if that has been dropped.

    @classmethod
    def of(cls, response: Response, body: bytes, source: PartitionOffset, settings: CrawlSettings) -> "Draft":
        if response.exchange is None or response.stop:
            return cls(response, source, settings, None, response.stop)
        return cls(response, source, settings, ResponseContext(response, response.exchange, settings, body), None)

    @property
    def wants_text(self) -> bool:
        return self.context is not None and wants_text(self.context)

    @property
    def needs_render(self) -> bool:
        return self.stop is not None and self.stop.asks_for_render

    def parse(self) -> "Draft":
        """Runs the built-in processors that come before the user's."""
        if self.context is None:
            return self
        return self._replace(stop=call_built_ins(ON_RESPONSE[self.response.order.purpose].first, self.context))

    async def parse_in_child(self, parsers: ParserPool, keep_body: bool = True) -> "Draft":
        """Parses in a child process. Without `keep_body`, what comes back is of use only for its encoded messages.

        A page's main text is read on the same trip, unless that is slow or fatal: `read_text` then tries it apart.
        """
        for_text = self.wants_text and not missing_libraries()
        if for_text:
            with suppress(TooComplex):
                return await parsers.call_for_text(partial(self._prepare, keep_body, read_html=True), ONE_TRIP_SHARE)
        call = parsers.call_for_text if for_text else parsers.call
        try:
            return await call(partial(self._prepare, keep_body, read_html=False))
        except TooComplex as error:
            return self.too_complex(str(error))

    def _prepare(self, keep_body: bool, read_html: bool) -> "Draft":
        began, parsed = time.thread_time(), self.parse()
        assert parsed.context is not None
        parsed.context.seconds_spent = time.thread_time() - began  # Main text does not count against processors.
        if source := parsed._unread_text():
            if not (read_html and isinstance(source, Source) and source.kind == "html"):
                return parsed
            keep_text(parsed.context, main_text(source))
        if keep_body:
            return parsed
        found = findings_in_body(parsed.context)
        parsed.context.drop_body()  # It would cross the pipe twice: as bytes and as text.
        return parsed._replace(found=found._replace(content=with_encoded_body(found.content)))

    def _unread_text(self) -> Source | Extracted | None:
        return None if self.context is None or self.stop else text_source(self.context)

    async def read_text(self, parsers: ParserPool | None) -> "Draft":
        """Runs the processor `main_text` on a parsed response: in a child process, if there is a pool."""
        if self.context is None or self.found or (source := self._unread_text()) is None:
            return self
        if stop := stop_if_not_installed():
            return self._replace(stop=stop)
        keep_text(self.context, await _read(source, parsers) if isinstance(source, Source) else source)
        return self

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
        response, source, settings, context, stop, found = self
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
        findings = gather_findings(None if decision.awaits_stage else context, found, link_filter)
        return build_disposition(response, source, decision, findings, settings)


class Classifier:
    """Takes each response through all steps. Only those with main text go to `parsers`, and so have any limits."""

    def __init__(self, processors: Processors, limit: int, parsers: ParserPool | None = None) -> None:
        self._processors, self._limit, self._parsers, self._sent_links = processors, limit, parsers, SentLinks()

    async def __call__(
        self, response: Response, body: bytes, source: PartitionOffset, settings: CrawlSettings
    ) -> tuple[Disposition | PendingRedirect, Outgoing]:
        return await self._conclude(await self.prepare(Draft.of(response, body, source, settings)))

    async def with_redirect(
        self, response: Response, body: bytes, source: PartitionOffset, settings: CrawlSettings
    ) -> tuple[Disposition, Outgoing]:
        """Does the redirect agent's work too, for callers with no `redirects` topic: replay and `try_processors`."""
        return await self.finish(await self.prepare(Draft.of(response, body, source, settings)))

    async def prepare(self, draft: Draft) -> Draft:
        """Runs what comes before the user's processors. Many drafts may be prepared at once."""
        parsed = await draft.parse_in_child(self._parsers) if self._parsers and draft.wants_text else draft.parse()
        return await parsed.read_text(self._parsers)

    async def finish(self, prepared: Draft) -> tuple[Disposition, Outgoing]:
        """Does the rest of `with_redirect`."""
        classified, outgoing = await self._conclude(prepared)
        if isinstance(classified, Disposition):
            return classified, outgoing
        disposition = await classify_redirect(classified, prepared.settings, self._processors.on_redirect)
        return encode(disposition, prepared.settings, self._limit)

    async def _conclude(self, prepared: Draft) -> tuple[Disposition | PendingRedirect, Outgoing]:
        return (await prepared.process(self._processors.on_response)).conclude(self._sent_links, self._limit)


async def _read(source: Source, parsers: ParserPool | None) -> Extracted:
    """It has a `classify.timeout` of its own. Otherwise slow text would fail the processors, and so lose the links."""
    try:
        return await parsers.call_for_text(partial(main_text, source)) if parsers else main_text(source)
    except TooComplex as error:
        return unread(str(error))
