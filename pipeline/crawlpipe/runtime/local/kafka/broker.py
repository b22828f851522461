"""Starts and stops the local broker: Apache Kafka as a child process, on loopback."""

import os
import shutil
import subprocess
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.local.child_processes import ORPHAN_SECONDS, ChildProcess, describe_exit, stop_all
from crawlpipe.runtime.local.files import explain_os_errors
from crawlpipe.runtime.local.kafka.broker_log import BrokerLog
from crawlpipe.runtime.local.kafka.class_archive import ClassArchive
from crawlpipe.runtime.local.kafka.crash_recovery import LOG_FENCING, controller_only, needs_fencing, wait_until_fenced
from crawlpipe.runtime.local.kafka.jars import class_path, discard_damaged, pinned_jars
from crawlpipe.runtime.local.kafka.java import find_java
from crawlpipe.runtime.local.kafka.properties import STORAGE_FOLDER, format_storage, server_properties, write_properties
from crawlpipe.runtime.local.kafka.warmup import request_coordinators
from crawlpipe.runtime.local.locks import try_lock
from crawlpipe.runtime.local.ports import LOOPBACK, reserve_any_port, reserve_port

DEFAULT_PORT = 19092
MAX_START_SECONDS = 600  # After a crash, Kafka checks the newest segment of every partition.
MAX_STOP_SECONDS = 2.7
MAX_HANDOVER_SECONDS = ORPHAN_SECONDS + 2
MIN_FREE_BYTES = 16 * 2**20

_JVM_OPTIONS = (
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:TieredStopAtLevel=1",  # The optimising compiler slows the start, and is slow to earn that back.
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-XX:+ExitOnOutOfMemoryError",
    "-Xms128m",
    "-Xmx1g",
    "-Djava.awt.headless=true",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)


class LocalBroker:
    """A one-node cluster that keeps its files in `folder`/kafka. `properties` override its configuration.

    With no `port` it takes the default one, or any other if that is busy. It keeps its port when started again.
    """

    def __init__(self, folder: Path, port: int | None = None, properties: Mapping[str, str] | None = None) -> None:
        self._home = folder.absolute() / "kafka"
        self._port = port
        self._overrides = properties or {}
        self._child: ChildProcess | None = None
        self._jvm: list[str]
        self._archive: ClassArchive
        self._locks_and_ports = ExitStack()
        self.log = self._home / "broker.log"

    @property
    def address(self) -> str:
        if self._port is None:
            raise RuntimeError("The broker has no address until it is launched.")
        return f"{LOOPBACK}:{self._port}"

    @property
    def pid(self) -> int:
        return self._launched().process.pid

    def alive(self) -> bool:
        return self._child is not None and self._child.alive()

    def launch(self) -> None:
        """Starts the JVM and returns at once, so that the caller can work while it boots."""
        if self.alive():
            return
        self.stop()
        java, jars = find_java(), class_path(pinned_jars())
        with explain_os_errors(self._home), ExitStack() as stack:
            lock_fd = self._lock_home(stack)
            properties = self._configure(stack)
            self._jvm = [str(java), *_JVM_OPTIONS, "-cp", os.pathsep.join(map(str, jars))]
            self._archive = ClassArchive(self._jvm, [java, *jars], self._home / "classes.txt")
            if needs_fencing(self._home / STORAGE_FOLDER):
                self._fence_dead_broker(properties, lock_fd)
            if self.log.exists():
                self.log.replace(self.log.with_name("broker.previous.log"))
            self._child = self._spawn(properties, self.log, lock_fd)
            self._locks_and_ports = stack.pop_all()

    def wait_ready(self) -> None:
        deadline = time.monotonic() + MAX_START_SECONDS
        while self._launched().alive() and time.monotonic() < deadline:
            if BrokerLog(self.log).ready:
                if self._port and "listeners" not in self._overrides:  # Other listeners may not speak plain text.
                    request_coordinators(self._port)
                return
            time.sleep(0.02)
        cause = f"it was not ready after {MAX_START_SECONDS} s" if self.alive() else self.cause_of_death()
        if BrokerLog(self.log).jvm_crashed:  # As it does on a damaged archive.
            self._archive.discard()
        self.stop()
        raise CrawlpipeError(f"The local broker did not start: {cause} (see {self.log}).")

    def start(self) -> None:
        self.launch()
        try:
            self.wait_ready()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """Shuts it down cleanly if that is quick, or else kills it. What it acknowledged is in its files either way."""
        with self._locks_and_ports:
            if child := self._child:
                was_ready = child.alive() and BrokerLog(self.log).ready
                stop_all([child], MAX_STOP_SECONDS if was_ready else 0)
                if was_ready:
                    self._archive.build_in_background()

    def cause_of_death(self) -> str:
        """Returns why the broker ended, as a clause."""
        log = BrokerLog(self.log)
        if log.disk_full or self._disk_full():  # A full disk may keep the log from saying so.
            return "the disk is full"
        if discard_damaged(pinned_jars()):
            return "its cached jars were damaged, and will be fetched anew next time"
        if log.jvm_crashed:
            return "Java crashed"
        code = self._launched().process.wait()
        return (0 < code < 128 and log.last_error) or f"it ended with {describe_exit(code)}"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _launched(self) -> ChildProcess:
        if self._child is None:
            raise RuntimeError("The broker has not been launched.")
        return self._child

    def _lock_home(self, stack: ExitStack) -> int:
        # The JVM inherits this lock, so a broker whose parent was killed a moment ago is waited for.
        lock = try_lock(self._home / "lock", MAX_HANDOVER_SECONDS)
        if lock is None:
            raise CrawlpipeError(f"Another broker is using {self._home}.")
        stack.enter_context(lock)
        if self._disk_full():
            raise CrawlpipeError(f"The local broker cannot start: the disk that holds {self._home} is full.")
        return lock.fileno()

    def _configure(self, stack: ExitStack) -> dict[str, str]:
        port = reserve_port(self._port) if self._port is not None else reserve_any_port(DEFAULT_PORT)
        stack.callback(port.release)
        controller = reserve_any_port()
        stack.callback(controller.release)
        self._port = port.number
        properties = server_properties(port.number, controller.number, self._overrides)
        format_storage(self._home / STORAGE_FOLDER, properties)
        return properties

    def _fence_dead_broker(self, properties: Mapping[str, str], lock_fd: int) -> None:
        log = self._home / "fencing.log"
        session = int(properties["broker.session.timeout.ms"]) / 1000
        controller = self._spawn(controller_only(properties), log, lock_fd, LOG_FENCING)
        try:
            wait_until_fenced(controller, log, self._home / STORAGE_FOLDER, session)
        finally:
            controller.kill()

    def _spawn(self, properties: Mapping[str, str], log_path: Path, lock_fd: int, *options: str) -> ChildProcess:
        write_properties(self._home / "server.properties", properties)
        with log_path.open("wb") as log:
            return ChildProcess(
                [*self._jvm, *self._archive.jvm_options(), *options, "kafka.Kafka", "server.properties"],
                cwd=self._home,
                env={**os.environ, "LC_ALL": "C.UTF-8"},  # Java reads file names in the locale's encoding.
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock_fd],
            )

    def _disk_full(self) -> bool:
        return self._home.exists() and shutil.disk_usage(self._home).free < MIN_FREE_BYTES
