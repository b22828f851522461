"""Finds or starts a command's broker, and starts its workers, disk guard and status page."""

import asyncio
import logging
import os
import shutil
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn, TypeVar

import msgspec

from crawlpipe.inputs.config.load import dump_worker
from crawlpipe.kafka.admin.hanging_transactions import end_hanging_transactions
from crawlpipe.kafka.admin.topic_layout import apply_topics, check_topics
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.pipeline import Pipeline, open_pipeline
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.monitoring.dashboard.addresses import listen
from crawlpipe.monitoring.health import SupervisedWorkers
from crawlpipe.runtime.control.upgrade import upgrade_crawls
from crawlpipe.runtime.disk_guard import fit_to_disk, guard_disk
from crawlpipe.runtime.local.broker_heir import BrokerHeir
from crawlpipe.runtime.local.data_folder import (
    FolderBusy,
    FolderHolder,
    FolderLock,
    count_workers,
    folder_holder,
    has_heirs,
    lock_folder,
)
from crawlpipe.runtime.local.kafka.broker import LocalBroker
from crawlpipe.runtime.logs import log_format, tell_user
from crawlpipe.runtime.supervisor import Supervisor, WorkerLaunch
from crawlpipe.runtime.target import ClusterTarget
from crawlpipe.topology import CORE_STAGES

MAX_WAIT_SECONDS = 60.0  # For another command to start its broker, or to end if it is a brief one.
CHECK_SECONDS = 0.2

# Commands that keep their broker running for long enough to share it.
_LONG_RUNNING = {"up", "crawl", "worker", "tail", "dashboard", "requeue"}
# Those from which `crawl` can take the broker over, since they have no workers or the same as its own.
_WITH_HEIRS = {"crawl", "tail", "dashboard"}

_T = TypeVar("_T")

log = logging.getLogger(__name__)


class Services:
    """A command's broker address, and any broker, workers and status page that it started. They end with it."""

    def __init__(self, target: ClusterTarget, stack: ExitStack) -> None:
        self.target, self._stack = target, stack
        self.given = target  # As it was before any change for the workers.
        self._broker_stack = stack.enter_context(ExitStack())  # The broker stops last, whenever it was started.
        self._heir: BrokerHeir | None = None
        self.address = target.broker or ""
        self.broker: LocalBroker | None = None
        self.workers: Supervisor | None = None
        self._folder_lock: FolderLock | None = None
        self._shared = False
        self._listener = stack.enter_context(listen(target.http)) if target.http else None  # A busy port fails first.
        self.stages: Collection[str] = ()  # Those that this process runs itself.
        # Runs before `pipeline` yields.
        self.on_connect: Callable[[Pipeline, TaskGroup], Awaitable[None]] | None = None

    @property
    def cluster(self) -> Cluster:
        return replace(self.target.cluster(self.address), restart_seconds=MAX_WAIT_SECONDS if self._heir else 0.0)

    @property
    def is_heir(self) -> bool:
        """Whether it uses the broker of a command that may end first, and starts that broker again then."""
        return self._heir is not None

    @property
    def broker_is_private(self) -> bool:
        """Whether this command started the broker and has not shared it. Any workers listed are of its last run."""
        return self.broker is not None and not self._shared

    def start_broker(self, role: str, port: int | None, workers: int | None) -> None:
        """Locks the data folder and starts its broker. Raises FolderBusy if another command holds the folder."""
        self.broker = self._launch_broker(role, port)
        self.address = self.broker.address
        if workers is not None:
            self.start_workers(workers)
        self.broker.wait_ready()

    def become_heir(self, role: str) -> None:
        def start_again() -> None:
            broker = self._launch_broker(role, _port_of(self.address))
            log.warning("The command that ran the local broker has ended, so this one starts it again.")
            broker.wait_ready()
            asyncio.run(end_hanging_transactions(self.cluster))
            self.share_broker()
            self.broker = broker

        self._heir = self._stack.enter_context(BrokerHeir(self.target.data, self.address, start_again))

    def _launch_broker(self, role: str, port: int | None) -> LocalBroker:
        self._folder_lock = self._broker_stack.enter_context(lock_folder(self.target.data, role))
        broker = LocalBroker(self.target.data, port)
        self._broker_stack.callback(broker.stop)
        broker.launch()
        return broker

    def start_workers(self, count: int) -> None:
        """Starts worker processes. They wait until a local broker is shared, so they may start while it boots."""
        self.fit_to_disk(count)
        target = self.target
        settings = msgspec.Raw(dump_worker(target.settings))
        launch = WorkerLaunch(target.broker, str(target.data), target.prefix, settings, log_format())
        self.workers = Supervisor(launch, count)
        self._stack.callback(self.workers.stop)
        self.workers.start_missing()

    def retarget(self, target: ClusterTarget) -> None:
        """Changes the workers' settings. Any that are waiting for the broker to be shared start again with them."""
        is_changed, self.target = target != self.target, target
        if is_changed and self.workers:
            self.workers.stop()
            self.start_workers(self.workers.count)

    def enter(self, context: AbstractContextManager[_T]) -> _T:
        """Enters a context that ends with the command."""
        return self._stack.enter_context(context)

    def fit_to_disk(self, workers: int) -> None:
        """Lowers the bytes in flight of that many workers to what a local broker's disk has room for."""
        if not self.target.broker:
            settings = fit_to_disk(self.target.settings, workers, shutil.disk_usage(self.target.data).total)
            self.target = replace(self.target, settings=settings)

    def share_broker(self) -> None:
        """Lets workers and other commands use the broker that this command started."""
        self._shared = True
        if self._folder_lock:
            self._folder_lock.publish(self.address)

    def withdraw_broker(self) -> None:
        """Keeps other commands from starting anything on a broker that is about to stop."""
        if self._folder_lock:
            with suppress(CrawlpipeError):  # As on a full disk.
                self._folder_lock.publish(None)

    @asynccontextmanager
    async def pipeline(self, create: bool = False) -> AsyncIterator[tuple[Pipeline, TaskGroup]]:
        """Connects, and creates missing topics if asked. The tasks fail if the broker or a worker dies for good."""
        if self.broker:
            await end_hanging_transactions(self.cluster)
        layout = (await apply_topics(self.cluster))[0] if create else await check_topics(self.cluster)
        async with open_pipeline(self.cluster, layout) as pipeline, TaskGroup() as tasks:
            tasks.spawn(self._supervise())
            if create:
                await tasks.watch(upgrade_crawls(pipeline))
            if self.on_connect:
                await tasks.watch(self.on_connect(pipeline, tasks))
            if self.broker or self._heir:
                tasks.spawn(self._guard_disk(pipeline))
            if self._listener:
                from crawlpipe.monitoring.dashboard.server import serve_monitoring  # Slow to import.

                tell_user(f"The status page is at http://{self._listener.address}/")
                tasks.spawn(serve_monitoring(pipeline, self._listener, self.target.data, self._supervised_workers))
            yield pipeline, tasks

    def _supervised_workers(self) -> SupervisedWorkers:
        if self.workers:
            stages = [stage.name for stage in CORE_STAGES]
            return SupervisedWorkers(self.workers.count, self.workers.pids, stages, self.broker_is_private)
        if self.stages:
            stages = [stage.name for stage in CORE_STAGES if stage.name in self.stages]
            return SupervisedWorkers(1, [os.getpid()], stages)
        return SupervisedWorkers(broker_is_private=self.broker_is_private)

    async def _guard_disk(self, pipeline: Pipeline) -> NoReturn:
        while not (self.broker and self._shared and (self.workers or self.stages or count_workers(self.target.data))):
            await asyncio.sleep(CHECK_SECONDS)
        await guard_disk(pipeline, self.target.data, self._bytes_in_flight)

    def _bytes_in_flight(self) -> int:
        """Returns the most that all workers of the folder hold, taking other commands' to be set like this one's."""
        workers = max(1, self.workers.count if self.workers else 0, count_workers(self.target.data))
        return workers * self.target.settings.network.max_bytes_in_flight

    async def _supervise(self) -> NoReturn:
        while True:
            if self.broker and not self.broker.alive():
                raise CrawlpipeError(f"The local broker has stopped: {self.broker.cause_of_death()}.")
            if self._heir and self._heir.error:
                raise self._heir.error
            if self.workers:
                self.workers.start_missing()
            await asyncio.sleep(CHECK_SECONDS)


@contextmanager
def open_services(
    target: ClusterTarget, role: str, *, create: bool = False, port: int | None = None, workers: int | None = None
) -> Iterator[Services]:
    """Finds the broker, or starts it with `workers`. Only `create` makes a new folder.

    `role` is the kind of command, by which others tell whether to share its broker or to wait for its end.
    """
    with ExitStack() as stack:
        services = Services(target, stack)
        if not (target.broker or create or (target.data / "kafka").exists()):
            raise CrawlpipeError(f"There is no crawl in {target.data}: name its folder with --data, or use --broker.")
        deadline = time.monotonic() + MAX_WAIT_SECONDS
        while not services.address:
            if not has_heirs(target.data):  # Or else the broker is theirs to start, at the address that they use.
                with suppress(FolderBusy):
                    services.start_broker(role, port, workers)
                    break
            if holder := _holder_to_join(target.data, role, port, time.monotonic() > deadline):
                services.address = holder.address or ""
                if role == "crawl" and holder.role in _WITH_HEIRS:
                    services.become_heir(role)
        try:
            yield services
        finally:
            services.withdraw_broker()


def _holder_to_join(folder: Path, role: str, port: int | None, timed_out: bool) -> FolderHolder | None:
    """Returns the folder's holder once it shares its broker, or None to retry. Raises if that cannot be used."""
    holder = folder_holder(folder)
    if holder and (holder.role in _LONG_RUNNING or timed_out):
        # `up` needs a broker of its own, and a crawl must not depend on workers that may stop at any time.
        if role == "up" or (role == "crawl" and holder.role not in ("up", *_WITH_HEIRS)):
            raise FolderBusy(folder, holder)
        if holder.address and port not in (None, _port_of(holder.address)):
            raise CrawlpipeError(f"The broker of {folder} is running at {holder.address}: leave out --port {port}.")
        if holder.address:
            return holder
    if timed_out:
        raise FolderBusy(folder, holder)
    time.sleep(0.1)
    return None


def _port_of(address: str) -> int:
    return int(address.rpartition(":")[2])
