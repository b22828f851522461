"""Removes the documents that a pass has found gone, unless they are so many that the site is more likely broken."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from crawlpipe.agents.documents.records import Published
from crawlpipe.agents.documents.state import DocumentState
from crawlpipe.model.document_updates import EndOfPass

MIN_GUARDED_DOCUMENTS = 20  # With fewer, only the removal of all is withheld.


class _Obsolete(NamedTuple):
    document: Published
    is_loss: bool  # It is not one that this pass added and then found a better URL for.
    is_merged: bool  # Its page now has the text of another.


def remove_obsolete(state: DocumentState, end: EndOfPass) -> Iterator[None]:
    """Yields between steps, and can be begun again."""
    losses, merged = Counter[str](), 0  # Losses are counted by host.
    for document, is_loss, is_merged in _obsolete(state, end):
        losses[document.host] += is_loss
        merged += is_loss and is_merged
        yield
    spared = set() if end.allow_removals else _hosts_to_spare(state, end.crawl, +losses, merged)
    for document, is_loss, _ in _obsolete(state, end):
        if not (is_loss and document.host in spared):
            state.remove(document)
        yield
    crawl = state.crawl(end.crawl)
    crawl.counts.withheld = sum(losses[host] for host in spared)
    crawl.trusted_total = (spared and crawl.trusted_total) or crawl.counts.total


def _obsolete(state: DocumentState, end: EndOfPass) -> Iterator[_Obsolete]:
    """Leaves out a page that an earlier pass found gone, since this one could not confirm it."""
    for url in state.store.obsolete_urls(end.crawl):
        document, page = state.store.published(end.crawl, url), state.store.page(end.crawl, url)
        if document and page and (page.text or page.pass_id == end.pass_id):
            is_early = bool(page.text) and document.was_added_in(end.pass_id)
            yield _Obsolete(document, not is_early, bool(page.text))


def _hosts_to_spare(state: DocumentState, name: str, losses: Counter[str], merged: int) -> set[str]:
    """Returns all the hosts if the crawl would lose too much, and otherwise those that would by themselves."""
    crawl = state.crawl(name)
    total = crawl.trusted_total or crawl.counts.total
    is_one_page = merged >= max(total - 1, 2)  # As when every URL shows a notice of maintenance.
    if not crawl.has_live_page or losses.total() >= total or is_one_page or _is_most(losses.total(), total):
        return set(losses)
    return {host for host, count in losses.items() if _is_most(count, state.store.count_published(name, host))}


def _is_most(losses: int, total: int) -> bool:
    return total >= MIN_GUARDED_DOCUMENTS and losses > total / 2
