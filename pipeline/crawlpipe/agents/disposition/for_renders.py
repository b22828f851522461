"""Works out what the render agent is to be told of a response."""

from crawlpipe.agents.disposition.decision import Decision
from crawlpipe.model.groups import Group
from crawlpipe.model.logout_links import LOGOUT
from crawlpipe.model.messages import PartitionOffset
from crawlpipe.model.reasons import default_group
from crawlpipe.model.renders_topic import RenderDone, RendersMessage, ResourceAnswer, job_for, job_id
from crawlpipe.model.responses import Response


def for_renders(response: Response, source: PartitionOffset, decision: Decision) -> RendersMessage | None:
    """Returns a job, the end of one, or the answer to an order for a resource."""
    if decision.awaits_stage:
        return job_for(response, source)
    if response.rendered:
        return RenderDone(job_id(response))
    order, reason = response.order, decision.reason
    if not (order.resource and decision.group.final):
        return None
    answer = order.resource.job, order.resource.ask, reason
    if reason == "already_seen" and response.turn.earlier:
        return ResourceAnswer(*answer, response.turn.earlier.source)
    if _is_answered(response, decision):
        return ResourceAnswer(*answer, source, private=not is_shared_resource(response, decision))
    return ResourceAnswer(*answer, failed=reason != LOGOUT and default_group(reason) is not Group.DISREGARD)


def is_shared_resource(response: Response, decision: Decision) -> bool:
    """Whether it is a resource whose response serves every page of the pass."""
    if not (response.order.resource and response.exchange and _is_answered(response, decision)):
        return False
    control, vary = (",".join(response.exchange.values(name)).lower() for name in ("cache-control", "vary"))
    return not ("no-store" in control or "referer" in vary or "*" in vary)


def _is_answered(response: Response, decision: Decision) -> bool:
    """Whether the server has given its last word. A 404 is one, but not a 503 that has used up its attempts."""
    return response.exchange is not None and decision.reason.startswith("http_") and not decision.exhausted
