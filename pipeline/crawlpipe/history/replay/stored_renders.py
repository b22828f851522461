"""Renders a page again from the responses that its first render was given."""

from functools import partial

from crawlpipe.agents.classify.classifier import Draft
from crawlpipe.agents.render.page_loads import listed_url
from crawlpipe.agents.render.renderer import Renderer
from crawlpipe.agents.render.requests import Got, Miss, Wanted, got_from
from crawlpipe.agents.render.resource_orders import ResourceCache
from crawlpipe.history.log.reader import LogReader
from crawlpipe.model.messages import PartitionOffset
from crawlpipe.model.rendering import Rendering
from crawlpipe.model.responses import Response, decode_response
from crawlpipe.model.settings import CrawlSettings


class StoredRenders:
    def __init__(self, reader: LogReader, render: Renderer) -> None:
        self._reader, self._render, self._cache = reader, render, ResourceCache()

    async def read(self, place: PartitionOffset) -> tuple[Response, bytes] | None:
        """Returns a response of `fetched`, or None if it has expired."""
        record = (await self._reader.read_at("fetched", [place])).get(place)
        return record and decode_response(record.value or b"")

    async def render(self, page: Draft, body: bytes, first: Rendering | None) -> Draft:
        load = partial(self._load, first or Rendering(page.source), page.settings)
        return Draft.of(
            *await self._render(page.response, body, page.source, page.settings, load), page.source, page.settings
        )

    async def _load(self, first: Rendering, settings: CrawlSettings, wanted: Wanted) -> Got | Miss:
        request, url = wanted.request, listed_url(wanted.url)
        if (source := next((each.source for each in first.loaded if each.request == request), None)) is None:
            return next((Miss(each.why, each.failed) for each in first.missed if each.url == url), Miss("not_stored"))
        if (got := self._cache.get(source)) is None:
            stored = await self.read(source)
            got = got_from(*stored, source, settings) if stored else Miss("expired", failed=True)
            self._cache.put(source, got)
        return got
