"""Takes one seed through the frontier and all agents' steps in this process, with no Kafka. No link is followed."""

import asyncio
import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from crawlpipe.agents.admit import seed_order
from crawlpipe.agents.classify.classifier import Classifier, Draft
from crawlpipe.agents.classify.parser_pool import ParserPool
from crawlpipe.agents.disposition.build import Disposition
from crawlpipe.agents.fetch.clock import PartitionClock
from crawlpipe.agents.fetch.turn_runner import TurnRunner
from crawlpipe.agents.render.renderer import Renderer
from crawlpipe.agents.render.resource_orders import QueueLoader, ResourceCache
from crawlpipe.frontier.frontier import Frontier
from crawlpipe.frontier.in_memory import frontier_in_memory
from crawlpipe.kafka.task_group import cancel_tasks
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.frontier_messages import FrontierMessage
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import NOWHERE, PartitionOffset
from crawlpipe.model.orders import Order
from crawlpipe.model.renders_topic import ResourceAnswer
from crawlpipe.model.responses import Response
from crawlpipe.model.result_fields import ResultFields
from crawlpipe.model.seeds import Seed
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.turns import Turn
from crawlpipe.processors.chains import Processors


class Step(NamedTuple):
    """One turn, and what came of it."""

    result: ResultFields  # Decoded from what its topic would hold.
    disposition: Disposition
    body: bytes  # As received, or as rendered.

    def markup(self, settings: CrawlSettings) -> str:
        """Returns the text that `page.css` searches, even if the result has no body. robots.txt has none."""
        response = self.disposition.response
        context = Draft.of(response, self.body, NOWHERE, settings).parse().context
        return context.markup if context and response.order.is_page else ""


@dataclass(frozen=True)
class SingleUrl:
    crawl: Crawl
    run_turn: TurnRunner
    processors: Processors
    message_limit: int
    clock: PartitionClock
    on_wait: Callable[[float], None]  # Is told the seconds of each wait for a host.
    parsers: ParserPool | None = None  # For main text.
    render: Renderer | None = None

    async def visit(self, seed: Seed) -> list[Step]:
        """Returns each turn, up to the one that answers the seed or is to be retried later."""
        with closing(frontier_in_memory()) as frontier:
            frontier.configure(self.crawl)
            _apply(frontier, seed_order(seed, NOWHERE, self.crawl, self.crawl.revision))
            return await _Visit(self, frontier).run()

    async def wait(self, seconds: float) -> None:
        if seconds > 0:
            self.on_wait(seconds)
            await self.clock.sleep(seconds)


class _Visit:
    """Its steps stand in for `fetched`, so a step's number is its offset."""

    def __init__(self, single: SingleUrl, frontier: Frontier) -> None:
        self._single, self._frontier, self._settings = single, frontier, single.crawl.settings
        self._steps: list[Step] = []
        self._asks: list[asyncio.Task[ResourceAnswer]] = []
        self._taking_turns = asyncio.Lock()

    async def run(self) -> list[Step]:
        while True:
            step = await self._take_turn()
            if step.disposition.verdict.awaits_stage:
                step = await self._render(step)
            if step.result["answers_seed"] or step.result["group"] == Group.RETRY_LATER:
                return self._steps

    async def _take_turn(self) -> Step:
        single, frontier = self._single, self._frontier
        while not (turns := frontier.turns(single.clock.now(), room=1)):
            if (wake := frontier.next_wake(room=1)) == math.inf:
                raise CrawlpipeError("The URL waits for something that is not queued.")
            await single.wait(wake - single.clock.now())
        (turn,) = turns
        robots = frontier.prerequisite_result(turn.order)
        response, body = await single.run_turn(turn, self._settings, robots, _Slot(single, frontier, turn))
        frontier.request_ended(turn.dispatch_id, response.at)
        return await self._classify(response, body)

    async def _classify(self, response: Response, body: bytes) -> Step:
        single, place = self._single, PartitionOffset(0, len(self._steps)) if self._settings.render.enabled else NOWHERE
        # A new one for each turn, since a used one leaves out the links that it has seen.
        classifier = Classifier(single.processors, single.message_limit, single.parsers)
        disposition, outgoing = await classifier.with_redirect(response, body, place, self._settings)
        _apply(self._frontier, disposition.follow_up, outgoing.verdict)
        self._steps.append(Step(msgspec.json.decode(outgoing.messages[0].value or b""), disposition, body))
        return self._steps[-1]

    async def _render(self, page: Step) -> Step:
        assert self._single.render
        response, source = page.disposition.response, page.disposition.source
        load = QueueLoader(response, self._single.crawl, self._ask, self._read, ResourceCache())
        try:
            rendered = await self._single.render(response, page.body, source, self._settings, load)
            await asyncio.gather(*self._asks)  # A turn that the page gave up on still holds its host.
        finally:
            await cancel_tasks(*self._asks)
        return await self._classify(*rendered)

    async def _ask(self, order: Order) -> ResourceAnswer:
        self._asks.append(asyncio.create_task(self._fetch_resource(order)))
        return await asyncio.shield(self._asks[-1])

    async def _fetch_resource(self, order: Order) -> ResourceAnswer:
        assert order.resource
        ask = order.resource.ask
        async with self._taking_turns:
            _apply(self._frontier, order)
            while (step := await self._take_turn()).result["group"] != Group.RETRY_LATER:
                if isinstance(answer := step.disposition.for_renders, ResourceAnswer) and answer.ask == ask:
                    return answer
            return ResourceAnswer("", ask, step.result["reason"], failed=True)

    async def _read(self, place: PartitionOffset) -> tuple[Response, bytes]:
        step = self._steps[place.offset]
        return step.disposition.response, step.body


class _Slot(NamedTuple):
    """A `HostSlot` that needs no lease."""

    visit: SingleUrl
    frontier: Frontier
    turn: Turn

    def connecting(self) -> None:
        """Nobody asks for its status."""

    def sending(self) -> None:
        self.frontier.request_began(self.turn.dispatch_id, self.visit.clock.now())

    async def wait_for_hop(self) -> bool:
        self.sending()  # The delay counts from the end of the last request.
        while 0 < (wait := self.frontier.claim_hop(self.turn.dispatch_id, self.visit.clock.now())) < math.inf:
            await self.visit.wait(wait)
        return not wait


def _apply(frontier: Frontier, *messages: FrontierMessage | None) -> None:
    for message in filter(None, messages):
        frontier.apply(message, frontier.offset)
