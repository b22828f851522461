"""What a checkpoint stores on the compacted topics: `frontier`, `hosts` and `progress`."""

from enum import StrEnum

from msgspec import Struct, field

from crawlpipe.model.frontier_messages import Note, Robots
from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Order
from crawlpipe.model.traps import seen_key


class State(StrEnum):
    QUEUED = "queued"
    PARKED = "parked"
    LATER = "later"
    DONE = "done"


class Ending(Struct, frozen=True, gc=False):
    """The verdict that won an order's last turn. It names the one result that counts."""

    group: Group
    label: str | None
    result: tuple[int, int]


class Entry(Struct, frozen=True, omit_defaults=True):
    """One order's state. A dispatch is not stored: an order is queued until a verdict says otherwise."""

    order: Order
    state: State
    arrival: int
    rank: float = 0.0  # Lower goes first. For an order that is put aside, the time at which it returns.
    awaits: str | None = None  # Another entry's key, or an origin.
    turn: int = 0
    attempts: int = 0
    ending: Ending | None = None
    note: Note | None = None  # Only under a URL's key: how its latest visit ended.


def url_key(lane: str, url: str) -> str:
    """The first order for a URL is stored under this key, so these keys are the seen-set."""
    return f"{lane} url {seen_key(url)}"


def own_key(order: Order) -> str:
    """Where any other order is stored."""
    return f"* robots {order.id}" if order.asking else f"{order.lane} id {order.id}"


class Lane(Struct, omit_defaults=True, gc=False):
    """One crawl's orders on one host."""

    open: int = 0
    queued: int = 0
    spent: int = 0  # Pages charged to the budget.
    retry_at: float = 0.0  # When the last order that was put aside returns.


class Host(Struct, omit_defaults=True, tag="politeness"):
    """One host's politeness. It outlives the host's queues."""

    lanes: dict[str, Lane] = field(default_factory=dict)  # In the order of their turns.
    last_ended: float = 0.0
    last_lane: str = ""
    last_delay: float = 0.0  # What `last_lane` asked for then.
    next_allowed: float = 0.0  # For readers of the topic. The frontier works it out afresh.
    held_until: float = 0.0  # At the server's or a processor's wish.
    asked_delay: float = 0.0
    asked_by: str = ""  # The origin whose robots.txt asked.
    setbacks: int = 0  # Verdicts of retry later, in a row.
    silences: dict[str, tuple[int, float]] = field(default_factory=dict)  # By origin: how many in a row, and when.
    operator_delay: float = 0.0
    operator_hold: float = 0.0
    blocked: bool = False


HostRecord = Host | Robots
