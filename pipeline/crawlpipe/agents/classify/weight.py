"""Tells an ordinary response from one that would hold up the event loop, or take much memory."""

from typing import NamedTuple

from crawlpipe.agents.classify.main_text import wants_text
from crawlpipe.agents.classify.on_response import may_be_listing
from crawlpipe.parsing.body.charsets import is_text
from crawlpipe.parsing.body.content_encoding import BadEncoding, decode_body
from crawlpipe.parsing.body.size_limits import body_limit
from crawlpipe.parsing.body.wanted_types import wanted_media_type
from crawlpipe.parsing.sitemaps.parser import is_sitemap_larger_than
from crawlpipe.parsing.text.extract import kind_of
from crawlpipe.processors.contexts import ResponseContext

MAX_LIGHT_BYTES = 512 * 1024  # The worst markup takes about a microsecond for each byte.
SLOW_SECONDS = 0.15  # Of CPU. A host whose page took this long on the event loop
MAX_LIGHT_BYTES_OF_SLOW_HOST = 32 * 1024  # has a lower limit from then on.
MAX_SLOW_HOSTS = 1000


class Weight(NamedTuple):
    size: int  # Of the decompressed body, or the most that it can be.
    heavy: bool = False  # It is to be parsed in a child process.


class Scale:
    """Weighs responses by their size, and by how slow their hosts' earlier ones were."""

    def __init__(self) -> None:
        self._slow_hosts: dict[str, None] = {}

    def weigh(self, context: ResponseContext) -> Weight:
        slow = context.order.host in self._slow_hosts
        try:
            return _weigh(context, MAX_LIGHT_BYTES_OF_SLOW_HOST if slow else MAX_LIGHT_BYTES)
        except Exception:  # Parsing meets the same error, and there it fails this order alone.
            return _unknown(context)

    def note(self, host: str, seconds: float) -> None:
        """Notes how long a response that seemed light took to parse."""
        if seconds > SLOW_SECONDS:
            self._slow_hosts[host] = None
            if len(self._slow_hosts) > MAX_SLOW_HOSTS:
                del self._slow_hosts[next(iter(self._slow_hosts))]


def _weigh(context: ResponseContext, max_light: int) -> Weight:
    """Decompresses at most `max_light` bytes. If that is the whole body, it is left in the context."""
    exchange = context.exchange
    if exchange.fault:
        return Weight(len(context.body))
    try:
        context.decompressed = _decompress(context, max_light)
    except BadEncoding:
        return Weight(len(context.body))
    if context.decompressed is None:
        return _unknown(context)
    body = context.decompressed[0]
    if may_be_listing(context) and is_sitemap_larger_than(max_light, body, context.order.expects_sitemap):
        return _unknown(context)
    if wants_text(context) and kind_of(_media_type(context, body), body):
        return Weight(len(body), heavy=True)
    return Weight(len(body), len(body) > max_light and is_text(_media_type(context, body)))


def _media_type(context: ResponseContext, body: bytes) -> str | None:
    return wanted_media_type(context.exchange.values("content-type"), body, context.settings.fetch.types)[0]


def _unknown(context: ResponseContext) -> Weight:
    return Weight(max(len(context.body), context.settings.fetch.max_bytes), heavy=True)


def _decompress(context: ResponseContext, most: int) -> tuple[bytes, bool] | None:
    exchange, limit = context.exchange, body_limit(context.order, context.settings)
    codings = context.codings
    if not codings or limit <= most:
        return decode_body(context.body, codings, limit, exchange.truncated)
    if len(context.body) > most:
        return None
    body, cut = decode_body(context.body, codings, most, exchange.truncated)
    return None if cut else (body, False)
