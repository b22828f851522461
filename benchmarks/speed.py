"""Crawls of the manuals. Crawlers take turns within each round, and a ratio compares runs of one round."""

import itertools
import shutil
import socket
import statistics
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

from benchmarks.chart import write_chart
from benchmarks.crawlers import CRAWL, CRAWLPIPE, FLAT_OUT, commands
from benchmarks.manuals import Site
from benchmarks.meters import Measured, measure, read, started, wait_for
from crawlpipe.runtime.local.kafka.broker import LocalBroker

CHART = Path(__file__).parent.parent / "docs" / "images" / "cpu-per-page.svg"
DELAY = 0.5
POLITE_SECONDS = 120
BURST_SECONDS = 30  # At first, every host gives its tables of contents, and with them most of its links.

Runs = Mapping[str, list[Measured]]


def spread(values: Iterable[float], digits: int = 2) -> str:
    ordered = sorted(values)
    return f"{statistics.median(ordered):.{digits}f} ({ordered[0]:.{digits}f} to {ordered[-1]:.{digits}f})"


def cpu_per_page(run: Measured) -> float:
    return 1000 * run.cpu / run.pages


def rate(run: Measured) -> float:
    return run.pages / run.seconds


def race(crawlers: Mapping[str, list[object]], site: Site, hosts: int, folder: Path, rounds: int) -> Runs:
    """Each crawler's last folder is kept."""
    runs, expected = defaultdict(list), None
    for _, (name, argv) in itertools.product(range(rounds), crawlers.items()):
        shutil.rmtree(folder / name, ignore_errors=True)
        runs[name].append(measure([*argv, *site.seeds(hosts)], site, folder / name))
        asked = Counter((hit.address, hit.path) for hit in site.hits() if hit.path != "/robots.txt")
        if asked != (expected := expected or asked) or max(asked.values()) > 1:
            raise SystemExit(
                f"{name} did not fetch the same pages, once each: {(asked - expected) + (expected - asked)}"
            )
    return runs


def report(runs: Runs) -> Iterator[str]:
    """Each line ends with the first crawler's figures as multiples of this one's."""
    ours = next(iter(runs.values()))
    for name, theirs in runs.items():
        broker = spread(1000 * run.broker_cpu / run.pages for run in theirs)
        yield (
            f"{name}: {theirs[0].pages} pages; {spread(map(cpu_per_page, theirs))} ms of CPU each, broker {broker}; "
            f"{spread(map(rate, theirs), 0)} pages/s; "
            f"first request after {spread(run.start_seconds for run in theirs)} s; "
            f"CPU ratio {spread(cpu_per_page(a) / cpu_per_page(b) for a, b in zip(ours, theirs, strict=False))}; "
            f"rate ratio {spread(rate(a) / rate(b) for a, b in zip(ours, theirs, strict=False))}"
        )


def eight_hosts(site: Site, folder: Path, rounds: int) -> Iterator[str]:
    """8 hosts, 8 connections each, no delay. The tutorial's Scrapy takes minutes, so it runs once."""
    crawlers = commands(folder)
    slow = {name: crawlers.pop(name) for name in list(crawlers) if "tutorial" in name}
    runs = {**race(crawlers, site, 8, folder, rounds), **race(slow, site, 8, folder, 1)}
    if len({each[0].pages for each in runs.values()}) > 1:
        raise SystemExit("The crawlers did not fetch the same pages.")
    yield from report(runs)
    write_chart(CHART, {name: statistics.median(map(cpu_per_page, each)) for name, each in runs.items()})
    yield _export(folder / "crawlpipe")


def _export(folder: Path) -> str:
    with LocalBroker(folder / "crawl-data") as broker:
        began = time.monotonic()
        argv = [*CRAWLPIPE, "export", "benchmark", "--broker", broker.address, "--out", folder / "pages.jsonl"]
        subprocess.run(argv, check=True, capture_output=True)
        seconds = time.monotonic() - began
    stored = sum(path.stat().st_size for path in folder.glob("crawl-data/kafka/data/crawl.*/*.log"))
    written = (folder / "pages.jsonl").stat().st_size
    return f"export: {seconds:.1f} s for {written / 1e6:.0f} MB; topics: {stored / 1e6:.0f} MB"


def one_host(site: Site, folder: Path, rounds: int) -> Iterator[str]:
    """One host, 8 connections, no delay."""
    crawlers = {name: argv for name, argv in commands(folder).items() if "tutorial" not in name}
    yield from report(race(crawlers, site, 1, folder, rounds))


def two_workers(site: Site, folder: Path, rounds: int) -> Iterator[str]:
    """The 8 hosts again, with two workers and with one."""
    runs = race({"two workers": [*FLAT_OUT, "--workers", 2], "one worker": FLAT_OUT}, site, 8, folder, rounds)
    yield from report(runs)
    yield from (f"{name}: {spread(run.cpu / run.seconds for run in each)} cores busy" for name, each in runs.items())


def polite(site: Site, folder: Path, rounds: int) -> Iterator[str]:
    """100 hosts at the default delay, alone and beside 20 that accept connections and never answer. One round."""
    with ExitStack() as stack:
        mute = [stack.enter_context(socket.create_server((f"127.0.71.{n}", 0))) for n in range(1, 21)]
        for hanging in ([], ["http://{}:{}/".format(*each.getsockname()) for each in mute]):
            site.clear()
            with started([*CRAWL, *site.scattered_seeds(100), *hanging], folder / str(len(hanging))) as process:
                wait_for(site.was_asked, process)
                first = read(process.pid)
                time.sleep(POLITE_SECONDS)
                busy = (read(process.pid).cpu - first.cpu) / POLITE_SECONDS
            whole, later = (_share(site, first.time + skip, first.time + POLITE_SECONDS) for skip in (0, BURST_SECONDS))
            yield f"{len(hanging)} hanging: {whole:.1f}%; after {BURST_SECONDS} s {later:.1f}%; {busy:.2f} cores busy"


def _share(site: Site, start: float, end: float) -> float:
    """The requests in that time, as a percentage of one for each host and delay."""
    times = defaultdict(list)
    for hit in site.hits():
        times[hit.address].append(hit.time)
    shortest = min(after - before for each in times.values() for before, after in itertools.pairwise(each))
    if shortest < DELAY - 0.005:  # nginx reads its clock once for each batch of events.
        raise SystemExit(f"A host was asked again after {shortest:.3f} s.")
    return 100 * sum(start <= at < end for each in times.values() for at in each) / (100 * (end - start) / DELAY)


def start(site: Site, folder: Path, rounds: int) -> Iterator[str]:
    """`crawl` of one page in a new folder, from its launch to its exit, against the broker alone becoming ready."""
    bare, whole = [], []
    for number in range(rounds):
        began = time.monotonic()
        with LocalBroker(folder / f"bare-{number}"):
            bare.append(time.monotonic() - began)
        began = time.monotonic()
        argv = [*CRAWL, "--depth", "0", "--data", folder / f"crawl-{number}", *site.seeds(1)]
        subprocess.run(argv, check=True, capture_output=True)
        whole.append(time.monotonic() - began)
    yield f"broker {spread(bare)} s; crawl {spread(whole)} s; ratio {spread(map(float.__truediv__, whole, bare))}"
