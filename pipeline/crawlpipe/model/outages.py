"""An origin that has served a crawl, and has then stopped answering or answers only with gateway errors."""

from msgspec import Struct, field

GATEWAY_STATUSES = frozenset({502, 503, 504, *range(520, 530)})
# Enough for the longest wait for a probe, and its timeout. More between two tries does not count as time that the
# origin was down: the crawl may have been stopped.
MAX_COUNTED_GAP_SECONDS = 180.0


class Miss(Struct, frozen=True, omit_defaults=True, gc=False):
    """A request that got no answer, or a gateway error. The frontier stores it, but never looks inside."""

    reason: str
    status: int | None = None
    detail: str | None = None


class Outage(Struct, omit_defaults=True):
    """An origin's misses in a row. Any page that it serves ends them. robots.txt does not: a gateway may serve that."""

    at: float  # Of the latest miss.
    since: float = 0.0  # When it became clear that the origin is at fault, and not a page. Until then, zero.
    seconds: float = 0.0  # How long it has been seen to last,
    page_seconds: float = 0.0  # and how long it had lasted at the latest miss of a page.
    generation: int = 0  # A later robots.txt than this one has probed the origin.
    offline: bool = False  # The latest miss was the fault of the worker's network, whose time does not count.
    arrivals: int = 0  # The orders that its partition had admitted at the latest miss.
    first_tries: int = 0  # Misses of pages that had not been tried before.
    spent: dict[str, int] = field(default_factory=dict)  # By key: attempts to give back, once `since` is set.

    def seconds_at(self, now: float) -> float:
        """Returns how long it has lasted, if a request that ends now is a miss too."""
        gap = min(max(0.0, now - self.at), MAX_COUNTED_GAP_SECONDS)
        return self.seconds + (gap if self.since and not self.offline else 0.0)
