"""What the built-in processors read and write at each of the three points. None of it is public API."""

from functools import cached_property
from typing import Any, ClassVar, Literal, Self

from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.frontier_messages import RobotsResult
from crawlpipe.model.orders import Order
from crawlpipe.model.posts import Post
from crawlpipe.model.responses import Response
from crawlpipe.model.result_fields import MetadataFields
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.turns import Turn
from crawlpipe.model.urls import hostname_of, normalize
from crawlpipe.parsing.body.charsets import decode_text, is_text
from crawlpipe.parsing.html.tree import xhtml_as_html
from crawlpipe.parsing.link_resolver import Link
from crawlpipe.parsing.sitemaps.parser import Sitemap
from crawlpipe.processors.added_links import AddedLink
from crawlpipe.processors.field_types import plain_json


class Context:
    """The state of a chain. It can be pickled, and so be worked on in another process."""

    OUTPUT: ClassVar[str]  # What takes the blame when `seal` fails, since any processor may be the cause.
    order: Order
    settings: CrawlSettings
    seconds_spent = 0.0  # Of `classify.timeout`.

    def copy(self) -> Self:
        """Returns a copy that a processor can change, even after its time is up, with no effect on this one."""
        other = object.__new__(type(self))
        for name, each in vars(self).items():
            vars(other)[name] = each.copy() if type(each) in (dict, list, set) else each
        return other

    def seal(self) -> None:
        """Replaces what processors wrote, and may share between pages, by plain copies. Raises if it is unusable."""
        raise NotImplementedError


class RequestContext(Context):
    """The state of a `before_fetch` chain."""

    OUTPUT = "before_fetch"

    def __init__(self, turn: Turn, settings: CrawlSettings, robots: RobotsResult | None, now: float) -> None:
        self.turn, self.order, self.settings, self.robots, self.now = turn, turn.order, settings, robots, now
        self.headers: dict[str, str] = {}
        self.asked_delay: float | None = None  # A Crawl-delay that the frontier does not know yet.
        self.sitemaps: tuple[str, ...] = ()  # Those that robots.txt names.
        self.guess_sitemap = False  # It names none, so the usual place is tried.

    def seal(self) -> None:
        headers, self.headers = self.headers, {}
        try:
            self.headers = {name.encode().decode(): value.encode().decode() for name, value in headers.items()}
        except (AttributeError, UnicodeError):
            raise TypeError("the names and values of headers are strings") from None


class ExchangeContext(Context):
    """What the two chains that run after a request have in common."""

    OUTPUT = "result"

    def __init__(self, response: Response, exchange: Exchange, settings: CrawlSettings, data: dict[str, Any]) -> None:
        self.order, self.attempt, self.exchange, self.settings = response.order, response.attempt, exchange, settings
        self.url, self.status, self.data = self.order.url, exchange.status or 0, data
        self.keeps_routes = settings.render.enabled and self.order.is_page

    def seal(self) -> None:
        data, self.data = self.data, {}
        if data:
            self.data = plain_json("data", data)


class ResponseContext(ExchangeContext):
    """The state of an `on_response` chain."""

    def __init__(self, response: Response, exchange: Exchange, settings: CrawlSettings, body: bytes) -> None:
        super().__init__(response, exchange, settings, {})
        self.body, self.login, self.rendered = body, response.turn.login, response.rendered
        self.truncated = exchange.truncated or (self.rendered is not None and self.rendered.truncated)
        self.codings = [] if self.rendered else exchange.values("content-encoding")  # Those that `body` is in.
        self.decompressed: tuple[bytes, bool] | None = None  # What `decode_body` gives, if that is known already.
        self.undecodable = False  # The body is not what its Content-Encoding says.
        self.content_type: str | None = None
        self.declared_charset: str | None = None
        self.title: str | None = None
        self.canonical: str | None = None
        self.noindex = self.nofollow = False
        self.main_text: str | None = None  # Empty if it is known to have none, and None if it was not read.
        self.text_detail: str | None = None  # Why it has none, or why it was not read.
        self.metadata: MetadataFields | None = None
        self.links: list[Link] = []
        self.added_links: dict[tuple[str, Post | None], AddedLink] = {}  # A POST is only here, and a GET in both.
        self.added_bytes = 0
        self.records: list[dict[str, Any]] = []
        self.excess_links = 0  # Those over the limit for one page.
        self.sitemap: Sitemap | None = None  # Set if the body is a sitemap or a feed.
        self.robots_rules = ""  # Set if the body is a robots.txt.
        self.refresh_url: str | None = None  # Where an immediate refresh leads.
        self.is_redirect = False  # The redirect agent is to finish this turn.
        self.is_shell = False  # It looks empty without its scripts, which are not run.

    def __getstate__(self) -> dict[str, Any]:
        """Pickles links as plain tuples, in less than half the time."""
        return vars(self) | {"links": [link[:] if type(link) is Link else link for link in self.links]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.links = [tuple.__new__(Link, link) if type(link) is tuple else link for link in state["links"]]

    def drop_body(self) -> None:
        self.body = b""
        vars(self).pop("_decoded", None)

    @cached_property
    def _decoded(self) -> tuple[str, str | None]:
        if not is_text(self.content_type):
            return "", None
        return decode_text(self.body, self.content_type, self.declared_charset, hostname_of(self.url))

    @property
    def text(self) -> str:
        return self._decoded[0]

    @property
    def markup(self) -> str:
        """The text, as an HTML parser must be given it."""
        return xhtml_as_html(self.text) if self.content_type == "application/xhtml+xml" else self.text

    @property
    def charset(self) -> str | None:
        return self._decoded[1]

    @cached_property
    def link_urls(self) -> set[str]:
        return {link.url for link in self.links}

    def add_link(self, url: str, kind: Literal["page", "asset"]) -> None:
        if (resolved := normalize(url, self.url, routes=self.keeps_routes)) and resolved not in self.link_urls:
            self.link_urls.add(resolved)
            self.links.append(Link(resolved, kind))

    def add_with_options(self, link: AddedLink) -> None:
        """Adds a link, or gives its options to the one that the page already has."""
        if not (url := normalize(link.url, self.url, routes=self.keeps_routes)):
            return
        link, first = link._replace(url=url), self.added_links.get((url, link.post))
        self.added_links[url, link.post] = link.after(first) if first else link
        if link.post is None:
            self.add_link(url, link.kind)


class RedirectContext(ExchangeContext):
    """The state of an `on_redirect` chain."""

    def __init__(self, response: Response, exchange: Exchange, settings: CrawlSettings, data: dict[str, Any]) -> None:
        super().__init__(response, exchange, settings, data)
        self.location = ""
        self.priority = self.order.priority + settings.redirect.boost
        self.chain = tuple(hop.url for hop in self.order.chain)
        self.candidate: Order | None = None  # The revisit order, while it is being checked,
        self.revisit: Order | None = None  # and once it may be queued.
