"""What a user's processor is given at each of the three points: a public view of the chain's context."""

import json
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, cast

from crawlpipe.model.orders import Order
from crawlpipe.model.posts import post_of
from crawlpipe.model.reasons import default_group
from crawlpipe.model.user_json import encode_within_limits
from crawlpipe.parsing.body.charsets import is_html
from crawlpipe.parsing.html.css_tree import build_css_tree
from crawlpipe.parsing.html.xpath_tree import build_xpath
from crawlpipe.parsing.link_resolver import Link
from crawlpipe.processors.added_links import MAX_ADDED_BYTES, AddedLink
from crawlpipe.processors.contexts import ExchangeContext, RequestContext, ResponseContext
from crawlpipe.processors.field_types import checked, plain_json

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode


def _context_field(name: str) -> property:
    """Returns a property that reads and writes the context's field of this name. A wrong type raises at once."""
    return property(
        lambda self: getattr(self._context, name),
        lambda self, value: setattr(self._context, name, checked(name, value)),
    )


class _OrderView:
    def __init__(self, order: Order, attempt: int) -> None:
        self._order = order
        self.url: str = order.url
        self.method: str = order.method
        self.crawl: str = order.crawl
        self.depth: int = order.depth
        self.via: str | None = order.via
        self.seed: str = order.lineage.seed
        self.attempt: int = attempt

    @cached_property
    def meta(self) -> Any:
        """A copy of the seed's `meta`."""
        return deepcopy(self._order.lineage.meta)

    @cached_property
    def context(self) -> Any:
        """A copy of the `context` that the link was added with."""
        return deepcopy(self._order.context)


class Visit(_OrderView):
    """A request that is about to be made. A processor may change its `headers`."""

    headers = cast(dict[str, str], _context_field("headers"))

    def __init__(self, context: RequestContext) -> None:
        self._context = context
        super().__init__(context.order, context.turn.attempts + 1)


class _ExchangeView(_OrderView):
    url = cast(str, _context_field("url"))
    status = cast(int, _context_field("status"))
    data = cast(dict[str, Any], _context_field("data"))

    def __init__(self, context: ExchangeContext) -> None:
        self._context = context
        super().__init__(context.order, context.attempt)

    @property
    def headers(self) -> list[tuple[str, str]]:
        """The response's headers, as sent."""
        return list(self._context.exchange.headers)

    def header(self, name: str) -> str | None:
        """Returns the first response header of this name, in any letter case."""
        return next(iter(self._context.exchange.values(name.lower())), None)


class Page(_ExchangeView):
    """A response. What a processor puts in `data` comes out in the result."""

    _context: ResponseContext
    body = cast(bytes, _context_field("body"))
    truncated = cast(bool, _context_field("truncated"))
    content_type = cast(str | None, _context_field("content_type"))
    title = cast(str | None, _context_field("title"))
    canonical = cast(str | None, _context_field("canonical"))
    noindex = cast(bool, _context_field("noindex"))
    nofollow = cast(bool, _context_field("nofollow"))

    @property
    def text(self) -> str:
        """The body as text, markup included. Empty if the body is not text."""
        return self._context.text

    @property
    def main_text(self) -> str | None:
        """The main content, if `output.main_text` asks for it. Empty if there is none, and None if it was not read."""
        return self._context.main_text

    @property
    def charset(self) -> str | None:
        return self._context.charset

    @cached_property
    def context(self) -> Any:
        """A copy of the link's `context`. None on an answer that is not the page itself: a redirect, a 304, a 503."""
        status = self._context.exchange.status or 0
        is_refresh = self._context.refresh_url and status < 300
        is_interim = is_refresh or 300 <= status < 400 or not default_group(f"http_{status}").final
        return None if is_interim else deepcopy(self._order.context)

    def json(self) -> Any:
        """Returns the body as JSON, whatever its media type. Raises ValueError if it is none."""
        try:
            return json.loads((self._context.declared_charset and self.text) or self.body)
        except (ValueError, RecursionError) as error:
            cut = ", since it was cut at fetch.max_bytes" if self.truncated else ""
            raise ValueError(f"the body ({self.status}, {self.content_type}) is no JSON{cut}: {error}") from None

    @cached_property
    def _xpath(self) -> Callable[[str], Any]:
        is_xml = (self.content_type or "").endswith("xml") and not is_html(self.content_type)
        return build_xpath(self._context.markup, is_xml)

    def xpath(self, expression: str) -> Any:
        """Evaluates XPath 1.0. Returns a list of strings or lxml elements, or else a string, a number or a bool."""
        return self._xpath(expression)

    def emit(self, record: Mapping[str, Any]) -> None:
        """Adds a copy of the JSON object to the result's `records`."""
        copied = plain_json("the record", dict(record) if isinstance(record, Mapping) else record)
        if not isinstance(copied, dict):
            raise TypeError(f"a record is a dict, not {type(record).__name__}")
        self._context.records.append(copied)

    @cached_property
    def _tree(self) -> "LexborHTMLParser":
        return build_css_tree(self._context.markup)

    def css(self, selector: str) -> "list[LexborNode]":
        """Returns the elements that match, as selectolax nodes. The tree is built on the first call."""
        return self._tree.css(selector)

    @property
    def links(self) -> tuple[Link, ...]:
        return tuple(self._context.links)

    def add_link(
        self,
        url: str,
        kind: Literal["page", "asset"] = "page",
        *,
        context: Any = None,
        same_depth: bool = False,
        form: Mapping[str, Any] | None = None,
        json: Any = None,
    ) -> None:
        """Adds a link, which may be relative. The scope still applies. What is no http(s) URL is skipped.

        `context` is JSON that its page gets. With `same_depth` it costs no depth. `form` or `json` makes it a POST.
        """
        if kind not in ("page", "asset"):
            raise ValueError(f"a link's kind is page or asset, not {kind!r}")
        kind = "page" if kind == "page" else "asset"
        if context is None and form is None and json is None and not same_depth:
            self._context.add_link(url, kind)
            return
        context = plain_json("context", context)
        post = post_of(plain_json("form", dict(form) if isinstance(form, Mapping) else form), plain_json("json", json))
        self._context.added_bytes += len(encode_within_limits("context", context)) + (len(post.body) if post else 0)
        if self._context.added_bytes > MAX_ADDED_BYTES:
            raise ValueError(f"the contexts and POST bodies of one page are at most {MAX_ADDED_BYTES} bytes")
        self._context.add_with_options(AddedLink(url, kind, post, context, bool(same_depth)))

    def drop_links(self, unwanted: Callable[[Link], object]) -> None:
        """Removes each link for which the function is true."""
        context = self._context
        context.links = [link for link in context.links if not unwanted(link)]
        context.link_urls = {link.url for link in context.links}
        context.added_links = {
            key: link
            for key, link in context.added_links.items()
            if (not unwanted(Link(link.url, link.kind)) if link.post else link.url in context.link_urls)
        }


class Redirect(_ExchangeView):
    """A redirect. A processor may change the revisit order's `location` and `priority`."""

    location = cast(str, _context_field("location"))
    priority = cast(float, _context_field("priority"))
    chain = cast(tuple[str, ...], _context_field("chain"))
