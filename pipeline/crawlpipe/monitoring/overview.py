"""The whole pipeline at one moment: its crawls, its workers, and how far behind each agent is."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.monitoring.agent_status import AgentStatus, GroupsSnapshot
from crawlpipe.monitoring.crawl_status import CrawlStatus, crawl_status
from crawlpipe.monitoring.disk_usage import DiskUsage
from crawlpipe.monitoring.pipeline_causes import hung_workers


@dataclass(frozen=True)
class WorkerStatus:
    name: str  # Its machine and its process id.
    partitions: dict[str, list[int]]  # By stage.


@dataclass(frozen=True)
class Overview:
    crawls: list[CrawlStatus]
    workers: list[WorkerStatus]
    agents: list[AgentStatus]
    disk: DiskUsage
    hung_workers: list[str] = field(default_factory=list)  # Those of this machine that have fallen silent.


def build_overview(pipeline: Pipeline, snapshot: GroupsSnapshot, crawls: Iterable[Crawl], disk: DiskUsage) -> Overview:
    workers, agents = [WorkerStatus(name, dict(stages)) for name, stages in snapshot.members.items()], snapshot.agents
    now = time.time()
    statuses = [crawl_status(pipeline, crawl, now, agents) for crawl in crawls]
    return Overview(statuses, workers, [*agents.values()], disk, hung_workers(pipeline.progress.reports, now))
