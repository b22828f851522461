"""Judges one stored response again, for another crawl. Nothing is requested, retried or held."""

from typing import NamedTuple, cast

import msgspec
from msgspec.structs import replace

from crawlpipe.agents.classify.classifier import Classifier
from crawlpipe.agents.disposition.build_result import NO_CONTENT, Findings
from crawlpipe.agents.disposition.decision import Decision
from crawlpipe.agents.disposition.publish import Disposition, build_disposition
from crawlpipe.agents.redirect.agent import classify_redirect
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.frontier_messages import FrontierMessage, Verdict
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Message, PartitionOffset
from crawlpipe.model.orders import Links, Order, derive_id
from crawlpipe.model.responses import PendingRedirect, Response
from crawlpipe.model.result_fields import ContentFields
from crawlpipe.processors.chains import Processors

_read_child = msgspec.json.Decoder(FrontierMessage).decode


class Rejudged(NamedTuple):
    order: Order  # As the new crawl holds it.
    group: Group  # What a worker would choose. The result and the verdict have a failure in place of a retry.
    reason: str
    result: Message
    verdict: Verdict
    leads: list[Links | Order]


class Rejudge:
    """Its judge remembers the links that it has seen, so one serves a batch and no more."""

    def __init__(self, new: Crawl, processors: Processors, limit: int) -> None:
        self._new, self._on_redirect, self._limit = new, processors.on_redirect, limit
        self._judge = Classifier(processors.on_response, limit)

    async def __call__(self, stored: Response, body: bytes, source: PartitionOffset) -> Rejudged:
        response, settings = self._moved(stored), self._new.settings
        disposition = await self._judge(response, body, source, settings)
        if disposition.verdict is None:
            redirection = msgspec.json.decode(disposition.messages[0].value or b"", type=PendingRedirect)
            disposition = await classify_redirect(redirection, settings, self._on_redirect, self._limit)
        assert disposition.verdict is not None
        group = disposition.verdict.group
        (result, *children), verdict = disposition if group.final else self._given_up(disposition, response, source)
        assert verdict is not None
        leads = [each for child in children if isinstance(each := _read_child(child.value or b""), Links | Order)]
        return Rejudged(response.turn.order, group, dict(result.headers)["reason"].decode(), result, verdict, leads)

    def _moved(self, response: Response) -> Response:
        turn = replace(response.turn, order=self._own(response.turn.order))
        return replace(response, turn=turn, revisit=response.revisit and self._own(response.revisit))

    def _own(self, order: Order) -> Order:
        new = self._new
        named = replace(order, id=derive_id(new.id, "replay", order.id), crawl=new.name, incarnation=new.incarnation)
        return replace(named, revision=new.revision, not_before=0.0, repeat=None)

    def _given_up(self, retried: Disposition, response: Response, source: PartitionOffset) -> Disposition:
        """There is no next try, so it ends as a retry does that has used its attempts."""
        result = msgspec.json.decode(retried.messages[0].value or b"")
        decision = Decision(result["reason"], Group.FAILURE, result["detail"], result["processor"], "replay")
        content = cast(ContentFields, {name: result[name] for name in NO_CONTENT})
        findings = Findings(content, location=result["location"], listing=result["purpose"] != response.order.purpose)
        return build_disposition(
            response, source, decision._replace(exhausted=True), findings, self._new.settings, self._limit
        )
