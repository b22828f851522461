"""Ends a page whose media type is not in `fetch.types`."""

from msgspec.structs import replace

from crawlpipe.model.outcomes import Outcome
from crawlpipe.parsing.body.wanted_types import is_generic, is_wanted
from crawlpipe.processors.contexts import ResponseContext


def types(context: ResponseContext) -> Outcome | None:
    """Gives one result whether the body was left unread or, as in a replay or after sniffing, is there."""
    wanted, essence = context.settings.fetch.types, context.content_type
    if not wanted or not 200 <= context.status < 300 or context.refresh_url or is_wanted(essence, wanted):
        return None
    if is_generic(essence) and not context.body:  # Nothing tells its type, so it may be a wanted one.
        return None
    context.exchange = replace(context.exchange, unread=True)
    context.body, context.truncated, context.links, context.excess_links = b"", False, [], 0
    context.title = context.canonical = None
    return Outcome("unwanted_type", detail=f"fetch.types does not name {essence:.200}.")
