"""Which of a page's links become orders. They are filtered for scope and traps before they reach Kafka."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from crawlpipe.agents.classify.sitemap_entries import sort_entries
from crawlpipe.model.logout_links import LOGOUT, is_logout
from crawlpipe.model.orders import Links, Order, Purpose, Role
from crawlpipe.model.responses import Response
from crawlpipe.model.scope import max_depth_of, seed_scope
from crawlpipe.model.settings import ScopeSettings
from crawlpipe.model.urls import host_of, origin_of
from crawlpipe.parsing.link_resolver import Link, NofollowLink
from crawlpipe.parsing.sitemaps.parser import Sitemap
from crawlpipe.processors.added_links import AddedLink
from crawlpipe.processors.contexts import ResponseContext

MAX_NESTING = 5  # Of sitemaps in sitemaps, and of style sheets in style sheets.
MAX_URLS_PER_MESSAGE = 500
MAX_URL_BYTES_PER_MESSAGE = 300_000
MAX_REMEMBERED_CHARACTERS = 16_000_000
ENTRY_COST = 100  # What a remembered link takes besides its characters.
NOT_AS_A_LINK = 2**31  # A depth that any link beats.

SentDepths = Mapping[object, Mapping[str, int]]  # By `_family`, and then by URL.


def _family(order: Order, purpose: Purpose) -> object:
    """Returns what orders share whose depths compare. A pruned crawl's id can recur, but not with its revision."""
    return order.lineage.max_depth, order.revision, purpose


class SentLinks:
    """The links that this worker has lately sent, with their depths. The frontier would only drop them again."""

    def __init__(self) -> None:
        self._depths_by_crawl: dict[str, dict[object, dict[str, int]]] = {}
        self._size = 0

    def depths(self, crawl_id: str) -> SentDepths:
        return self._depths_by_crawl.get(crawl_id, {})

    def add(self, links: Links) -> None:
        if self._size > MAX_REMEMBERED_CHARACTERS:
            self._depths_by_crawl, self._size = {}, 0
        template, urls = links.template, links.urls
        if template.post:
            return
        depth = template.depth if template.follows_links else NOT_AS_A_LINK
        family = _family(template, template.purpose)
        depths = self._depths_by_crawl.setdefault(template.crawl_id, {}).setdefault(family, {})
        depths.update(dict.fromkeys(urls, depth))
        self._size += sum(map(len, urls)) + ENTRY_COST * len(urls)


class LinkFilter:
    """Gathers the links of one response that are to be queued, and counts the others by cause."""

    def __init__(self, order: Order, scope: ScopeSettings, sent: SentDepths) -> None:
        self._order, self._scope, self._sent = order, scope, sent.get(_family(order, Purpose.PAGE), {})
        self._sent_sitemaps = sent.get(_family(order, Purpose.SITEMAP), {})
        self._seed_scope = seed_scope(order.lineage, scope)
        self.links: list[Links] = []
        self.dropped: Counter[str] = Counter()
        self.links_unfollowed = False

    def follow(self, context: ResponseContext) -> None:
        if context.excess_links:
            self.dropped["too_many_links"] += context.excess_links
        if context.sitemap:
            self._follow_sitemap(context.sitemap)
            return
        plain, added, logouts = context.links, context.added_links, self._logouts(context)
        if logouts:
            self.dropped[LOGOUT] += len(logouts)
        if added or logouts:
            plain = [link for link in plain if (link.url, None) not in added and link.url not in logouts]
        for link in (each for each in added.values() if each.url not in logouts):
            self._follow_added(link, context)
        self._follow_plain(plain, context)

    def _follow_plain(self, links: Sequence[Link], context: ResponseContext, same_depth: bool = False) -> None:
        pages = [link.url for link in links if link.kind == "page"]
        if not self._order.follows_links:
            self.links_unfollowed |= bool(pages)
        elif pages:
            followed = [] if context.nofollow else self._unmarked(pages, links)
            self._follow_pages(followed, self._order.depth + (not same_depth))
            if len(followed) < len(pages):
                self.dropped["nofollow"] += len(pages) - len(followed)
        if self._scope.assets and self._leads_to_assets(context):
            self._follow_nested([link.url for link in links if link.kind == "asset"], Role.ASSET, Purpose.PAGE)

    def _unmarked(self, pages: list[str], links: Sequence[Link]) -> list[str]:
        if not self._scope.skip_nofollow:
            return pages
        return [link.url for link in links if link.kind == "page" and not isinstance(link, NofollowLink)]

    def _logouts(self, context: ResponseContext) -> set[str]:
        """Returns the URLs that would end the login. An asset, such as the button's icon, would not."""
        if context.login is None:
            return set()
        site, pages = f"{origin_of(self._order.url)}/", (link for link in context.links if link.kind == "page")
        return {link.url for link in pages if link.url.startswith(site) and is_logout(link.url, link.text)}

    def _follow_added(self, link: AddedLink, context: ResponseContext) -> None:
        """Follows a link with options. It is sent even if its URL has been, since the frontier has yet to see those."""
        own = LinkFilter(self._order, self._scope, {})
        own._follow_plain([Link(link.url, link.kind)], context, link.same_depth)
        self.links += [
            Links(replace(each.template, post=link.post, context=link.context), each.urls) for each in own.links
        ]
        self.dropped += own.dropped
        self.links_unfollowed |= own.links_unfollowed or bool(link.post and own.dropped["too_deep"])

    def follow_robots_sitemaps(self, response: Response) -> None:
        """Follows the sitemaps that robots.txt named when the request was made."""
        self._follow_nested(list(response.sitemaps), Role.LINK, Purpose.SITEMAP)
        if response.guess_sitemap and (usual := f"{origin_of(self._order.url)}/sitemap.xml") not in self._sent_sitemaps:
            template = self._template(Role.LINK, self._order.depth)
            self._add([usual], replace(template, purpose=Purpose.SITEMAP, nesting=1, guessed=True))

    def _leads_to_assets(self, context: ResponseContext) -> bool:
        return self._order.follows_links or (self._order.role is Role.ASSET and context.content_type == "text/css")

    def _follow_pages(self, urls: list[str], depth: int) -> None:
        inside, outside = self._split(urls, depth)
        if depth <= max_depth_of(self._order.lineage, self._scope):
            # `same_depth` leaves the priority as it is, or a list's pages would all go before its items.
            self._add(inside, replace(self._template(Role.LINK, self._order.depth + 1), depth=depth))
        elif inside:
            self.links_unfollowed |= any(map(self._may_be_new, inside))
            self.dropped["too_deep"] += len(inside)
        if self._scope.check_outlinks:
            self._add([url for url in outside if url not in self._sent], self._template(Role.OUTLINK, depth))
        elif outside:
            self.dropped["out_of_scope"] += len(outside)

    def _may_be_new(self, url: str) -> bool:
        order = self._order
        known = (order.url, order.via, order.lineage.seed, order.lineage.moved_to)
        return url not in known and self._seed_scope.why_refused(url) is None

    def _follow_sitemap(self, sitemap: Sitemap) -> None:
        """Follows the entries of a sitemap or a feed. No depth limit applies: to seed one is to ask for them."""
        pages, sitemaps, doubtful = sort_entries(sitemap, self._order.url, self._seed_scope.contains)
        inside, outside = self._split(pages, 1)
        self._add(inside, self._template(Role.LINK, 1))
        if outside:
            self.dropped["out_of_scope"] += len(outside)
        self._follow_nested(sitemaps, Role.LINK, Purpose.SITEMAP)
        nesting = self._order.nesting + 1 if self._order.nesting < MAX_NESTING else 0
        self._add(self._split(doubtful, 1)[0], replace(self._template(Role.LINK, 1), nesting=nesting))

    def _follow_nested(self, urls: list[str], role: Role, purpose: Purpose) -> None:
        order = self._order
        if order.nesting < MAX_NESTING:
            template = replace(self._template(role, order.depth), purpose=purpose, nesting=order.nesting + 1)
            sent = self._sent_sitemaps if purpose is Purpose.SITEMAP else self._sent
            self._add([url for url in urls if url not in sent], template)
        elif urls:
            self.dropped["too_deep"] += len(urls)

    def _split(self, urls: list[str], depth: int) -> tuple[list[str], list[str]]:
        """Returns the URLs inside the scope and those outside, less any already sent at this depth or a smaller one."""
        inside: list[str] = []
        outside: list[str] = []
        sent, contains = self._sent.get, self._seed_scope.contains
        for url in urls:
            if sent(url, NOT_AS_A_LINK) > depth:
                (inside if contains(url) else outside).append(url)
        return inside, outside

    def _template(self, role: Role, depth: int) -> Order:
        return self._order.child("", "", "", role, self._order.lineage.priority / (1 + depth), depth)

    def _add(self, urls: list[str], template: Order) -> None:
        """Adds the URLs that are neither denied nor traps: one message for each host, or a few if they are many."""
        by_host: defaultdict[str, list[str]] = defaultdict(list)
        for url in urls:
            if cause := self._seed_scope.why_refused(url):
                self.dropped[cause] += 1
            else:
                by_host[host_of(url)].append(url)
        for host, on_host in by_host.items():
            self.links += [Links(replace(template, host=host), chunk) for chunk in _chunks(on_host)]


def _chunks(urls: list[str]) -> Iterator[list[str]]:
    count = max(1, min(MAX_URLS_PER_MESSAGE, MAX_URL_BYTES_PER_MESSAGE // max(map(len, urls))))
    return (urls[start : start + count] for start in range(0, len(urls), count))
