"""What is done to all of a crawl's documents at once. Each function yields between steps, and can be begun again."""

from collections.abc import Iterator
from itertools import chain

from crawlpipe.agents.documents.pages import oldest_that_counts
from crawlpipe.agents.documents.records import CrawlRecord, Published, page_key
from crawlpipe.agents.documents.state import DocumentState
from crawlpipe.model.document_updates import EndOfPass, PageUpdate, RemoveDocuments
from crawlpipe.model.orders import Lineage, Links, Order, Role
from crawlpipe.model.orders_topic import orders_message

MIN_GUARDED_DOCUMENTS = 20  # With fewer, only the removal of all is withheld.


def end_pass(state: DocumentState, end: EndOfPass) -> Iterator[None]:
    """Makes `documents` agree with the pages, unless the pass has yet to visit some that the frontier does not know."""
    if end.id == state.crawl(end.crawl).counts.answered:  # A repeat must not pass for the end that follows its orders.
        return
    state.enter_pass(end.crawl, end.pass_id)
    is_current, sent_orders = end.pass_id == state.crawl(end.crawl).pass_id, False
    if is_current and not (end.cancelled or state.crawl(end.crawl).revisited):
        for page in _unconfirmed_pages(state, end):
            state.send(orders_message(_revisit(page, end)))
            sent_orders = True
            yield
        state.crawl(end.crawl).revisited = True
    if is_current and not sent_orders:
        yield from _publish_pending(state, end.crawl)
        yield from () if end.cancelled else _remove_obsolete(state, end)
        yield from _drop_gone_pages(state, end)
    counts = state.crawl(end.crawl).counts
    counts.answered, counts.sent_orders = end.id, sent_orders


def _unconfirmed_pages(state: DocumentState, end: EndOfPass) -> Iterator[PageUpdate]:
    """Yields the pages of earlier incarnations, and those whose removal an earlier pass has withheld."""
    store, crawl = state.store, end.crawl
    gone = (url for url in store.urls_from_before(crawl, end.pass_id, gone=True) if store.published(crawl, url))
    for urls in (store.urls_from_before(crawl, (end.pass_id[0], 0), gone=False), gone):
        yield from filter(None, (store.page(crawl, url) for url in urls))


def _revisit(page: PageUpdate, end: EndOfPass) -> Links:
    """Returns a link to the page, which leads no further. The frontier drops it if it knows the URL."""
    lineage = Lineage(page.seed, meta=page.meta)
    template = Order("", page.crawl, "", page.host, lineage, end.pass_id[0], end.revision, role=Role.ALONE)
    return Links(template, [page.requested_url])


def _publish_pending(state: DocumentState, crawl: str) -> Iterator[None]:
    while text := state.store.next_pending(crawl):
        state.publish(text, state.url_for(text))
        yield


def _remove_obsolete(state: DocumentState, end: EndOfPass) -> Iterator[None]:
    losses = 0
    for _, is_loss in _removable(state, end):
        losses += is_loss
        yield
    withholds = not end.allow_removals and _are_too_many(losses, state.crawl(end.crawl))
    for document, is_loss in _removable(state, end):
        if not (withholds and is_loss):
            state.remove(document)
        yield
    crawl = state.crawl(end.crawl)
    crawl.counts.withheld = losses if withholds else 0
    crawl.trusted_total = (withholds and crawl.trusted_total) or crawl.counts.total


def _removable(state: DocumentState, end: EndOfPass) -> Iterator[tuple[Published, bool]]:
    """Yields each obsolete document, and whether it is a loss: not one that this pass added and found a better URL for.

    A page that an earlier pass found gone is left out, since this one could not confirm it.
    """
    for url in state.store.obsolete_urls(end.crawl):
        document, page = state.store.published(end.crawl, url), state.store.page(end.crawl, url)
        if document and page and (page.text or page.pass_id == end.pass_id):
            yield document, not (page.text and document.is_new and document.changed_in == end.pass_id)


def _are_too_many(losses: int, crawl: CrawlRecord) -> bool:
    total = crawl.trusted_total or crawl.counts.total
    return losses > 0 and (losses >= total or (total >= MIN_GUARDED_DOCUMENTS and losses > total / 2))


def _drop_gone_pages(state: DocumentState, end: EndOfPass) -> Iterator[None]:
    """Deletes the records of pages that are gone, once no update that they outdate can count any more."""
    for url in state.store.urls_from_before(end.crawl, oldest_that_counts(end.pass_id), gone=True):
        if not state.store.published(end.crawl, url):
            state.store.put(page_key(end.crawl, url), None)
        yield


def remove_documents(state: DocumentState, request: RemoveDocuments) -> Iterator[None]:
    """Removes all that earlier incarnations have left. A new one may have begun before the request was sent."""
    store, name, first = state.store, request.crawl, (request.incarnation, 0)
    for url in chain(*(store.urls_from_before(name, first, gone) for gone in (False, True))):
        store.put(page_key(name, url), None)
        yield
    for url in store.published_urls(name):
        if not store.page(name, url) and (document := store.published(name, url)):
            state.remove(document)
        yield
    yield from _publish_pending(state, name)
    state.enter_pass(name, first)
    crawl = state.crawl(name)
    crawl.counts.removed = crawl.counts.withheld = crawl.trusted_total = 0
