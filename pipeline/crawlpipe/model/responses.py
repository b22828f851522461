"""The `fetched` and `redirects` formats.

A `fetched` value is one line of JSON, a line feed, and then the body as received.
"""

from typing import Any

import msgspec
import zstandard
from msgspec import Struct, field
from msgspec.structs import replace

from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.messages import PartitionOffset
from crawlpipe.model.orders import Order
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.rendering import RENDER, RENDER_NEEDED, Rendering
from crawlpipe.model.sessions import SessionChange
from crawlpipe.model.turns import Turn

MAX_DECOMPRESSED_BYTES = 2**30


class ChainOutcome(Struct, frozen=True):
    """An outcome, and the processor that chose it."""

    outcome: Outcome
    processor: str

    @property
    def asks_for_render(self) -> bool:
        return (self.processor, self.outcome.reason) == (RENDER, RENDER_NEEDED)


class Response(Struct, frozen=True, omit_defaults=True):
    """The result of a turn: an exchange, or a processor's refusal to make one. A login's may have both."""

    turn: Turn
    at: float
    exchange: Exchange | None = None
    stop: ChainOutcome | None = None
    hops: tuple[Exchange, ...] = ()  # Redirects that were followed within the turn,
    revisit: Order | None = None  # and the order as they left it.
    asked_delay: float | None = None
    sitemaps: tuple[str, ...] = ()  # Those that robots.txt names, if the crawl wants them.
    ignores_robots: bool = False  # `politeness.robots` was off. Settings change, and an audit must know.
    packed: bool = False  # The body was too large for a message, and is compressed with zstd.
    cut_at: int = 0  # The `fetch.max_bytes` of its request, if the body was cut. The setting may have changed since.
    offline: bool = False  # No answer came because the worker's own network is down.
    clock_offset: float = 0.0  # How far the partition's time, as in `at`, is ahead of the exchange's time of day.
    guess_sitemap: bool = False  # The crawl wants sitemaps, and robots.txt names none.
    session: SessionChange | None = None
    rendered: Rendering | None = None

    @property
    def fits_format_1(self) -> bool:
        return self.turn.order.fits_format_1 and self.turn.session is None and self.rendered is None

    @property
    def order(self) -> Order:
        return self.revisit or self.turn.order

    @property
    def requested(self) -> bool:
        return self.exchange is not None or bool(self.hops)

    @property
    def attempt(self) -> int:
        return self.turn.attempts + self.requested

    @property
    def spent_attempts(self) -> int:
        """The requests so far that count against `retry.attempts`."""
        return self.attempt - self.turn.free_attempts


class PendingRedirect(Struct, frozen=True, omit_defaults=True):
    """A response that awaits the redirect agent."""

    response: Response
    source: PartitionOffset
    refresh: str | None = None  # The target, if it came from a refresh and not from `Location`.
    data: dict[str, Any] = field(default_factory=dict)
    records: list[dict[str, Any]] = field(default_factory=list)


_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Response).decode


def encode_response(response: Response, body: bytes, limit: int) -> bytes:
    """Returns a value of at most `limit` bytes. A body that does not fit is compressed, or else cut and marked."""
    if response.packed:  # It was decoded from a compressed value, and its body was decompressed then.
        response = replace(response, packed=False)
    head = _encode(response)
    while len(head) > limit * 0.6 and (smaller := _without_longest_header(response)):
        response, head = smaller, _encode(smaller)
    room = max(limit - len(head) - 64, 0)
    if len(body) > room and response.exchange:
        packed = zstandard.compress(body, 1)
        if len(packed) <= room:
            head, body = _encode(replace(response, packed=True)), packed
        else:
            head, body = _encode(replace(response, exchange=replace(response.exchange, truncated=True))), body[:room]
    return b"\n".join((head, body))


def decode_response(value: bytes) -> tuple[Response, bytes]:
    """Returns the response and its body. Raises ValueError if the value is not in this format."""
    head, _, body = value.partition(b"\n")
    try:
        response = _decode(head)
        if response.packed and not 0 <= zstandard.frame_content_size(body) <= MAX_DECOMPRESSED_BYTES:
            raise ValueError("the packed body has no usable size")
        return response, zstandard.decompress(body) if response.packed else body
    except (zstandard.ZstdError, RecursionError) as error:
        raise ValueError(str(error)) from None


def _without_longest_header(response: Response) -> Response | None:
    exchanges = [*response.hops, *([response.exchange] if response.exchange else [])]
    longest = max((len(name) + len(value) for each in exchanges for name, value in each.headers), default=0)
    if not longest:
        return None
    smaller = [replace(each, headers=[h for h in each.headers if sum(map(len, h)) < longest]) for each in exchanges]
    last = smaller.pop() if response.exchange else None
    return replace(response, hops=tuple(smaller), exchange=last)
