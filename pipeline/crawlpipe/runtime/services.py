"""Finds the broker, or starts the local one, and starts workers."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

import msgspec

from crawlpipe.inputs.config.load import dump_worker
from crawlpipe.kafka.admin.topic_layout import apply_topics, check_topics
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.pipeline import Pipeline, open_pipeline
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.worker_settings import WorkerSettings
from crawlpipe.monitoring.dashboard.addresses import ListenAddress, listen
from crawlpipe.monitoring.health import SupervisedWorkers
from crawlpipe.runtime.disk_guard import guard_disk
from crawlpipe.runtime.local.data_folder import FolderBusy, FolderHolder, FolderLock, folder_holder, lock_folder
from crawlpipe.runtime.local.kafka.broker import LocalBroker
from crawlpipe.runtime.logs import log_format, tell_user
from crawlpipe.runtime.supervisor import Supervisor, WorkerLaunch
from crawlpipe.topology import STAGES

DEFAULT_DATA = Path("crawl-data")
DEFAULT_PREFIX = "crawl."
MAX_WAIT_SECONDS = 60.0  # For another command to start its broker, or to end if it is a brief one.
CHECK_SECONDS = 0.2

# Holders that keep their broker for long enough to share it.
_LASTING = {"up", "crawl", "worker", "tail", "dashboard", "requeue"}


@dataclass(frozen=True)
class Target:
    """Where a command works: on an existing cluster, or else on the local broker of a data folder."""

    broker: str | None = None
    data: Path = DEFAULT_DATA
    prefix: str = DEFAULT_PREFIX
    settings: WorkerSettings = field(default_factory=WorkerSettings)
    http: ListenAddress | None = None

    def cluster(self, address: str) -> Cluster:
        return Cluster(address, self.prefix, self.settings.kafka, local=self.broker is None)


class Services:
    """What one command has started. All of it ends with the command."""

    def __init__(self, target: Target, stack: ExitStack) -> None:
        self.target, self._stack = target, stack
        self.address = target.broker or ""
        self.broker: LocalBroker | None = None
        self.workers: Supervisor | None = None
        self._hold: FolderLock | None = None
        self._opened = False
        self._listener = stack.enter_context(listen(target.http)) if target.http else None  # A busy port fails first.
        self.stages: Collection[str] = ()  # Those that this process runs itself.

    @property
    def cluster(self) -> Cluster:
        return self.target.cluster(self.address)

    @property
    def alone(self) -> bool:
        """Whether no worker can be there. A broker that has just started still lists those of its last run."""
        return self.broker is not None and not self._opened

    def start_workers(self, count: int) -> None:
        """On a local broker they wait for `open_up`, so they may start while it boots."""
        target = self.target
        settings = msgspec.Raw(dump_worker(target.settings))
        orders = WorkerLaunch(target.broker, str(target.data), target.prefix, settings, log_format())
        self.workers = Supervisor(orders, count)
        self._stack.callback(self.workers.stop)
        self.workers.start()

    def open_up(self) -> None:
        """Lets workers and other commands use the broker that this command started."""
        self._opened = True
        if self._hold:
            self._hold.publish(self.address)

    @asynccontextmanager
    async def pipeline(self, create: bool = False) -> AsyncIterator[tuple[Pipeline, TaskGroup]]:
        """`create` makes the topics that are missing. The crew fails if something that was started dies for good."""
        layout = (await apply_topics(self.cluster))[0] if create else await check_topics(self.cluster)
        async with open_pipeline(self.cluster, layout) as pipeline, TaskGroup() as tasks:
            tasks.spawn(self._supervise())
            if self.broker and (self.workers or self.stages):
                tasks.spawn(self._guard_disk(pipeline))
            if self._listener:
                from crawlpipe.monitoring.monitor import serve_monitoring  # The server takes a while to import.

                tell_user(f"The status page is at http://{self._listener.address}/")
                tasks.spawn(serve_monitoring(pipeline, self._listener, self.target.data, self._supervised))
            yield pipeline, tasks

    def _supervised(self) -> SupervisedWorkers:
        if self.workers:
            return SupervisedWorkers(
                self.workers.count, self.workers.pids, [stage.name for stage in STAGES], self.alone
            )
        return SupervisedWorkers(1, [os.getpid()], self.stages) if self.stages else SupervisedWorkers(alone=self.alone)

    async def _guard_disk(self, pipeline: Pipeline) -> NoReturn:
        while self.alone:  # Until then the command stores its crawl, and a pause could undo that.
            await asyncio.sleep(CHECK_SECONDS)
        await guard_disk(pipeline, self.target.data)

    async def _supervise(self) -> NoReturn:
        while True:
            if self.broker and not self.broker.alive():
                raise CrawlpipeError(f"The local broker has stopped: {self.broker.cause_of_death()}.")
            if self.workers:
                self.workers.check()
            await asyncio.sleep(CHECK_SECONDS)

    def _start_broker(self, role: str, port: int | None, meanwhile: Callable[["Services"], None] | None) -> None:
        self._hold = self._stack.enter_context(lock_folder(self.target.data, role))
        self.broker = LocalBroker(self.target.data, port)
        self._stack.callback(self.broker.stop)
        self.broker.launch()
        self.address = self.broker.address
        if meanwhile:
            meanwhile(self)
        self.broker.wait_ready()


@contextmanager
def services(
    target: Target,
    role: str,
    *,
    create: bool = False,
    port: int | None = None,
    while_booting: Callable[[Services], None] | None = None,
) -> Iterator[Services]:
    """`role` is the command's name. Only one that may `create` starts a new data folder."""
    with ExitStack() as stack:
        found = Services(target, stack)
        if not (target.broker or create or (target.data / "kafka").exists()):
            raise CrawlpipeError(f"There is no crawl in {target.data}: name its folder with --data, or use --broker.")
        deadline = time.monotonic() + MAX_WAIT_SECONDS
        while not found.address:
            try:
                found._start_broker(role, port, while_booting)
            except FolderBusy as busy:
                found.address = _shared_address(folder_holder(target.data), role, busy, time.monotonic() > deadline)
        yield found


def _shared_address(holder: FolderHolder | None, role: str, busy: FolderBusy, late: bool) -> str:
    """The holder's broker, or "" if it is worth waiting. Nobody builds a crawl on a broker that may go at any time."""
    lasting = holder is not None and holder.role in _LASTING
    if holder and (lasting or late) and (role == "up" or (role == "crawl" and holder.role != "up")):
        raise busy
    if holder and holder.address and (lasting or late):
        return holder.address
    if late:
        raise busy
    time.sleep(0.1)
    return ""
