"""The whole pipeline at one moment: its crawls, its workers, and how far behind each agent is."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.monitoring.agent_status import AgentStatus, GroupsSnapshot
from crawlpipe.monitoring.crawl_status import CrawlStatus, crawl_status
from crawlpipe.monitoring.disk_usage import DiskUsage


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


def build_overview(pipeline: Pipeline, snapshot: GroupsSnapshot, crawls: Iterable[Crawl], disk: DiskUsage) -> Overview:
    workers, agents = [WorkerStatus(name, dict(stages)) for name, stages in snapshot.members.items()], snapshot.agents
    now = time.time()
    return Overview([crawl_status(pipeline, crawl, now, agents) for crawl in crawls], workers, [*agents.values()], disk)
