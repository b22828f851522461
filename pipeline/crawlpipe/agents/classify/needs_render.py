"""The built-in processor `render`: whether a page goes to the browser before anything else is made of it."""

import re

from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Role
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.rendering import RENDER_NEEDED
from crawlpipe.parsing.body.charsets import is_html
from crawlpipe.parsing.html.shells import looks_like_shell
from crawlpipe.processors.contexts import ResponseContext

MAX_LINKS_FOR_ADVICE = 50  # Few pages with more are shells, so a crawl that renders none looks only at such seeds.

_SCRIPTLESS_SANDBOX = re.compile(r"(?i)(?:^|[;,])\s*+sandbox\b(?![^;,]*allow-scripts)")


def render(context: ResponseContext) -> Outcome | None:
    """Parks a page that is to be rendered. With rendering off, it notes an empty shell."""
    if not _is_whole_page(context):
        return None
    if (mode := context.settings.render.mode) != "always":
        links = sum(link.kind == "page" for link in context.links)
        is_passed_over = mode == "never" and links > MAX_LINKS_FOR_ADVICE and context.order.depth > 0
        if is_passed_over or not looks_like_shell(context.markup, links):
            return None
        context.is_shell = mode == "never"
    if mode == "never" or any(map(_SCRIPTLESS_SANDBOX.search, context.exchange.values("content-security-policy"))):
        return None
    return Outcome(RENDER_NEEDED, Group.RETRY_AFTER_PREREQUISITE)


def _is_whole_page(context: ResponseContext) -> bool:
    if context.rendered or context.refresh_url or context.truncated or context.order.role in (Role.ASSET, Role.OUTLINK):
        return False
    return (
        200 <= context.status < 300 and context.status != 206 and bool(context.body) and is_html(context.content_type)
    )
