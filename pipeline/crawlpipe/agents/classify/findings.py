"""Gathers what a response's result and verdict say of its body and its links."""

from crawlpipe.agents.classify.link_filter import LinkFilter
from crawlpipe.agents.classify.refusals import looks_like_login
from crawlpipe.agents.disposition.fill_result_fields import Findings, content_fields, link_fields
from crawlpipe.processors.contexts import ResponseContext


def findings_in_body(context: ResponseContext) -> Findings:
    """Returns all but the links. Nothing after this needs the body."""
    return Findings(
        content_fields(context),
        robots_rules=context.robots_rules,
        is_sitemap=context.sitemap is not None,
        text_failed=context.main_text is None and context.text_detail is not None,
        looks_like_login=context.settings.output.documents and looks_like_login(context),
        is_shell=context.is_shell,
    )


def gather_findings(context: ResponseContext | None, in_body: Findings | None, links: LinkFilter | None) -> Findings:
    """`in_body` is what `findings_in_body` has returned, if it has been called."""
    found = Findings()
    if context:
        found = in_body or findings_in_body(context)
        found = found._replace(content=found.content | {"links": link_fields(context)})
    if links:
        found = found._replace(links=links.links, dropped=dict(links.dropped), links_unfollowed=links.links_unfollowed)
    return found
