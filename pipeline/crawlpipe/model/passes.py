"""What makes a crawl's next pass, and when a pass may trust a 304."""

from collections.abc import Sequence

from crawlpipe.model.crawl_summary import CrawlSummary
from crawlpipe.model.crawls import Pass
from crawlpipe.model.orders import derive_id
from crawlpipe.model.progress import OTHER_LABELS
from crawlpipe.model.settings import CrawlSettings

# Each pass whose number is a multiple of this asks without conditions. So a wrong ETag cannot hide an edit for ever,
# and it becomes known which dead URLs have lost their last link.
WHOLE_PASS_INTERVAL = 10


def next_pass(last: Pass, ended: CrawlSummary, now: float, documents_from: Sequence[int]) -> Pass:
    """Returns the pass that follows a finished one."""
    labels = {label for counts in ended.totals.values() for label in counts}
    saw_all_links = not (ended.open or labels & {"not_modified", OTHER_LABELS})
    last_whole = last.number if saw_all_links else last.last_whole
    offsets = last.documents_from if last.unreported else tuple(documents_from)
    return Pass(last.number + 1, now, last_whole, documents_from=offsets, unreported=last.unreported)


def reading_digest(settings: CrawlSettings) -> str:
    """Returns a hash of the settings that decide what is made of a page. A 304 holds only while they stay the same."""
    sections = settings.scope, settings.fetch, settings.output, settings.render
    return derive_id(*sections, settings.groups, settings.use)[:8]
