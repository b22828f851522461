"""How sitemaps differ from pages in the seen-set, in a pass and in the budgets. Only this module tells them apart."""

from crawlpipe.model.orders import Order, Purpose, Role


def leaves_url_unseen(order: Order) -> bool:
    """Whether it is a guess, or where a missing sitemap redirects. That may be a page, and must not count as seen."""
    return order.purpose is Purpose.SITEMAP and bool(order.chain or order.guessed)


def needs_own_order(template: Order, first: Order | None) -> bool:
    """Whether a link names a sitemap that is only guessed, or that its URL's first order has taken for a page."""
    if template.purpose is not Purpose.SITEMAP:
        return False
    return template.guessed if first is None else not (first.expects_sitemap or first.role is Role.SEED)


def needs_own_request(later: Order) -> bool:
    """Whether a later order for a URL reads it as a sitemap, which the first order's request does not."""
    return later.purpose is Purpose.SITEMAP


def counts_as_page(order: Order, label: str | None) -> bool:
    """Whether it costs the budgets a page. A sitemap's entry that turns out to be no page has no label."""
    return bool(label) or not order.nesting
