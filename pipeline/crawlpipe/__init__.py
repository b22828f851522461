"""A polite, durable web crawler that runs on Kafka. The names here, and in `testing`, are the whole public API."""

from crawlpipe.api.document import Document
from crawlpipe.api.functions import crawl, documents, follow, refresh, submit, submit_async
from crawlpipe.api.iteration import Documents, Results
from crawlpipe.api.results import Hop, Result
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.groups import Group
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.seeds import Seed
from crawlpipe.parsing.link_resolver import Link
from crawlpipe.processors.chains import before_fetch, on_redirect, on_response
from crawlpipe.processors.user_views import Page, Redirect, Visit
from crawlpipe.version import VERSION as __version__

__all__ = [
    "CrawlpipeError",
    "Document",
    "Documents",
    "Group",
    "Hop",
    "Link",
    "Outcome",
    "Page",
    "Redirect",
    "Result",
    "Results",
    "Seed",
    "Visit",
    "__version__",
    "before_fetch",
    "crawl",
    "documents",
    "follow",
    "on_redirect",
    "on_response",
    "refresh",
    "submit",
    "submit_async",
]
