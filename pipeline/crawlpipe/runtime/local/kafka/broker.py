"""Apache Kafka as a child process, on loopback."""

import os
import shutil
import subprocess
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from types import MappingProxyType
from typing import Self

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.local.child_processes import ORPHAN_SECONDS, Child, describe_exit, stop_all
from crawlpipe.runtime.local.files import using
from crawlpipe.runtime.local.kafka import crash_recovery as fencing
from crawlpipe.runtime.local.kafka.broker_log import BrokerLog
from crawlpipe.runtime.local.kafka.class_archive import ClassArchive
from crawlpipe.runtime.local.kafka.jars import class_path, discard_damaged, pinned_jars
from crawlpipe.runtime.local.kafka.java import find_java
from crawlpipe.runtime.local.kafka.properties import STORAGE, format_storage, server_properties, write_properties
from crawlpipe.runtime.local.kafka.warmup import request_coordinators
from crawlpipe.runtime.local.locks import lock
from crawlpipe.runtime.local.ports import LOOPBACK, any_port, exact_port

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

    def __init__(
        self, folder: Path, port: int | None = None, properties: Mapping[str, str] = MappingProxyType({})
    ) -> None:
        self._home = folder.absolute() / "kafka"
        self._port = port
        self._properties = properties
        self._child: Child | None = None
        self._jvm: list[str]
        self._archive: ClassArchive
        self._held = ExitStack()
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
        """Start the JVM and return, so that the caller can work while it boots."""
        if self.alive():
            return
        self.stop()
        java, jars = find_java(), class_path(pinned_jars())
        with using(self._home), ExitStack() as held:
            ownership = self._take_home(held)
            properties = self._configure(held)
            self._jvm = [str(java), *_JVM_OPTIONS, "-cp", os.pathsep.join(map(str, jars))]
            self._archive = ClassArchive(self._jvm, [java, *jars], self._home / "classes.txt")
            if fencing.needs_fencing(self._home / STORAGE):
                self._fence(properties, ownership)
            if self.log.exists():
                self.log.replace(self.log.with_name("broker.previous.log"))
            self._child = self._spawn(properties, self.log, ownership)
            self._held = held.pop_all()

    def wait_ready(self) -> None:
        deadline = time.monotonic() + MAX_START_SECONDS
        while self._launched().alive() and time.monotonic() < deadline:
            if BrokerLog.read(self.log).ready:
                self._warm_up()
                return
            time.sleep(0.02)
        cause = f"it was not ready after {MAX_START_SECONDS} s" if self.alive() else self.cause_of_death()
        if BrokerLog.read(self.log).jvm_crashed:  # As it does on a damaged archive.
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
        """Shut down cleanly if that is quick, or else kill it: what it acknowledged is in its files either way."""
        with self._held:
            if child := self._child:
                served = child.alive() and BrokerLog.read(self.log).ready
                stop_all([child], MAX_STOP_SECONDS if served else 0)
                if served:
                    self._archive.build_in_background()

    def cause_of_death(self) -> str:
        """Why a broker that is no longer alive ended, as a clause."""
        log = BrokerLog.read(self.log)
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

    def _launched(self) -> Child:
        if self._child is None:
            raise RuntimeError("The broker has not been launched.")
        return self._child

    def _take_home(self, held: ExitStack) -> int:
        # The JVM inherits this lock, so a broker whose parent was killed a moment ago is waited for.
        ownership = lock(self._home / "lock", MAX_HANDOVER_SECONDS)
        if ownership is None:
            raise CrawlpipeError(f"Another broker is using {self._home}.")
        held.enter_context(ownership)
        if self._disk_full():
            raise CrawlpipeError(f"The local broker cannot start: the disk that holds {self._home} is full.")
        return ownership.fileno()

    def _configure(self, held: ExitStack) -> dict[str, str]:
        port = exact_port(self._port) if self._port is not None else any_port(DEFAULT_PORT)
        held.callback(port.release)
        controller = any_port()
        held.callback(controller.release)
        self._port = port.number
        properties = server_properties(port.number, controller.number, self._properties)
        format_storage(self._home / STORAGE, properties)
        return properties

    def _fence(self, properties: Mapping[str, str], ownership: int) -> None:
        log = self._home / "fencing.log"
        session = int(properties["broker.session.timeout.ms"]) / 1000
        controller = self._spawn(fencing.controller_only(properties), log, ownership, fencing.JVM_OPTION)
        try:
            fencing.wait_until_fenced(controller, log, self._home / STORAGE, session)
        finally:
            controller.kill()

    def _spawn(self, properties: Mapping[str, str], log_path: Path, ownership: int, *options: str) -> Child:
        write_properties(self._home / "server.properties", properties)
        with log_path.open("wb") as log:
            return Child(
                [*self._jvm, *self._archive.options(), *options, "kafka.Kafka", "server.properties"],
                cwd=self._home,
                env={**os.environ, "LC_ALL": "C.UTF-8"},  # Java reads file names in the locale's encoding.
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[ownership],
            )

    def _warm_up(self) -> None:
        if self._port and "listeners" not in self._properties:  # Other listeners may not speak plain text.
            request_coordinators(self._port)

    def _disk_full(self) -> bool:
        return self._home.exists() and shutil.disk_usage(self._home).free < MIN_FREE_BYTES
