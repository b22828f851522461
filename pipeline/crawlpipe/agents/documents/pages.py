"""Keeps the last thing that is known for certain of each page, and publishes early what the pass's end cannot undo."""

from collections.abc import Iterator

from msgspec.structs import replace

from crawlpipe.agents.documents.records import Text, page_key
from crawlpipe.agents.documents.state import NO_ALIASES, DocumentState
from crawlpipe.model.document_updates import PageUpdate, PassId

EARLY_SECONDS = 60.0  # How long a text waits for more of its URLs, if the pass does not end first.


def oldest_that_counts(pass_id: PassId) -> PassId:
    """Returns the earliest pass whose updates still count. One of the pass before may have been under way."""
    return pass_id[0], pass_id[1] - 1


def apply_page(state: DocumentState, update: PageUpdate, now: float) -> None:
    """Stores an update, unless it is older than what is known or says nothing new. So it can be applied twice."""
    if update.pass_id < oldest_that_counts(state.crawl(update.crawl).pass_id):
        return
    state.enter_pass(update.crawl, update.pass_id)
    known = state.store.page(update.crawl, update.url)
    is_live = update.text or (update.state == "unchanged" and known and known.text)
    if is_live and update.pass_id == (crawl := state.crawl(update.crawl)).pass_id:
        crawl.has_live_page = True
    if known and (update.pass_id, update.at) <= (known.pass_id, known.at):
        return
    if page := _next_record(state, known, update):
        state.store.put(page_key(page.crawl, page.url), page, now)


def _next_record(state: DocumentState, known: PageUpdate | None, update: PageUpdate) -> PageUpdate | None:
    if known is None:
        return update if update.text else None
    if update.looks_like_login and not known.looks_like_login:
        return None
    if update.text:
        return None if _reads_alike(known, update) else update
    if known.text:
        return update if update.state == "gone" else None
    # It is still gone. While its removal is withheld, each pass must confirm that.
    return replace(update, state="gone") if state.store.published(update.crawl, update.url) else None


def _reads_alike(known: PageUpdate, update: PageUpdate) -> bool:
    """Whether the update changes no document. A new incarnation's is stored even so, to show that it knows the page."""
    old, new = (
        (each.text.text_digest, each.text.title, each.text.canonical) if each.text else None for each in (known, update)
    )
    return old == new and known.pass_id[0] == update.pass_id[0]


def publish_early(state: DocumentState, now: float) -> Iterator[None]:
    """Publishes texts that have waited a while, so that a long pass gives documents as it goes. Yields after each."""
    while text := state.store.take_pending_since(now - EARLY_SECONDS):
        if (url := state.url_for(text)) and _is_plain_change(state, text, url):
            state.publish(text, url)
        yield


def _is_plain_change(state: DocumentState, text: Text, url: str) -> bool:
    """Whether it is a new text of a first pass, or replaces one that no other URL has.

    Any other may be an edit that has reached only some of a document's URLs so far.
    """
    if state.store.is_published(text):
        return False
    old = state.store.published(text.crawl, url)
    return old.aliases_digest == NO_ALIASES if old else not state.crawl(text.crawl).trusted_total
