"""What a request means that got no answer or a gateway error: is the page at fault, or its origin?

An origin that has served the crawl is probed with its robots.txt, as a prerequisite. While it is down, no try counts.
"""

from crawlpipe.model.outages import GATEWAY_STATUSES, Outage
from crawlpipe.model.responses import Response
from crawlpipe.model.settings import RetrySettings
from crawlpipe.model.turns import Turn

NO_ANSWER = frozenset({"timeout", "connect_error", "connection_lost", "dns_error", "no_such_host"})
PROBE_SHARE = 0.25  # The wait for the next probe is this share of the outage so far, at least `retry.backoff`,
MAX_PROBE_SECONDS = 120.0  # and at most this.
MIN_PROBE_SECONDS = 0.1


def is_miss(response: Response) -> bool:
    exchange = response.exchange
    if exchange is None or exchange.status is not None:
        return exchange is not None and exchange.status in GATEWAY_STATUSES
    return exchange.fault in NO_ANSWER or exchange.fault == "tls_error"


def outage_of(turn: Turn) -> Outage | None:
    """Returns the outage that the turn waits out. A crawl that the origin never served waits for none."""
    return turn.outage if turn.served or turn.order.shared else None


def is_free(response: Response, retry: RetrySettings) -> bool:
    """Whether a miss is the fault of the origin or the network, and so spends no attempt."""
    if response.offline:
        return True
    outage = outage_of(response.turn)
    if outage is None or not (outage.since or response.order.shared):
        return False
    return outage.seconds_at(response.at) < retry.outage


def awaits_probe(response: Response, retry: RetrySettings) -> bool:
    """Whether a miss on the last attempt may be the start of an outage. The order then ends on its next turn."""
    turn = response.turn
    return turn.served and retry.outage > 0 and turn.last_miss is None and not (turn.outage and turn.outage.since)


def probe_delay(turn: Turn, retry: RetrySettings) -> float | None:
    """Returns the seconds until the probe that the turn must wait for, or None if it need not."""
    outage = outage_of(turn)
    if outage is None or turn.generation > outage.generation or outage.seconds >= retry.outage:
        return None
    if outage.since or outage.offline:
        return retry_seconds(outage, outage.at, retry)
    is_last_attempt = turn.last_miss is not None and turn.attempts - turn.free_attempts >= retry.attempts - 1
    return 0.0 if is_last_attempt else None


def retry_seconds(outage: Outage | None, now: float, retry: RetrySettings) -> float:
    """Returns the wait after a try that was free."""
    if outage is None:
        return max(retry.backoff, MIN_PROBE_SECONDS)
    wait = min((now - outage.since if outage.since else 0.0) * PROBE_SHARE, MAX_PROBE_SECONDS)
    if not outage.offline:
        wait = min(wait, retry.outage - outage.seconds_at(now))
    return max(wait, retry.backoff, MIN_PROBE_SECONDS)
