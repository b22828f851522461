"""A few figures for each crawl, kept up to date cheaply enough to be asked for every second at 10,000 crawls."""

from typing import NamedTuple

from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.groups import Group
from crawlpipe.monitoring.crawl_status import STATES, crawl_state


class CrawlBrief(NamedTuple):
    crawl: Crawl
    state: str
    done: int
    open: int
    failed: int
    started_at: float  # Zero until it has come, like the next two.
    ended_at: float
    failed_at: float
    seconds_needed: float  # By its slowest host, when it last changed.

    @property
    def has_begun(self) -> bool:
        return bool(self.done or self.open or self.ended_at)


class CrawlList:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._known: dict[str, tuple[object, CrawlBrief]] = {}  # By crawl id, with what it was made from.

    def read(self) -> list[CrawlBrief]:
        """Returns the crawls by state, running ones first and those without pages last, and then the latest first."""
        progress, before, self._known = self._pipeline.progress, self._known, {}
        applied = min((position.revision for position in progress.positions.values()), default=0)
        for crawl in self._pipeline.known_crawls():
            id = crawl.id
            source = crawl.revision, crawl.revision <= applied, progress.version_of(id), progress.last_events.get(id)
            known = before.get(id)
            self._known[id] = known if known and known[0] == source else (source, brief_of(self._pipeline, crawl))
        return sorted((brief for _, brief in self._known.values()), key=_place)


def brief_of(pipeline: Pipeline, crawl: Crawl) -> CrawlBrief:
    summary, last = pipeline.progress.summary(crawl.id), pipeline.progress.last_events.get(crawl.id)
    failures = [places[-1].at for each in summary.counts for places in each.latest.failures.values() if places]
    return CrawlBrief(
        crawl,
        crawl_state(pipeline, crawl),
        summary.done,
        summary.open,
        sum(sum(each.totals.get(Group.FAILURE, {}).values()) for each in summary.counts),
        last.started_at if last else 0.0,
        last.at if last and pipeline.is_finished(crawl) else 0.0,
        max(failures, default=0.0),
        max((host.seconds_left(each.at) for each in summary.counts for host in each.backlog), default=0.0),
    )


def _place(brief: CrawlBrief) -> tuple[int, float, int]:
    rank = STATES.index(brief.state) if brief.has_begun else len(STATES)
    return rank, -(brief.ended_at or brief.started_at), -brief.crawl.revision
