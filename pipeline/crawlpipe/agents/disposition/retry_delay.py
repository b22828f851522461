"""How long an order waits for its retry, and how long its host is held, as after a 429 or a Retry-After header."""

from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.host_backlog import HoldCause
from crawlpipe.model.orders import derive_id
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.responses import Response
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.parsing.headers.retry_after import parse_retry_after

MAX_BACKOFF = 86_400.0
MAX_JITTER = 0.25
# These speak of the server. On any other status, a Retry-After of over an hour is taken to speak of the one URL.
BUSY_STATUSES = frozenset({403, 429, 503})
MAX_CASUAL_HOLD_SECONDS = 3600.0


def host_hold_seconds(response: Response, outcome: Outcome, settings: CrawlSettings) -> float:
    """Returns how long the whole host gets no request. No processor can waive a server's Retry-After."""
    exchange, asked = response.exchange, None
    if exchange:
        asked = retry_after_of(exchange)
        if asked is None and exchange.status == 429:
            asked = min(backoff_seconds(response, settings), settings.politeness.max_hold)
    return max(asked or 0.0, outcome.hold_host or 0.0)


def hold_cause(response: Response, until: float) -> HoldCause:
    """Returns what has led to a hold that ends then."""
    exchange = response.exchange
    if exchange and (asked := retry_after_of(exchange)) is not None:
        return "retry_after" if response.at + asked >= until else "processor"
    return "http_429" if exchange and exchange.status == 429 else "processor"


def retry_after_of(exchange: Exchange) -> float | None:
    """Returns the seconds for which a response asks to leave its host alone."""
    if not exchange.status or exchange.status < 300:
        return None
    asked = parse_retry_after(exchange.values("retry-after"), exchange.values("date"), exchange.ended)
    return None if asked and asked > MAX_CASUAL_HOLD_SECONDS and exchange.status not in BUSY_STATUSES else asked


def backoff_seconds(response: Response, settings: CrawlSettings) -> float:
    """Returns the exponential back-off. Its jitter is derived, so a response classified twice gets the same wait."""
    tries = response.spent_attempts if response.requested else response.turn.deferrals + 1
    jitter = int(derive_id(response.order.id, response.turn.number)[:4], 16) / 0xFFFF * MAX_JITTER
    return min(settings.retry.backoff * 2.0 ** (tries - 1), max(MAX_BACKOFF, settings.retry.backoff)) * (1 + jitter)
