"""What makes a crawl's next pass, and when a pass may trust a 304."""

from collections.abc import Sequence

import msgspec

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
    saw_all_links = not any(labels.keys() & {"not_modified", OTHER_LABELS} for labels in ended.totals.values())
    last_whole = last.number if saw_all_links else last.last_whole
    return Pass(last.number + 1, now, last_whole, documents_from=tuple(documents_from))


def reading_digest(settings: CrawlSettings) -> str:
    """Returns a hash of the settings that decide what is made of a page. A 304 holds only while they stay the same."""
    encoded = msgspec.json.encode([settings.scope, settings.fetch, settings.output, settings.groups, settings.use])
    return "" if encoded == b"[{},{},{},{},null]" else derive_id(encoded)[:8]
