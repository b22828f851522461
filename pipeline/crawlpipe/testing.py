"""Tries processors on a response that you make up, through a worker's own chains, with no Kafka and no network."""

import asyncio
import math
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from crawlpipe.agents.admit import seed_order
from crawlpipe.agents.classify.classifier import Classifier
from crawlpipe.agents.classify.main_text import require_text_libraries
from crawlpipe.agents.disposition.build import Disposition
from crawlpipe.agents.fetch.turn_runner import TurnRunner
from crawlpipe.api.arguments import parse_config, parse_processors, parse_seeds
from crawlpipe.api.results import Result
from crawlpipe.inputs.config.load import apply_changes
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.exchanges import Exchange, HttpRequest
from crawlpipe.model.frontier_messages import RobotsResult
from crawlpipe.model.messages import NOWHERE
from crawlpipe.model.orders import Order, Role
from crawlpipe.model.rendering import Rendering
from crawlpipe.model.seeds import DEFAULT_CRAWL
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.turns import Turn
from crawlpipe.processors.chains import Processor, Processors
from crawlpipe.processors.field_types import plain_json
from crawlpipe.processors.selection import require_processors

__all__ = ["Trial", "try_processors"]

MAX_MESSAGE_BYTES = 16_000_000


@dataclass(frozen=True, kw_only=True)
class Trial:
    """What came of one try."""

    result: Result
    request_headers: dict[str, str] | None  # As the processors left them. None if no request was made.
    queued: dict[str, float]  # Each URL that would be queued, with its priority: links, a revisit, a prerequisite.
    hold_host: float  # Seconds for which the host would be left alone.
    added: list[dict[str, Any]] = field(default_factory=list)  # Queued links with a context or a POST's body.


def try_processors(
    processors: Processor | Iterable[Processor],
    body: str | bytes = "",
    *,
    url: str = "https://a.example/",
    status: int = 200,
    headers: Mapping[str, str] | Iterable[tuple[str, str]] = (),
    depth: int = 0,
    attempt: int = 1,
    meta: Any = None,
    context: Any = None,
    form: Mapping[str, Any] | None = None,
    json: Any = None,
    settings: Mapping[str, Any] | None = None,
) -> Trial:
    """Visits `url`, as if robots.txt allowed it and the server gave this answer.

    All three points run, so a 3xx `status` with a `Location` header tries `on_redirect`. A body of text is sent as
    UTF-8, and as HTML unless `headers` has a `Content-Type`. No browser runs: the body stands for a rendered page.
    """
    config = parse_config(None, settings)
    chains, crawl = parse_processors(config.worker.processors, processors), apply_changes(CrawlSettings(), config.crawl)
    require_processors(chains, crawl.use)
    require_text_libraries(crawl)
    seed = next(parse_seeds({"url": url, "meta": meta, "form": form, "json": json}))
    order = replace(seed_order(seed, NOWHERE, Crawl(DEFAULT_CRAWL), 0), context=plain_json("context", context))
    if depth:
        order = replace(order, role=Role.LINK, depth=depth, priority=1 / (1 + depth), answers_seed=False)
    turn = Turn(order, "", "", number=attempt - 1, attempts=attempt - 1)
    with ThreadPoolExecutor(1) as thread:  # The caller's thread may already be running a loop.
        return thread.submit(asyncio.run, _try(turn, crawl, chains, _FakeServer(status, headers, body))).result()


class _FakeServer:
    """Stands in for both the HTTP client and the host's slot."""

    def __init__(self, status: int, headers: Mapping[str, str] | Iterable[tuple[str, str]], body: str | bytes) -> None:
        self._status, self._body = status, body.encode() if isinstance(body, str) else body
        pairs = headers.items() if isinstance(headers, Mapping) else headers
        self._headers = [(name, str(value).encode().decode("latin-1")) for name, value in pairs]
        if isinstance(body, str) and not any(name.lower() == "content-type" for name, _ in self._headers):
            self._headers.append(("Content-Type", "text/html; charset=utf-8"))
        self.request_headers: dict[str, str] | None = None

    async def send(self, request: HttpRequest, on_sent: Callable[[], None] | None = None) -> tuple[Exchange, bytes]:
        self.request_headers, now = dict(request.headers), time.time()
        return Exchange(request.url, now, now, status=self._status, headers=self._headers), self._body

    def connecting(self) -> None:
        """Nobody asks for its status."""

    def sending(self) -> None:
        """Any request may go."""

    async def wait_for_hop(self) -> bool:
        return False


async def _try(turn: Turn, settings: CrawlSettings, processors: Processors, server: _FakeServer) -> Trial:
    allow_all = RobotsResult(turn.order.host, "", 1, math.inf)
    response, body = await TurnRunner(server, processors, time.time)(turn, settings, allow_all, server)
    classifier = Classifier(processors, MAX_MESSAGE_BYTES)
    disposition, outgoing = await classifier.with_redirect(response, body, NOWHERE, settings)
    if disposition.verdict.awaits_stage:
        response = replace(response, rendered=Rendering(NOWHERE))
        disposition, outgoing = await classifier.with_redirect(response, body, NOWHERE, settings)
    return Trial(
        result=Result.parse(outgoing.messages[0].value or b""),
        request_headers=server.request_headers,
        queued=_queued(disposition),
        added=_added(disposition),
        hold_host=round(max(0.0, disposition.verdict.hold_until - response.at), 3),
    )


def _added(disposition: Disposition) -> list[dict[str, Any]]:
    orders = ((url, links.template) for links in disposition.links for url in links.urls)
    return [
        {"url": url, "method": order.method, "body": order.post and order.post.body, "context": order.context}
        for url, order in orders
        if order.post or order.context is not None
    ]


def _queued(disposition: Disposition) -> dict[str, float]:
    linked = {url: links.template.priority for links in disposition.links for url in links.urls}
    orders = disposition.follow_up, disposition.verdict.prerequisite
    return linked | {order.url: order.priority for order in orders if isinstance(order, Order)}
