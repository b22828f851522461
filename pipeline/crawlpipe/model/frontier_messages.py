"""What the agents tell the frontier, besides orders."""

from msgspec import Struct, field
from msgspec.structs import replace

from crawlpipe.model.groups import Group
from crawlpipe.model.host_backlog import HoldCause
from crawlpipe.model.messages import PartitionOffset
from crawlpipe.model.orders import Links, Order
from crawlpipe.model.outages import Miss
from crawlpipe.model.sessions import SessionChange

STALE_ROBOTS_SECONDS = 3600.0  # How long the last good robots.txt serves after each failure to fetch a new one.


class LastVisit(Struct, frozen=True, omit_defaults=True, gc=False):
    """How the latest visit to a URL ended. The frontier stores it and passes it on, but reads no status or reason."""

    id: str
    group: Group
    reason: str
    status: int | None = None
    digest: str | None = None
    requested: bool = True
    redirected: bool = False
    links_unfollowed: bool = field(default=False, name="barred")  # It had links, but its depth or role ruled them out.
    follows_links: bool = True  # By its role. If so, its own order keeps track of the limit that cut it.
    etag: str | None = None
    last_modified: str | None = None
    read_with: str = ""  # The `reading_digest` of the settings, if it has one of those two.
    expendable: bool = False  # Later passes need not visit the URL, unless something links to it.
    source: PartitionOffset | None = None  # Where `fetched` has the response, if it is a resource that pages share.


class Verdict(Struct, frozen=True, omit_defaults=True, tag="verdict"):
    """Tells the frontier the group of one turn of an order."""

    host: str
    key: str
    turn: int
    dispatch_id: str = field(name="ticket")  # Names one dispatch. After a crash, one turn can have had two.
    group: Group
    result: tuple[int, int] = (-1, -1)  # The partition and offset of its result, on its group's topic.
    label: str | None = None  # What the totals count it under. None for what is not a page.
    ended: float | None = None  # When its request ended. None if it made none.
    silent: bool = False  # The server gave no answer.
    retry_at: float = 0.0
    hold_until: float = 0.0
    asked_delay: float | None = None  # The delay that its origin asks of this crawl's user agent.
    prerequisite: Order | None = None
    last_visit: LastVisit | None = field(default=None, name="note")
    dropped: dict[str, int] = field(default_factory=dict)  # Links that became no order, by cause.
    miss: Miss | None = None
    free: bool = False  # The turn counts against no limit, as when it was lost to an outage or a login.
    offline: bool = False  # That outage is of the worker's own network.
    depth_left: int | None = None  # How far its links could lead. None if it had none to follow.
    cuts: dict[str, int] = field(default_factory=dict)  # Each setting that cut it short, with its value then.
    clock_offset: float = 0.0  # As in its response.
    had_context: bool = False  # The order had one when it was dispatched.
    session: SessionChange | None = None
    unchanged: bool = False  # The page is as the last pass found it.
    awaits_stage: str | None = None  # In place of a prerequisite: the feature whose stage gives the next verdict.
    rendered_at: PartitionOffset | None = None  # Where `fetched` has the render that it is on. Only `explain` reads it.
    shell: bool = False  # The page looks empty without its scripts, which were not run.
    partly_rendered: bool = False  # Its render has missed a request that may hold content.
    held_by: HoldCause | None = None  # What `hold_until` comes from. The frontier only stores it.


class RobotsResult(Struct, frozen=True, omit_defaults=True, gc=False, tag="robots"):
    """How an origin's robots.txt series ended. It goes to that origin's partition, and releases what waited."""

    host: str
    origin: str
    generation: int
    expires: float
    rules: str = ""
    delay: float = 0.0
    failure: str | None = None  # The reason that the origin's pages end with.
    detail: str | None = None
    at: float = 0.0  # When the series ended.

    def after(self, known: "RobotsResult | None") -> "RobotsResult":
        """Returns what applies now. While robots.txt is unreachable, the last good one does (RFC 9309, section 2.4)."""
        if self.failure is None or known is None or known.failure:
            return self
        expires = max(known.expires, self.expires + STALE_ROBOTS_SECONDS)
        return replace(known, generation=self.generation, expires=expires, at=self.at)


PrerequisiteResult = RobotsResult  # What the frontier calls it. robots.txt is the only shared prerequisite.


class HostCommand(Struct, frozen=True, omit_defaults=True, gc=False, tag="host"):
    """An operator's command for one host. `clear` applies first."""

    host: str
    clear: bool = False
    delay: float | None = None
    hold_until: float | None = None
    block: bool = False
    force: bool = False  # `clear` also lifts a hold that the server asked for.


class ReplayedOrder(Struct, frozen=True, omit_defaults=True, tag="judged"):
    """An order that has already ended: a replay has classified another crawl's response for it."""

    order: Order
    group: Group
    result: tuple[int, int]
    label: str | None = None
    last_visit: LastVisit | None = field(default=None, name="note")
    attempts: int = 0

    @property
    def host(self) -> str:
        return self.order.host


# All that the `orders` topic holds.
FrontierMessage = Order | Links | Verdict | RobotsResult | HostCommand | ReplayedOrder
