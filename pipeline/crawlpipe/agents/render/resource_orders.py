"""Gets a page's resources through the frontier, and keeps the shared ones at hand."""

import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeGuard

from msgspec.structs import replace

from crawlpipe.agents.render.requests import Got, Miss, Wanted, got_from
from crawlpipe.model.cookies import Cookie
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.messages import PartitionOffset
from crawlpipe.model.orders import Lineage, Order, Purpose, Role, derive_id
from crawlpipe.model.orders_topic import MAX_PRIORITY
from crawlpipe.model.rendering import Resource
from crawlpipe.model.renders_topic import ResourceAnswer, job_id
from crawlpipe.model.responses import Response
from crawlpipe.model.urls import host_of
from crawlpipe.parsing.headers.cookies import update_jar

MAX_CACHED_BYTES = 32 * 2**20
ENTRY_BYTES = 4096  # What a cached response takes besides its body.
MISS_SECONDS = 600.0  # Until then no other page asks for it, since each would wait out its retries.

Ask = Callable[[Order], Awaitable[ResourceAnswer]]  # Queues an order, and waits for its end.
Read = Callable[[PartitionOffset], Awaitable[tuple[Response, bytes] | None]]  # None if it has expired.


class ResourceCache:
    """The answers last used. It only spares round trips: the frontier is what makes one request serve all pages."""

    def __init__(self) -> None:
        self._entries: OrderedDict[object, tuple[Got | Miss, float]] = OrderedDict()
        self._bytes = 0

    def get(self, key: object) -> Got | Miss | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        got, at = self._entries[key]
        return got if isinstance(got, Got) or time.monotonic() < at + MISS_SECONDS else None

    def put(self, key: object, got: Got | Miss) -> None:
        self._bytes += _size(got) - (_size(self._entries[key][0]) if key in self._entries else 0)
        self._entries[key] = got, time.monotonic()
        while self._bytes > MAX_CACHED_BYTES:
            self._bytes -= _size(self._entries.popitem(last=False)[1][0])


def _size(got: Got | Miss) -> int:
    return ENTRY_BYTES + (len(got.body) if isinstance(got, Got) else 0)


@dataclass(frozen=True)
class QueueLoader:
    """A `Load` for one page."""

    page: Response
    crawl: Crawl
    ask: Ask
    read: Read
    cache: ResourceCache

    async def __call__(self, wanted: Wanted) -> Got | Miss:
        page = self.page.order
        # A page that is fetched again gets new data. A repeating seed has no passes, so it gets new code too.
        refetch = page.repeat.round > 0 if page.repeat else page.refetch and wanted.kind == "data"
        order = self._order(wanted, refetch)
        key = self.crawl.id, self.crawl.revision, order.request_digest
        if not refetch and self._will_do(got := self.cache.get(key)):
            return got
        got = await self._got(answer := await self.ask(order))
        if answer.reason == "already_seen" and not self._will_do(got):
            got = await self._got(answer := await self.ask(self._order(wanted, refetch=True)))
        got = got or Miss("expired", failed=True)
        if not answer.private:
            self.cache.put(key, got)
        return got

    def _will_do(self, earlier: Got | Miss | None) -> TypeGuard[Got | Miss]:
        """Whether what another page has got serves this one. A page that is fetched again inherits no failure."""
        is_whole = isinstance(earlier, Got) and earlier.status < 400
        return is_whole or (earlier is not None and not self.page.order.refetch)

    async def _got(self, answer: ResourceAnswer) -> Got | Miss | None:
        """Returns None if the response has expired, as when a crawl that never ends is pruned."""
        if answer.source is None:
            return Miss(answer.reason, answer.failed)
        stored = await self.read(answer.source)
        return stored and got_from(*stored, answer.source, self.crawl.settings)

    @cached_property
    def _cookies(self) -> tuple[Cookie, ...]:
        """Those of the page's series, with what its own response has set."""
        page, exchange = self.page.order, self.page.exchange
        assert exchange
        return update_jar(page.cookies, exchange.values("set-cookie"), page.url, exchange.ended)

    def _order(self, wanted: Wanted, refetch: bool) -> Order:
        page, host, job = self.page.order, host_of(wanted.url), job_id(self.page)
        is_own = host == page.host
        cookies = self._cookies if is_own else ()
        # Data may depend on what the page's own response has set, whether or not the server says so.
        deciding = [(each.name, each.value) for each in cookies if wanted.kind == "data"]
        digest = derive_id(self.page.turn.pass_number, is_own, wanted.request, wanted.headers, deciding)
        ask = derive_id(job, digest, refetch)
        return replace(
            page.child(ask, wanted.url, host, Role.ASSET, MAX_PRIORITY, page.depth),
            lineage=Lineage(page.lineage.seed),
            revision=self.crawl.revision,
            purpose=Purpose.RESOURCE,
            cookies=cookies,
            refetch=refetch,
            post=wanted.post,
            resource=Resource(wanted.kind, digest, job, page.host, ask, wanted.headers),
        )
