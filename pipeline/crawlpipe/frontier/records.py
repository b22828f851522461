"""The formats of the compacted topics `frontier` and `hosts`."""

from enum import StrEnum
from typing import NamedTuple

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from crawlpipe.model.frontier_messages import LastVisit, PrerequisiteResult
from crawlpipe.model.groups import Group
from crawlpipe.model.host_backlog import HoldCause
from crawlpipe.model.orders import Order, Repeat
from crawlpipe.model.outages import Miss, Outage
from crawlpipe.model.sessions import Session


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
    meta_key: str | None = None  # Where its seed's `meta` is stored, in place of the order's copy.
    first_id: str | None = None  # The order's id before it was reopened.
    first_turn: int = 0  # Earlier turns under its key were another round's.
    free_attempts: int = 0  # As in `Turn`.
    free_deferrals: int = 0
    last_miss: Miss | None = None
    demotions: int = 0  # Misses although a probe had just been answered. Other pages go first.
    cuts: dict[str, int] = field(default_factory=dict)  # Of its final verdict, until they are undone.
    leaf: bool = False  # It ended with no link to follow.
    shortened: bool = False  # Its links were followed along a longer path than the order now has.
    pass_number: int = 0  # The pass in which it last finished, and whose totals count it.
    pass_turn: int = 0  # Earlier turns were an earlier pass's.
    linked_in: int = 0  # The last pass in which something named its URL.
    paid: bool = False  # It costs no budget, since an earlier pass was charged for it.
    charged: bool = False  # That charge was its own, and not a redirect's that led to it.
    plain_url: str | None = None  # A link's spelling without ignored parameters, which the next pass requests.
    last_success: FinalVerdict | None = None  # The URL's latest, if that is not `final_verdict`.

    @property
    def latest_success(self) -> FinalVerdict | None:
        own = self.final_verdict
        return self.last_success or (own if own and own.group is Group.SUCCESSFUL else None)


def new_entry(order: Order, meta_key: str | None = None, awaits: str | None = None) -> Entry:
    """Returns an entry for `FrontierState.add`, which gives it its state and place."""
    return Entry(order, OrderState.QUEUED, 0, awaits=awaits, meta_key=meta_key)


class KeyedEntry(NamedTuple):
    key: str
    entry: Entry


def url_key(crawl_id: str, seen_key: str) -> str:
    """Returns the key of the first order for a URL. These keys are the seen-set."""
    return f"{crawl_id} url {seen_key}"


def url_in_key(key: str) -> str | None:
    """Returns the URL in a `url_key`, without a POST's digest. None for any other key."""
    parts = key.split(" ", 4)
    return parts[3] if len(parts) > 3 and parts[2] == "url" else None


def order_key(order: Order) -> str:
    """Returns the key of an order that is shared, or is not the first for its URL."""
    return f"* {order.purpose} {order.id}" if order.shared else f"{order.crawl_id} id {order.id}"


def round_key(order: Order, repeat: Repeat) -> str:
    """Returns the key of a repeating seed's round. Two alternate, since a round is queued before the last one ends."""
    return f"{rounds_prefix(order.crawl_id)}{repeat.first_id} {len(order.chain)} {repeat.round % 2}"


def rounds_prefix(crawl_id: str) -> str:
    return f"{crawl_id} every "


def meta_prefix(crawl_id: str) -> str:
    """Returns how the keys of `frontier` begin whose values are no entries, but a seed's `meta` as JSON."""
    return f"{crawl_id} meta "


def is_meta_key(key: str) -> bool:
    return key.split(" ", 3)[2:3] == ["meta"]


def crawl_id_in_key(key: str) -> str:
    """Returns the crawl id with which a key of `frontier` begins. A shared order's names no crawl."""
    return " ".join(key.split(" ", 2)[:2])


def queue_key(host: str, crawl_id: str) -> str:
    return f"{crawl_id} queue {host}"


def with_meta(entry: Entry, meta: bytes | None) -> Order:
    """Returns the entry's order, with the `meta` that is stored under its `meta_key`."""
    order = entry.order
    return replace(order, lineage=replace(order.lineage, meta=msgspec.json.decode(meta))) if meta else order


class HostQueue(Struct, omit_defaults=True):
    """The counts of one crawl's orders on one host."""

    open: int = 0
    queued: int = 0
    spent: int = 0  # Pages charged to the budget.
    retry_at: float = 0.0  # When the last of its `later` orders is due.
    last_ended: float = 0.0  # Of its latest request. The crawl that has waited longest goes next.
    origins: dict[str, int] = field(default_factory=dict)  # Queued orders, for a few origins. Never too many.
    awaits: list[str] = field(default_factory=list)  # Origins whose robots.txt the crawl waits for.
    served: list[str] = field(default_factory=list)  # The origins that last served it a page.
    sessions: dict[str, Session] = field(default_factory=dict)  # By origin. Turns carry them, and verdicts change them.

    @property
    def is_waiting(self) -> bool:
        """Whether all that is queued is known to wait for robots.txt."""
        return bool(self.awaits) and sum(self.origins.get(origin, 0) for origin in self.awaits) == self.queued


class QueueRecord(Struct, tag="queue"):
    """A queue as it is stored: apart from its host, so that a request costs the same however many crawls are there."""

    host: str
    crawl_id: str
    queue: HostQueue


class HostState(Struct, omit_defaults=True, tag="politeness"):
    """One host's politeness. It outlives the host's queues."""

    format_1_queues: dict[str, HostQueue] = field(default_factory=dict, name="lanes")  # Moved out when first read.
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
    outages: dict[str, Outage] = field(default_factory=dict)  # By origin.
    operator_delay: float = 0.0
    operator_hold: float = 0.0
    blocked: bool = False
    held_by: HoldCause | None = None


HostRecord = HostState | PrerequisiteResult | QueueRecord

decode_entry = msgspec.json.Decoder(Entry).decode
_decode_host_record = msgspec.json.Decoder(HostRecord).decode


def decode_host_record(key: str, value: bytes) -> HostRecord:
    """Decodes a record of `hosts`. Raises ValueError if it is none, or is not of the kind that its key names."""
    record: HostRecord = _decode_host_record(value)
    if isinstance(record, HostState):
        fits = "/" not in key and " " not in key
    else:
        fits = key == (queue_key(record.host, record.crawl_id) if isinstance(record, QueueRecord) else record.origin)
    if not fits:
        raise ValueError("the value does not belong to its key")
    return record
