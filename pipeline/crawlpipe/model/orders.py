"""An order: one visit to one URL for one crawl, over as many tries as it needs."""

import re
from enum import StrEnum
from hashlib import blake2b
from typing import Any

from msgspec import Struct, field

from crawlpipe.model.cookies import Cookie
from crawlpipe.model.crawls import SHARED_SUFFIX, crawl_id_of
from crawlpipe.model.posts import Post
from crawlpipe.model.rendering import Resource
from crawlpipe.model.settings import ScopeMode
from crawlpipe.model.urls import origin_of

_SITEMAP_NAME = re.compile(r"[^?]*(?:sitemap[^/?]{0,200}\.(?:txt|gz)|\.xml|\.xml\.gz)(?:\?|$)", re.IGNORECASE)


def derive_id(*parts: object) -> str:
    """Returns a hash of the parts. Ids are never random, so that a message can be applied twice."""
    return blake2b("\0".join(map(str, parts)).encode(), digest_size=12).hexdigest()


def is_named_like_sitemap(url: str) -> bool:
    return bool(_SITEMAP_NAME.match(url))


class Purpose(StrEnum):
    PAGE = "page"
    ROBOTS = "robots"
    SITEMAP = "sitemap"
    LOGIN = "login"
    RESOURCE = "resource"
    LINKS = "links"  # A finished page that is fetched again, since its links may now lead further.


class Role(StrEnum):
    """Why the order exists, and so what it may lead to. A redirect series keeps its first order's role."""

    LINK = "link"
    SEED = "seed"  # Its redirects add to the scope.
    ASSET = "asset"  # Exempt from the scope. It leads only to assets.
    OUTLINK = "outlink"  # Exempt from the scope. It leads to no link.
    PREREQUISITE = "prerequisite"  # Others wait for it, so it may wait only for robots.txt.
    ALONE = "alone"  # It leads to nothing, not even by a redirect.


class Lineage(Struct, frozen=True, omit_defaults=True):
    """What every order inherits from its seed."""

    seed: str
    seed_id: str | int | None = None
    meta: Any = None
    priority: float = 1.0
    max_depth: int | None = None
    scope: ScopeMode | None = None
    moved_to: str | None = None  # Where the seed's redirects have led. It adds to the scope.
    is_folder: bool = False  # A redirect has added a slash to the seed.


class RedirectHop(Struct, frozen=True, omit_defaults=True, gc=False):
    """A URL that redirected."""

    url: str
    status: int
    priority: float
    jar: str = ""  # A digest of the series' cookies, and of any POST's body, when it was requested.


class RobotsTarget(Struct, frozen=True, gc=False):
    """The origin whose robots.txt a redirect series is fetching. The series may end on another host."""

    host: str
    origin: str
    generation: int


class Repeat(Struct, frozen=True, omit_defaults=True, gc=False):
    """The schedule of a seed that is visited at intervals."""

    every: float
    first_id: str
    round: int = 0
    post: Post | None = None  # The seed's own, which a redirect may have dropped from the order.


class Order(Struct, frozen=True, omit_defaults=True, tag="order"):
    id: str
    crawl: str
    url: str
    host: str  # Its key in `orders`. It travels with the order, since the public suffix list can change.
    lineage: Lineage
    incarnation: int = 0
    revision: int = 0  # An agent reads `crawls` this far before it handles the order.
    purpose: Purpose = Purpose.PAGE
    role: Role = Role.LINK
    priority: float = 1.0
    depth: int = 0
    nesting: int = 0  # Sitemaps or style sheets that led to it, since those cost no depth.
    via: str | None = None
    chain: tuple[RedirectHop, ...] = ()
    cookies: tuple[Cookie, ...] = ()
    answers_seed: bool = False
    refetch: bool = False
    conditional: bool = False
    not_before: float = 0.0
    repeat: Repeat | None = None
    robots_target: RobotsTarget | None = field(default=None, name="asking")
    guessed: bool = False  # Nothing named the URL, so it is no failure if nothing is there.
    post: Post | None = None  # Without one, it is a GET.
    posted: str | None = None  # The digest of a POST that has redirected to this GET, and so may decide what it shows.
    context: Any = None  # What the processor that added the link said of it.
    login_origin: str | None = None  # The origin that it logs in to. Its URL may be on another of the host.
    resource: Resource | None = None

    @property
    def method(self) -> str:
        return "POST" if self.post else "GET"

    @property
    def request_digest(self) -> str | None:
        """With the URL, this names the request."""
        if self.resource:
            return self.resource.digest
        return self.post.digest if self.post else self.posted

    @property
    def origin(self) -> str:
        """It is empty if the URL is unusable."""
        return origin_of(self.url) if self.host else ""

    @property
    def is_seed_as_sent(self) -> bool:
        """Whether it is a seed's own order, and not a revisit that carries the seed's answer on."""
        return self.answers_seed and not self.chain

    @property
    def is_third_party(self) -> bool:
        """Whether a page on another host has asked for it. If so, it goes with no cookie or credential."""
        return self.resource is not None and self.resource.page_host != self.host

    @property
    def session_origin(self) -> str:
        return self.login_origin or origin_of(self.url)

    @property
    def fits_format_1(self) -> bool:
        """Whether a worker of format 1 would handle it rightly, and not, say, send a GET for a POST."""
        posts = self.post or self.posted or (self.repeat and self.repeat.post)
        return (
            not (posts or self.resource or "#" in self.url)
            and self.context is None
            and self.purpose is not Purpose.LOGIN
        )

    @property
    def shared(self) -> bool:
        """Whether it serves every crawl, as robots.txt does, so that no pause, cancel or forget touches it."""
        return self.robots_target is not None

    @property
    def crawl_id(self) -> str:
        return self.crawl + SHARED_SUFFIX if self.robots_target else crawl_id_of(self.crawl, self.incarnation)

    @property
    def is_page(self) -> bool:
        """Whether it is read as a page, even if only for its links."""
        return self.purpose is Purpose.PAGE or self.purpose is Purpose.LINKS

    @property
    def is_visit(self) -> bool:
        """Whether its end counts as a visit to its URL. A login's does not, nor that of an order only for links."""
        return self.purpose is not Purpose.LINKS and self.purpose is not Purpose.LOGIN

    @property
    def follows_links(self) -> bool:
        return self.role in (Role.LINK, Role.SEED)

    @property
    def expects_sitemap(self) -> bool:
        """Whether it is a sitemap, a seed that is named as one, or a sitemap's entry that may be one."""
        if self.purpose is Purpose.SITEMAP or (self.role is Role.LINK and self.nesting):
            return True
        return self.role is Role.SEED and is_named_like_sitemap(self.url)

    def revisit_id(self, target: str) -> str:
        """Returns the id of the order that its redirect to that URL makes."""
        return derive_id(self.id, "revisit", target)

    def child(self, id: str, url: str, host: str, role: Role, priority: float, depth: int) -> "Order":
        """Returns a new order that this one led to, with its crawl and lineage but no redirect state."""
        return Order(
            id,
            self.crawl,
            url,
            host,
            self.lineage,
            self.incarnation,
            self.revision,
            role=role,
            priority=priority,
            depth=depth,
            via=self.url,
        )


class Links(Struct, frozen=True, tag="links"):
    """One page's links for one host. Each becomes a copy of `template`, unless its URL is known."""

    template: Order
    urls: list[str]
