"""A turn: one dispatch of an order by the frontier."""

from enum import StrEnum

from msgspec import Struct, field

from crawlpipe.model.frontier_messages import LastVisit
from crawlpipe.model.orders import Order
from crawlpipe.model.outages import Miss, Outage
from crawlpipe.model.sessions import Login, Session


class SkipCause(StrEnum):
    """Why a turn may make no request. Such a turn waits for no delay or hold."""

    NO_HOST = "no_host"
    CANCELLED = "cancelled"
    BLOCKED = "blocked"
    BUDGET = "budget"
    HOST_BUDGET = "host_budget"
    SILENT = "silent"
    HELD_TOO_LONG = "held_too_long"


class Turn(Struct, frozen=True, omit_defaults=True):
    order: Order
    key: str
    dispatch_id: str = field(name="ticket")
    number: int = 0
    attempts: int = 0  # Requests made in earlier turns.
    generation: int = 0  # Of the robots.txt that is known for its origin.
    earlier: LastVisit | None = None
    skip_cause: SkipCause | None = field(default=None, name="bar")
    delay: float = 0.0  # The politeness in force.
    connections: int = 1
    served: bool = False  # Its origin has served this crawl a page.
    outage: Outage | None = None  # Its origin's.
    last_miss: Miss | None = None  # If its last request was one, and spent an attempt.
    free_attempts: int = 0  # Of `attempts`, those that count against no limit, as in an outage.
    free_deferrals: int = 0  # Likewise, of the turns that made no request.
    session: Session | None = None  # In a response, it has no cookies.
    pass_number: int = 0
    pass_began: float = 0.0
    pass_turn: int = 0  # Earlier turns were an earlier pass's.
    refreshes: bool = False  # It is a pass's visit to a known URL, and `earlier` is the one before.

    @property
    def login(self) -> Login | None:
        return self.session.login if self.session else None

    @property
    def deferrals(self) -> int:
        """Earlier turns that made no request, and count."""
        return self.number - self.pass_turn - self.attempts - self.free_deferrals
