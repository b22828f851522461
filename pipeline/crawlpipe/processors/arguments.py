"""What a processor is given at each of the three points.

Names that start with an underscore are for the built-in processors, and may change in any release.
"""

from collections.abc import Callable
from copy import deepcopy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.frontier_messages import RobotsResult
from crawlpipe.model.orders import Order
from crawlpipe.model.responses import Response
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.turns import Turn
from crawlpipe.model.urls import normalize
from crawlpipe.parsing.body.charsets import decode_text, is_text
from crawlpipe.parsing.html.tree import parse_tree
from crawlpipe.parsing.links import Link
from crawlpipe.parsing.sitemaps.listing import Listing

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode


class _Subject:
    def __init__(self, order: Order, settings: CrawlSettings, attempt: int) -> None:
        self._order, self._settings = order, settings
        self.url: str = order.url
        self.crawl: str = order.crawl
        self.depth: int = order.depth
        self.via: str | None = order.via
        self.seed: str = order.lineage.seed
        self.attempt: int = attempt

    @cached_property
    def meta(self) -> Any:
        """A copy of the seed's `meta`."""
        return deepcopy(self._order.lineage.meta)


class Visit(_Subject):
    """A request that is about to be made. A processor may change its `headers`."""

    def __init__(self, turn: Turn, settings: CrawlSettings, robots: RobotsResult | None, now: float) -> None:
        super().__init__(turn.order, settings, turn.attempts + 1)
        self._turn, self._robots, self._now = turn, robots, now
        self._asked_delay: float | None = None
        self._sitemaps: tuple[str, ...] = ()
        self.headers: dict[str, str] = {}


class _Answer(_Subject):
    def __init__(self, response: Response, exchange: Exchange, settings: CrawlSettings, data: dict[str, Any]) -> None:
        super().__init__(response.order, settings, response.attempt)
        self._exchange = exchange
        self.status: int = exchange.status or 0
        self._data = data

    @property
    def data(self) -> dict[str, Any]:
        return self._data

    @data.setter
    def data(self, data: dict[str, Any]) -> None:
        if not isinstance(data, dict):
            raise TypeError(f"data is a dict, not {type(data).__name__}")
        self._data = data

    @property
    def headers(self) -> list[tuple[str, str]]:
        """The response's headers, as sent."""
        return list(self._exchange.headers)

    def header(self, name: str) -> str | None:
        """The first response header of this name, in any letter case."""
        return next(iter(self._exchange.values(name.lower())), None)


class Page(_Answer):
    """A response. What a processor puts in `data` comes out in the result."""

    def __init__(self, response: Response, exchange: Exchange, body: bytes, settings: CrawlSettings) -> None:
        super().__init__(response, exchange, settings, {})
        self.body: bytes = body
        self.truncated: bool = exchange.truncated
        self.content_type: str | None = None
        self.title: str | None = None
        self.canonical: str | None = None
        self.noindex = self.nofollow = False
        self._links: list[Link] = []
        self._declared_charset: str | None = None
        self._listing: Listing | None = None
        self._refresh: str | None = None  # Where an immediate refresh leads.
        self._excess = 0  # Links over the limit for one page.

    @cached_property
    def _decoded(self) -> tuple[str, str | None]:
        textual = is_text(self.content_type)
        return decode_text(self.body, self.content_type, self._declared_charset) if textual else ("", None)

    @property
    def text(self) -> str:
        """The body as text, markup included. Empty if the body is not text."""
        return self._decoded[0]

    @property
    def charset(self) -> str | None:
        return self._decoded[1]

    @cached_property
    def _tree(self) -> "LexborHTMLParser":
        return parse_tree(self.text)

    def css(self, selector: str) -> "list[LexborNode]":
        """The elements that match, as selectolax nodes. The tree is built on the first call."""
        return self._tree.css(selector)

    @property
    def links(self) -> tuple[Link, ...]:
        return tuple(self._links)

    def add_link(self, url: str, kind: Literal["page", "asset"] = "page") -> None:
        """Adds a link, which may be relative. The scope still applies. What is no http(s) URL is passed over."""
        if kind not in ("page", "asset"):
            raise ValueError(f"a link's kind is page or asset, not {kind!r}")
        if (resolved := normalize(url, self.url)) and resolved not in self._linked:
            self._linked.add(resolved)
            self._links.append(Link(resolved, kind))

    def drop_links(self, unwanted: Callable[[Link], object]) -> None:
        """Removes each link for which the function is true."""
        self._links = [link for link in self._links if not unwanted(link)]
        self._linked = {link.url for link in self._links}

    @cached_property
    def _linked(self) -> set[str]:
        return {link.url for link in self._links}


class Redirect(_Answer):
    """A redirect. A processor may change the revisit order's `location` and `priority`."""

    def __init__(self, response: Response, exchange: Exchange, settings: CrawlSettings, data: dict[str, Any]) -> None:
        super().__init__(response, exchange, settings, data)
        self.location: str = ""
        self.priority: float = self._order.priority + settings.redirect.boost
        self.chain: tuple[str, ...] = tuple(hop.url for hop in self._order.chain)
        self._revisit: Order | None = None
