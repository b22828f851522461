"""Times a command, and counts the CPU and memory of every process under it."""

import contextlib
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.nginx import Site

MAX_SECONDS = 1800


class Reading(NamedTuple):
    time: float
    cpu: float
    broker_cpu: float


class Measured(NamedTuple):
    """From the first request to the last result."""

    pages: int
    seconds: float
    cpu: float
    broker_cpu: float
    start_seconds: float


def family(pid: int) -> list[psutil.Process]:
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def read(pid: int) -> Reading:
    cpu = broker = 0.0
    for process in family(pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            used = sum(process.cpu_times()[:4])  # With that of the children that it has reaped.
            cpu, broker = cpu + used, broker + used * (process.name() == "java")
    return Reading(time.time(), cpu, broker)


def megabytes(pid: int) -> float:
    """The proportional set size (PSS) of a process and its children, in which shared pages count once."""
    total = 0
    for process in family(pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 1e6


def megabytes_during(work: Callable[[], object], pid: int, pause: float) -> list[float]:
    """Does the work, and returns the samples of a process's `megabytes` that were taken meanwhile."""
    with ThreadPoolExecutor(1) as thread:
        working, samples = thread.submit(work), []
        while not working.done():
            samples.append(megabytes(pid))
            time.sleep(pause)
        working.result()
    return samples


def wait_for(condition: Callable[[], object], process: subprocess.Popen[str], pause: float = 0.002) -> None:
    deadline = time.monotonic() + MAX_SECONDS
    while not condition():
        if process.poll() is not None or time.monotonic() > deadline:
            raise SystemExit(f"{process.args} ended or hung before its work was done: run it by hand to see why.")
        time.sleep(pause)


@contextlib.contextmanager
def started(argv: Sequence[object], folder: Path, site: Site | None = None) -> Iterator[subprocess.Popen[str]]:
    """Runs a command in the folder. It trusts the site's certificate."""
    folder.mkdir(parents=True, exist_ok=True)
    env = {**os.environ, "SSL_CERT_FILE": str(site.ca_file)} if site and site.scheme == "https" else None
    with (folder / "stderr").open("a") as errors:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
        with subprocess.Popen(list(map(str, argv)), cwd=folder, env=env, text=True, **pipes) as process:
            try:
                yield process
            finally:
                process.terminate()


def measure(argv: Sequence[object], site: Site, folder: Path) -> Measured:
    """Each crawler prints its first line when its last result is written."""
    site.clear()
    launched = time.time()
    with started(argv, folder, site) as process:
        wait_for(site.was_asked, process)
        first = read(process.pid)
        if not process.stdout.readline():
            raise SystemExit(f"{argv[0]} failed:\n{(folder / 'stderr').read_text()[-2000:]}")
        last = read(process.pid)
        process.communicate()
    pages = sum(hit.path != "/robots.txt" for hit in site.hits())
    return Measured(pages, *(after - before for before, after in zip(first, last, strict=True)), first.time - launched)
