"""The `progress` format: each partition's position, counts and report, and the last event of each crawl."""

from enum import StrEnum
from typing import Literal

import msgspec
from msgspec import Struct, field

from crawlpipe.model.groups import Group
from crawlpipe.model.host_backlog import HostBacklog
from crawlpipe.model.latest_results import LatestResults
from crawlpipe.model.partition_report import PartitionReport

RATE_SECONDS = 5.0  # The time constant of a crawl's rate.

OTHER_LABELS = "other_reasons"  # What the totals count a result under, once they hold too many labels.


class CrawlCounts(Struct, omit_defaults=True, tag="tally"):
    """One crawl's counts on one partition. They change only when an order changes state."""

    crawl_id: str = field(name="lane")
    admitted: int = 0
    seeds_seen: int = field(default=0, name="seeds_heard")  # With repeats, since `finished` must cover every seed.
    queued: int = 0
    parked: int = 0
    later: int = 0
    spent: int = 0
    totals: dict[Group, dict[str, int]] = field(default_factory=dict)  # Orders if the group is final, else tries.
    dropped: dict[str, int] = field(default_factory=dict)
    backlog: list[HostBacklog] = field(default_factory=list)
    at: float = 0.0
    rate: float = 0.0  # Recent pages a second.
    cuts: dict[str, int] = field(default_factory=dict)  # Finished orders that a limit cut short, by setting.
    shortened: int = 0  # Finished pages to which a shorter path was found later.
    reopening: bool = False  # Its cut orders are being checked against new settings.
    repeats: bool = False  # It has an `every` seed.
    pass_number: int = 0  # `totals` and `dropped` are this pass's.
    pass_began: float = 0.0
    refreshing: bool = False  # Its finished orders are being queued for that pass.
    missing_processors: list[str] = field(default_factory=list)  # Names in `use` that the partition's owner lacks.
    processor_hold: float = 0.0  # Until when it is held, since another stage's worker lacked one.
    shells: int = 0  # Pages of this pass that look empty without their scripts, which were not run.
    partly_rendered: int = 0  # Those whose render has missed a request that may hold content.
    worker_lacks: dict[str, str] = field(default_factory=dict)  # What else the owner lacks, by feature or `text`.
    latest: LatestResults = field(default_factory=LatestResults)

    @property
    def open(self) -> int:
        return self.queued + self.parked + self.later

    @property
    def done(self) -> int:
        return sum(sum(labels.values()) for group, labels in self.totals.items() if group.final)


class BulkUpdateKind(StrEnum):
    RELEASE = "release"  # Requeue the orders that are parked on the subject.
    CANCEL_CRAWL = "recall_lane"  # Requeue a crawl's waiting orders, so that they end.
    BLOCK_HOST = "recall_host"  # The same for a host's.
    PURGE = "purge"  # Delete a forgotten crawl's orders.
    REOPEN = "reopen"  # Go on with a crawl's orders that a limit cut short, where its settings now allow.
    REVISIT = "revisit"  # Follow the links of a crawl's pages to which a shorter path was found.
    REFRESH = "refresh"  # Queue a crawl's finished orders for a new pass.


class BulkUpdate(Struct, frozen=True, gc=False):
    """A change to any number of the frontier's entries, which is made in steps."""

    kind: BulkUpdateKind
    subject: str
    after: int = 0  # The last arrival that it has passed, if it leaves entries in their list.
    after_key: str = ""  # Or the last key, if it goes through all of a crawl's.


class FrontierPosition(Struct, omit_defaults=True, tag="position"):
    """How far one partition has applied `orders`."""

    created_at: float = field(name="born")  # By its first owner. A local store with another time is not its cache.
    offset: int = 0
    serial: int = 0  # Counts its checkpoints.
    at: float = 0.0
    arrivals: int = 0
    revision: int = 0  # How far it has read `crawls`.
    bulk_updates: list[BulkUpdate] = field(default_factory=list, name="chores")
    clock_offset: float = 0.0  # How far the times in `frontier` and `hosts` are ahead of the time of day.


class LastEvent(Struct, frozen=True, omit_defaults=True, gc=False, tag="announced"):
    """The last event that was published for a crawl, and its counts then."""

    crawl_id: str = field(name="lane")
    event: Literal["started", "finished"]
    admitted: int
    seeds_seen: int = field(name="seeds_heard")
    at: float
    covers: dict[str, list[int]] = field(default_factory=dict)  # The end offsets of `seeds` and `orders`.
    started_at: float = 0.0  # Of the first `started` event of the crawl's latest pass.
    pass_number: int = 0
    reopened: bool = False  # That pass had finished before.

    @property
    def has_finished(self) -> bool:
        return self.event == "finished" or self.reopened


class DocumentCounts(Struct, omit_defaults=True, tag="documents"):
    """A crawl's documents, and what its latest pass has done to them. They outlive its incarnations."""

    crawl: str
    incarnation: int = 0
    pass_number: int = 0
    total: int = 0
    added: int = 0
    changed: int = 0
    removed: int = 0
    withheld: int = 0  # Those that it would have removed, were they not so many.
    answered: str = ""  # The id of the last `EndOfPass` that was handled.
    sent_orders: bool = False  # That one was answered with orders, and another must follow them.

    @property
    def figures(self) -> dict[str, int]:
        unchanged = self.total - self.added - self.changed - self.withheld
        changes = {"added": self.added, "changed": self.changed, "removed": self.removed}
        return {**changes, "unchanged": max(0, unchanged), "withheld": self.withheld}


ProgressRecord = FrontierPosition | CrawlCounts | LastEvent | DocumentCounts | PartitionReport
decode_progress = msgspec.json.Decoder(ProgressRecord).decode


def position_key(partition: int) -> str:
    return f"{partition} position"
