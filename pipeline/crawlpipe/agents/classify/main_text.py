"""The built-in processor `main_text`. It follows parsing as a step of its own, so that a page outlives its failure."""

from crawlpipe.model.errors import UsageError
from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Purpose, Role
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.responses import ChainOutcome
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.parsing.text.extract import Kind, Source, extract, kind_of, missing_libraries
from crawlpipe.parsing.text.extracted import Extracted, unread
from crawlpipe.processors.chains import MISSING_REASON, MISSING_RETRY_SECONDS
from crawlpipe.processors.contexts import ResponseContext
from crawlpipe.processors.field_types import plain_json

MAX_ERROR_CHARACTERS = 200

_CUT = unread("The body was cut at fetch.max_bytes.")


def wants_text(context: ResponseContext) -> bool:
    """Whether the crawl asks for this response's main text, if it is of a type that has one. It needs no parsing."""
    if context.settings.output.text_form == "none" or context.exchange.fault:
        return False
    order = context.order
    return (
        order.purpose is Purpose.PAGE and order.role not in (Role.ASSET, Role.OUTLINK) and 200 <= context.status < 300
    )


def text_source(context: ResponseContext) -> Source | Extracted | None:
    """Returns what is to be read of a parsed response, or why it cannot be read, or None if nothing is left to read."""
    if context.main_text is not None or context.text_detail is not None:
        return None
    if not wants_text(context) or context.refresh_url or not (kind := kind_of(context.content_type, context.body)):
        return None
    markdown = context.settings.output.text_form == "markdown"
    return _why_not_whole(context, kind) or Source(
        kind, context.body if kind == "pdf" else context.markup, context.url, markdown
    )


def main_text(source: Source) -> Extracted:
    """Reads the text. A library's error costs the page only its text, and so does metadata that no result can hold."""
    try:
        found = extract(source)
        return found._replace(metadata=plain_json("metadata", found.metadata))
    except MemoryError:
        raise
    except Exception as error:
        return unread(f"Reading it raised {error!a:.{MAX_ERROR_CHARACTERS}}.")


def keep_text(context: ResponseContext, found: Extracted) -> None:
    if found.text == "" and context.truncated:  # The text may lie in the rest.
        found = _CUT
    context.main_text, context.metadata, context.text_detail = found.text, found.metadata, found.detail
    context.title = found.title or context.title


def stop_if_not_installed() -> ChainOutcome | None:
    """Puts the order off, since a result without its text would pass for the page's last word."""
    if not (advice := _install_advice()):
        return None
    return ChainOutcome(Outcome(MISSING_REASON, Group.RETRY_LATER, advice, MISSING_RETRY_SECONDS), main_text.__name__)


def require_text_libraries(settings: CrawlSettings) -> None:
    """Raises UsageError if the crawl needs a library that is not installed. It is for callers that cannot wait."""
    if settings.output.text_form != "none" and (advice := _install_advice()):
        raise UsageError(advice)


def _install_advice() -> str | None:
    missing = missing_libraries()
    return f"Main text needs {' and '.join(missing)}: install crawlpipe[text]." if missing else None


def _why_not_whole(context: ResponseContext, kind: Kind) -> Extracted | None:
    if context.exchange.unread:
        return unread("fetch.body leaves this body unread.")
    if context.status == 206:
        return unread("The server sent only a range of the body.")
    return _CUT if context.truncated and kind == "pdf" else None
