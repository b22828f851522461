"""What is done to all of a crawl's documents at once. Each function yields between steps, and can be begun again."""

from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from crawlpipe.agents.documents.pages import oldest_that_counts
from crawlpipe.agents.documents.records import page_key
from crawlpipe.agents.documents.removals import remove_obsolete
from crawlpipe.agents.documents.state import DocumentState
from crawlpipe.model.document_updates import EndOfPass, PageUpdate, RemoveDocuments
from crawlpipe.model.orders import Links, Order
from crawlpipe.model.orders_topic import orders_message
from crawlpipe.model.seen_keys import seen_key


def end_pass(state: DocumentState, end: EndOfPass) -> Iterator[None]:
    """Makes `documents` agree with the pages, unless the pass has yet to visit some that the frontier does not know."""
    if end.id == state.crawl(end.crawl).counts.answered:  # A repeat must not pass for the end that follows its orders.
        return
    state.enter_pass(end.crawl, end.pass_id)
    is_current, sent_orders = end.pass_id == state.crawl(end.crawl).pass_id, False
    if is_current and not (end.cancelled or state.crawl(end.crawl).revisited):
        for page in _unconfirmed_pages(state, end):
            _file_under_present_url(state, page, end)
            state.send(orders_message(_revisit(page, end)))
            sent_orders = True
            yield
        state.crawl(end.crawl).revisited = True
    if is_current and not sent_orders:
        yield from _publish_pending(state, end.crawl)
        yield from () if end.cancelled else remove_obsolete(state, end)
        yield from _drop_gone_pages(state, end)
    counts = state.crawl(end.crawl).counts
    counts.answered, counts.sent_orders = end.id, sent_orders


def _unconfirmed_pages(state: DocumentState, end: EndOfPass) -> Iterator[PageUpdate]:
    """Yields the pages of earlier incarnations, and those whose removal an earlier pass has withheld."""
    store, crawl = state.store, end.crawl
    gone = (url for url in store.urls_from_before(crawl, end.pass_id, gone=True) if store.published(crawl, url))
    for urls in (store.urls_from_before(crawl, (end.pass_id[0], 0), gone=False), gone):
        yield from filter(None, (store.page(crawl, url) for url in urls))


def _file_under_present_url(state: DocumentState, page: PageUpdate, end: EndOfPass) -> None:
    """Moves the record of a page that the scope now knows by another URL, since no visit would reach it."""
    if (url := seen_key(page.requested_url, end.scope)) != page.url:
        if page.text and not state.store.page(page.crawl, url):
            state.store.put(page_key(page.crawl, url), replace(page, url=url))
        state.store.put(page_key(page.crawl, page.url), replace(page, pass_id=end.pass_id, state="gone", text=None))


def _revisit(page: PageUpdate, end: EndOfPass) -> Links:
    """Returns the link by which the page was once found. The frontier drops it if it knows the URL."""
    template = Order("", page.crawl, "", page.host, page.lineage, end.pass_id[0], end.revision, depth=page.depth)
    return Links(template, [page.requested_url])


def _publish_pending(state: DocumentState, crawl: str) -> Iterator[None]:
    while text := state.store.next_pending(crawl):
        state.publish(text, state.url_for(text))
        yield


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
