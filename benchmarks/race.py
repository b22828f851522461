"""Runs crawlers in turn on one job. A ratio compares runs of one round."""

import itertools
import shutil
import statistics
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from benchmarks.crawlers import CRAWLPIPE, Crawlers
from benchmarks.meters import Measured, measure
from benchmarks.nginx import Site
from crawlpipe.runtime.local.kafka.broker import LocalBroker

Runs = Mapping[str, list[Measured]]


def spread(values: Iterable[float], digits: int = 2) -> str:
    ordered = sorted(values)
    return f"{statistics.median(ordered):.{digits}f} ({ordered[0]:.{digits}f} to {ordered[-1]:.{digits}f})"


def cpu_per_page(run: Measured) -> float:
    return 1000 * run.cpu / run.pages


def rate(run: Measured) -> float:
    return run.pages / run.seconds


def race(crawlers: Crawlers, site: Site, hosts: int, folder: Path, rounds: int) -> Runs:
    """Each crawler must ask for the same pages, once each. Its last data folder is kept."""
    runs, expected = defaultdict(list), None
    for _, (name, argv) in itertools.product(range(rounds), crawlers.items()):
        shutil.rmtree(folder / name, ignore_errors=True)
        runs[name].append(measure([*argv, *site.seeds(hosts)], site, folder / name))
        asked = Counter((hit.address, hit.path) for hit in site.hits() if hit.path != "/robots.txt")
        if asked != (expected := expected or asked) or max(asked.values()) > 1:
            raise SystemExit(
                f"{name} did not fetch the same pages, once each: {(asked - expected) + (expected - asked)}"
            )
        if (output := folder / name / "pages.jsonl").exists():
            _check_and_delete(name, output, asked.total())
    return runs


def report(runs: Runs) -> Iterator[str]:
    """Each line ends with the first crawler's figures as multiples of this one's."""
    ours = next(iter(runs.values()))
    for name, theirs in runs.items():
        broker = spread(1000 * run.broker_cpu / run.pages for run in theirs)
        yield (
            f"{name}: {theirs[0].pages} pages; {spread(map(cpu_per_page, theirs))} ms of CPU each, broker {broker}; "
            f"{spread(map(rate, theirs), 0)} pages/s; {spread(run.cpu / run.seconds for run in theirs)} cores busy; "
            f"first request after {spread(run.start_seconds for run in theirs)} s; "
            f"CPU ratio {spread(cpu_per_page(a) / cpu_per_page(b) for a, b in zip(ours, theirs, strict=True))}; "
            f"rate ratio {spread(rate(a) / rate(b) for a, b in zip(ours, theirs, strict=True))}"
        )


def export(runs: Runs, folder: Path) -> str:
    """Times the export of crawlpipe's last run, which must hold every page."""
    data, output = folder / "crawlpipe" / "crawl-data", folder / "pages.jsonl"
    with LocalBroker(data) as broker:
        began = time.monotonic()
        argv = [*CRAWLPIPE, "export", "benchmark", "--broker", broker.address, "--out", output]
        subprocess.run(argv, check=True, capture_output=True)
        seconds = time.monotonic() - began
    stored, written = sum(path.stat().st_size for path in data.glob("kafka/data/crawl.*/*.log")), output.stat().st_size
    _check_and_delete("crawlpipe", output, runs["crawlpipe"][-1].pages)
    return f"export: {seconds:.1f} s for {written / 1e6:.0f} MB; topics: {stored / 1e6:.0f} MB"


def _check_and_delete(name: str, output: Path, pages: int) -> None:
    with output.open("rb") as lines:
        if (written := sum(1 for _ in lines)) != pages:
            raise SystemExit(f"{name} fetched {pages} pages, and wrote {written}.")
    output.unlink()
