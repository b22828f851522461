"""The worker processes of the fault suite."""

import asyncio
import itertools
import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.commands import COMMAND

SIZE = 3
CLASSIFY_SECONDS = 3
MAX_WAIT_SECONDS = 120


class Stuck(Exception):
    pass


async def until(condition, what):
    try:
        async with asyncio.timeout(MAX_WAIT_SECONDS):
            while not condition():
                await asyncio.sleep(0.05)
    except TimeoutError:
        raise Stuck(f"Waited {MAX_WAIT_SECONDS} s for {what}.") from None


@dataclass
class Worker:
    process: subprocess.Popen
    folder: Path
    log: Path

    @property
    def pid(self):
        return self.process.pid

    @property
    def ended(self):
        return self.process.poll() is not None


class Fleet:
    """A new worker takes over a folder that no other has, with whatever an earlier one left there."""

    def __init__(self, installation, ca_file):
        self._installation, self._deaths_allowed = installation, False
        processors = Path(__file__).with_name("processors.py")
        settings = f"processors={processors}", f"network.ca_file={ca_file}", f"classify.timeout={CLASSIFY_SECONDS}"
        self._flags = [word for setting in settings for word in ("--set", setting)]
        self.live, self._started = [], []
        paths = installation.env.get("PYTHONPATH"), str(Path(__file__).parents[2])  # The processors import `tests`.
        installation.env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self._started:
            worker.process.kill()
            worker.process.wait()

    @property
    def pids(self):
        return tuple(worker.pid for worker in self.live)

    def start(self, change_stores=lambda files: None):
        """`change_stores` is given the files of the documents agent's stores in the new worker's folder."""
        home, taken = self._installation.folder, {worker.folder for worker in self._started if not worker.ended}
        folder = next(path for n in itertools.count() if (path := home / f"worker-{n}") not in taken)
        change_stores(sorted(folder.glob("workers/*/*document-state*")))
        log = home / f"worker.{len(self._started):03}.log"
        with log.open("w") as output:
            argv = [*COMMAND, "worker", "--data", folder, *self._flags]
            process = subprocess.Popen(argv, env=self._installation.env, stdout=output, stderr=output)
        worker = Worker(process, folder, log)
        self._started.append(worker)
        self.live.append(worker)
        return worker

    async def running(self):
        await until(lambda: all("Running" in each.log.read_text() for each in self.live), "workers to start")

    def replace_ended(self):
        """Starts a worker for each that has ended, and returns those."""
        ended = [worker for worker in self.live if worker.ended]
        for worker in ended:
            self.live.remove(worker)
            self.start()
        return ended

    @contextmanager
    def deaths_allowed(self):
        self._deaths_allowed = True
        try:
            yield
        finally:
            self._deaths_allowed = False

    async def watch(self):
        """No fault may take a worker down but the one that it is aimed at."""
        while True:
            for worker in self.live:
                if worker.ended and not self._deaths_allowed:
                    code = worker.process.returncode
                    raise Stuck(f"A worker ended by itself, with code {code}:\n{worker.log.read_text()}")
            await asyncio.sleep(0.2)
