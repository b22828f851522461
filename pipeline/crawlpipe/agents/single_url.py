"""Takes one seed through the frontier and all agents' steps in this process, with no Kafka. No link is followed."""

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
from crawlpipe.frontier.frontier import Frontier
from crawlpipe.frontier.in_memory import frontier_in_memory
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.frontier_messages import FrontierMessage
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import NOWHERE
from crawlpipe.model.result_fields import ResultFields
from crawlpipe.model.seeds import Seed
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.turns import Turn
from crawlpipe.processors.chains import Processors


class Step(NamedTuple):
    """One turn, and what came of it."""

    result: ResultFields  # Decoded from what its topic would hold.
    disposition: Disposition
    body: bytes  # As received.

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

    async def visit(self, seed: Seed) -> list[Step]:
        """Returns each turn, up to the one that answers the seed or is to be retried later."""
        with closing(frontier_in_memory()) as frontier:
            frontier.configure(self.crawl)
            _apply(frontier, seed_order(seed, NOWHERE, self.crawl, self.crawl.revision))
            steps: list[Step] = []
            while not (steps and _is_last(steps[-1].result)):
                steps.append(await self._take(frontier, await self._next_turn(frontier)))
            return steps

    async def _next_turn(self, frontier: Frontier) -> Turn:
        while not (turns := frontier.turns(self.clock.now(), room=1)):
            if (wake := frontier.next_wake(room=1)) == math.inf:
                raise CrawlpipeError("The URL waits for something that is not queued.")
            await self.wait(wake - self.clock.now())
        return turns[0]

    async def _take(self, frontier: Frontier, turn: Turn) -> Step:
        settings, robots = self.crawl.settings, frontier.prerequisite_result(turn.order)
        response, body = await self.run_turn(turn, settings, robots, _Slot(self, frontier, turn))
        frontier.request_ended(turn.dispatch_id, response.at)
        # A new one for each turn, since a used one leaves out the links that it has seen.
        classifier = Classifier(self.processors, self.message_limit, self.parsers)
        disposition, outgoing = await classifier.with_redirect(response, body, NOWHERE, settings)
        _apply(frontier, disposition.follow_up, outgoing.verdict)
        return Step(msgspec.json.decode(outgoing.messages[0].value or b""), disposition, body)

    async def wait(self, seconds: float) -> None:
        if seconds > 0:
            self.on_wait(seconds)
            await self.clock.sleep(seconds)


class _Slot(NamedTuple):
    """A `HostSlot` that needs no lease."""

    visit: SingleUrl
    frontier: Frontier
    turn: Turn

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


def _is_last(result: ResultFields) -> bool:
    return result["answers_seed"] or result["group"] == Group.RETRY_LATER
