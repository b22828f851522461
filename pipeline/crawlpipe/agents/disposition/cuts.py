"""Finds the limits that cut an order short. The frontier counts them, and goes on when one is raised."""

from crawlpipe.agents.disposition.decision import Decision
from crawlpipe.agents.disposition.fill_result_fields import Findings
from crawlpipe.model.groups import Group
from crawlpipe.model.limits import MAX_BYTES, MAX_DEPTH, MAX_PAGES, MAX_PAGES_PER_HOST
from crawlpipe.model.orders import Purpose
from crawlpipe.model.responses import Response
from crawlpipe.model.scope import max_depth_of
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.turns import SkipCause


def cuts_of(response: Response, decision: Decision, findings: Findings, settings: CrawlSettings) -> dict[str, int]:
    """Returns each setting that has cut a finished order short, with its value."""
    order, cause, cuts = response.order, response.turn.skip_cause, {}
    if cause is SkipCause.BUDGET:
        cuts[MAX_PAGES] = settings.scope.max_pages or 0
    if cause is SkipCause.HOST_BUDGET:
        cuts[MAX_PAGES_PER_HOST] = settings.max_pages_on(order.host) or 0
    if order.follows_links and _is_cut_by_depth(response, decision, findings, settings):
        cuts[MAX_DEPTH] = max_depth_of(order.lineage, settings.scope)
    read_whole = findings.is_sitemap and order.expects_sitemap  # Only its result shows less.
    if findings.content["truncated"] and order.purpose is Purpose.PAGE and not read_whole:
        cuts[MAX_BYTES] = response.cut_at or settings.fetch.max_bytes
    return cuts


def _is_cut_by_depth(response: Response, decision: Decision, findings: Findings, settings: CrawlSettings) -> bool:
    order = response.order
    if order.purpose is Purpose.LINKS and (decision.group is Group.FAILURE or decision.reason == "cancelled"):
        return True  # The links that it came for are still not followed.
    lowered = decision.reason == "out_of_scope" and order.depth > max(1, max_depth_of(order.lineage, settings.scope))
    return findings.links_unfollowed or (lowered and not response.attempt) or skips_unfollowed_links(response, decision)


def skips_unfollowed_links(response: Response, decision: Decision) -> bool:
    """Whether only its depth kept it from fetching again a page that was first visited as an asset or an outlink."""
    earlier = response.turn.earlier
    if not (earlier and decision.reason == "already_seen" and not response.requested):
        return False
    return earlier.links_unfollowed and not earlier.follows_links
