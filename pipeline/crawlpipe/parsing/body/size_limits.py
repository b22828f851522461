"""The limit on a body's size."""

from crawlpipe.model.orders import Order
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.parsing.robots.robots_txt import MAX_ROBOTS_BYTES
from crawlpipe.parsing.sitemaps.parser import MAX_SITEMAP_BYTES


def body_limit(order: Order, settings: CrawlSettings) -> int:
    """Returns the most bytes to read: `fetch.max_bytes`, but robots.txt and sitemaps get their standards' limits."""
    if order.robots_target:
        return MAX_ROBOTS_BYTES
    return max(settings.fetch.max_bytes, MAX_SITEMAP_BYTES if order.expects_sitemap else 0)
