"""Tries processors on a response that you make up, through a worker's own chains, with no Kafka and no network."""

import asyncio
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from crawlpipe.agents.admit import seed_order
from crawlpipe.agents.classify.classifier import Classifier
from crawlpipe.agents.fetch.turn_runner import TurnRunner
from crawlpipe.agents.redirect.agent import classify_redirect
from crawlpipe.api.arguments import config_of, processors_of, seeds_of
from crawlpipe.api.results import Result
from crawlpipe.inputs.config.load import apply_changes
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.exchanges import Exchange, HttpRequest
from crawlpipe.model.frontier_messages import RobotsResult
from crawlpipe.model.messages import Message, PartitionOffset, Record
from crawlpipe.model.orders import Links, Order, Role
from crawlpipe.model.orders_topic import read_frontier_message
from crawlpipe.model.responses import PendingRedirect
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.turns import Turn
from crawlpipe.processors.chains import Processor, Processors

__all__ = ["Trial", "try_processors"]

MAX_MESSAGE_BYTES = 16_000_000
_NOWHERE = PartitionOffset(0, 0)


@dataclass(frozen=True, kw_only=True)
class Trial:
    """What came of one try."""

    result: Result
    request_headers: dict[str, str] | None  # As the processors left them. None if no request was made.
    queued: dict[str, float]  # Each URL that would be queued, with its priority: links, a revisit, a prerequisite.
    hold_host: float  # Seconds for which the host would be left alone.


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
    settings: Mapping[str, Any] | None = None,
) -> Trial:
    """Visits `url`, as if robots.txt allowed it and the server gave this answer.

    All three points run, so a 3xx `status` with a `Location` header tries `on_redirect`. A body of text is sent as
    UTF-8, and as HTML unless `headers` has a `Content-Type`.
    """
    config = config_of(None, settings)
    chains, crawl = processors_of(config.worker.processors, processors), apply_changes(CrawlSettings(), config.crawl)
    order = seed_order(next(seeds_of({"url": url, "meta": meta})), _NOWHERE, Crawl("default"), 0)
    if depth:
        order = replace(order, role=Role.LINK, depth=depth, priority=1 / (1 + depth), answers_seed=False)
    turn = Turn(order, "", "", number=attempt - 1, attempts=attempt - 1)
    with ThreadPoolExecutor(1) as thread:  # The caller's thread may already be running a loop.
        return thread.submit(asyncio.run, _try(turn, crawl, chains, _Server(status, headers, body))).result()


class _Server:
    """Stands in for both the HTTP client and the host's slot."""

    def __init__(self, status: int, headers: Mapping[str, str] | Iterable[tuple[str, str]], body: str | bytes) -> None:
        self._status, self._body = status, body.encode() if isinstance(body, str) else body
        pairs = headers.items() if isinstance(headers, Mapping) else headers
        self._headers = [(name, str(value).encode().decode("latin-1")) for name, value in pairs]
        if isinstance(body, str) and not any(name.lower() == "content-type" for name, _ in self._headers):
            self._headers.append(("Content-Type", "text/html; charset=utf-8"))
        self.heard: dict[str, str] | None = None

    async def get(self, request: HttpRequest, on_sent: Callable[[], None] | None = None) -> tuple[Exchange, bytes]:
        self.heard, now = dict(request.headers), time.time()
        return Exchange(request.url, now, now, status=self._status, headers=self._headers), self._body

    def sending(self) -> None:
        """Any request may go."""

    async def wait_for_hop(self) -> bool:
        return False


async def _try(turn: Turn, settings: CrawlSettings, chains: Processors, server: _Server) -> Trial:
    allowing = RobotsResult(turn.order.host, "", 1, math.inf)
    response, body = await TurnRunner(server, chains, time.time)(turn, settings, allowing, server)
    disposition = await Classifier(chains.on_response, MAX_MESSAGE_BYTES)(response, body, _NOWHERE, settings)
    if disposition.verdict is None:
        redirection = msgspec.json.decode(disposition.messages[0].value or b"", type=PendingRedirect)
        disposition = await classify_redirect(redirection, settings, chains.on_redirect, MAX_MESSAGE_BYTES)
    (result, *orders), verdict = disposition.messages, disposition.verdict
    assert verdict is not None
    awaited = {verdict.prerequisite.url: verdict.prerequisite.priority} if verdict.prerequisite else {}
    return Trial(
        result=Result.parse(result.value or b""),
        request_headers=server.heard,
        queued=dict(_queued(orders)) | awaited,
        hold_host=round(max(0.0, verdict.hold_until - response.at), 3),
    )


def _queued(messages: Sequence[Message]) -> Iterator[tuple[str, float]]:
    for message in messages:
        match read_frontier_message(Record(message.topic, _NOWHERE, None, message.value)):
            case Order() as order:
                yield order.url, order.priority
            case Links() as links:
                yield from ((url, links.template.priority) for url in links.urls)
