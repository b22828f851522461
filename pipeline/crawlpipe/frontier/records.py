"""The formats of the compacted topics `frontier` and `hosts`."""

from enum import StrEnum
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from crawlpipe.model.frontier_messages import LastVisit, PrerequisiteResult
from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Order
from crawlpipe.model.traps import seen_key


class OrderState(StrEnum):
    QUEUED = "queued"
    PARKED = "parked"  # It waits for another order.
    LATER = "later"  # It waits for a time.
    DONE = "done"


class FinalVerdict(Struct, frozen=True, gc=False):
    """The verdict that won an order's last turn. It names the one result that counts."""

    group: Group
    label: str | None
    result: tuple[int, int]


class Entry(Struct, frozen=True, omit_defaults=True):
    """One order's state. A dispatch is not stored: an order is queued until a verdict says otherwise."""

    order: Order
    state: OrderState
    arrival: int
    rank: float = 0.0  # Lower goes first. In the state `later`, the time at which it is queued again.
    awaits: str | None = None  # What it is parked on: see `Prerequisites.awaited`.
    turn: int = 0
    attempts: int = 0
    final_verdict: FinalVerdict | None = field(default=None, name="ending")
    last_visit: LastVisit | None = field(default=None, name="note")  # Only under a `url_key`.


class KeyedEntry(NamedTuple):
    key: str
    entry: Entry


def url_key(crawl_id: str, url: str) -> str:
    """Returns the key of the first order for a URL. These keys are the seen-set."""
    return f"{crawl_id} url {seen_key(url)}"


def order_key(order: Order) -> str:
    """Returns the key of an order that is shared, or is not the first for its URL."""
    return f"* {order.purpose} {order.id}" if order.shared else f"{order.crawl_id} id {order.id}"


class HostQueue(Struct, omit_defaults=True, gc=False):
    """The counts of one crawl's orders on one host."""

    open: int = 0
    queued: int = 0
    spent: int = 0  # Pages charged to the budget.
    retry_at: float = 0.0  # When the last of its `later` orders is due.


class HostState(Struct, omit_defaults=True, tag="politeness"):
    """One host's politeness. It outlives the host's queues."""

    queues: dict[str, HostQueue] = field(default_factory=dict, name="lanes")  # By crawl id, in round-robin order.
    last_ended: float = 0.0
    last_crawl_id: str = field(default="", name="last_lane")
    last_delay: float = 0.0  # That crawl's delay at the time.
    next_allowed: float = 0.0  # For readers of the topic. The frontier computes it anew.
    held_until: float = 0.0  # At the request of the server or of a processor.
    asked_delay: float = 0.0
    asked_by: str = ""  # The origin that asked for that delay.
    retry_streak: int = field(default=0, name="setbacks")  # Verdicts of retry later, in a row.
    # By origin: how many requests in a row got no answer, and when the last one ended.
    unanswered: dict[str, tuple[int, float]] = field(default_factory=dict, name="silences")
    operator_delay: float = 0.0
    operator_hold: float = 0.0
    blocked: bool = False


HostRecord = HostState | PrerequisiteResult

decode_entry = msgspec.json.Decoder(Entry).decode
decode_host_record = msgspec.json.Decoder(HostRecord).decode
