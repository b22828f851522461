"""Each partition's position, counts and report, from the `progress` topic."""

from itertools import takewhile

from crawlpipe.kafka.admin.offsets import ByPartition, Offsets
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.compacted_table import CompactedTable
from crawlpipe.model.crawl_summary import CrawlSummary, summarize
from crawlpipe.model.messages import Record
from crawlpipe.model.partition_report import PartitionReport
from crawlpipe.model.progress import CrawlCounts, DocumentCounts, FrontierPosition, LastEvent, decode_progress


class ProgressTable(CompactedTable):
    topic = "progress"

    def __init__(self, cluster: Cluster, offsets: Offsets) -> None:
        super().__init__(cluster, offsets)
        self.positions: dict[int, FrontierPosition] = {}
        self.counts: dict[str, dict[int, CrawlCounts]] = {}  # By crawl id and partition.
        self.reports: dict[int, PartitionReport] = {}
        self.last_events: dict[str, LastEvent] = {}
        self.documents: dict[str, DocumentCounts] = {}  # By crawl name.
        self.version = 0  # Counts the changes to `counts`.
        self._versions: dict[str, int] = {}  # Of each crawl id's latest change, oldest first.

    @property
    def checkpointed(self) -> ByPartition:
        """How far each partition of `orders` is checkpointed."""
        return {partition: position.offset for partition, position in self.positions.items()}

    def clock_offset(self, partition: int) -> float:
        """Returns how far the times that a partition stores are ahead of the time of day."""
        return self.positions[partition].clock_offset if partition in self.positions else 0.0

    def summary(self, crawl_id: str) -> CrawlSummary:
        return summarize(crawl_id, self.counts.get(crawl_id, {}).values())

    def version_of(self, crawl_id: str) -> tuple[int, int]:
        """Returns what differs after any change to the crawl's counts."""
        return self._versions.get(crawl_id, 0), len(self.counts.get(crawl_id, ()))

    def changed_since(self, version: int) -> list[str]:
        """Returns the ids of the crawls whose counts have changed after that version, and still exist."""
        return list(takewhile(lambda crawl_id: self._versions[crawl_id] > version, reversed(self._versions)))

    def _apply(self, key: str, record: Record) -> None:
        partition = record.place.partition
        match decode_progress(record.value) if record.value else None:
            case FrontierPosition() as position:
                self.positions[partition] = position
            case CrawlCounts() as counts:
                self.counts.setdefault(counts.crawl_id, {})[partition] = counts
                self.version += 1
                self._versions.pop(counts.crawl_id, None)
                self._versions[counts.crawl_id] = self.version
            case PartitionReport() as report:
                self.reports[partition] = report
            case LastEvent() as event:
                self.last_events[event.crawl_id] = event
            case DocumentCounts() as documents:
                self.documents[documents.crawl] = documents
            case None:
                self._apply_tombstone(partition, *key.split(" ", 2)[1:])

    def _apply_tombstone(self, partition: int, kind: str = "", crawl_id: str = "") -> None:
        if kind == "announced":
            self.last_events.pop(crawl_id, None)
        elif kind == "documents":
            self.documents.pop(crawl_id, None)
        elif self.counts.get(crawl_id, {}).pop(partition, None) and not self.counts[crawl_id]:
            del self.counts[crawl_id], self._versions[crawl_id]
