"""Crawls with no delay, against other crawlers, and the time that a crawl takes to start."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.chart import write_chart
from benchmarks.crawlers import CRAWL, JOBS, with_bare_loop, with_rivals
from benchmarks.nginx import Site
from benchmarks.race import cpu_per_page, export, race, report, spread
from benchmarks.real_pages import lay_out, serving_real_pages
from crawlpipe.runtime.local.kafka.broker import LocalBroker

CHART = Path(__file__).parent.parent / "docs" / "images" / "cpu-per-page.svg"
HOSTS, PAGES_PER_HOST = 200, 25


def real_https(pages: list[bytes], folder: Path, rounds: int) -> Iterator[str]:
    """Real pages over HTTPS, on 200 hosts with one connection each. It redraws the manual's chart."""
    lay_out(pages, folder, HOSTS, PAGES_PER_HOST)
    with serving_real_pages(folder, HOSTS, "https") as site:
        runs = race(with_rivals("real", folder), site, HOSTS, folder, rounds)
    yield from report(runs)
    write_chart(CHART, {name: statistics.median(map(cpu_per_page, each)) for name, each in runs.items()})
    yield export(runs, folder)


def real_http(pages: list[bytes], folder: Path, rounds: int) -> Iterator[str]:
    """The same over plain HTTP, against the bare loop."""
    lay_out(pages, folder, HOSTS, PAGES_PER_HOST)
    with serving_real_pages(folder, HOSTS, "http") as site:
        yield from report(race(with_bare_loop("real"), site, HOSTS, folder, rounds))


def markdown(pages: list[bytes], folder: Path, rounds: int) -> Iterator[str]:
    """Real pages over HTTPS with their main text as Markdown, against a bare loop that calls the same function."""
    lay_out(pages, folder, HOSTS // 2, PAGES_PER_HOST)
    with serving_real_pages(folder, HOSTS // 2, "https") as site:
        yield from report(race(with_bare_loop("markdown"), site, HOSTS // 2, folder, rounds))


def eight_hosts(site: Site, folder: Path, rounds: int) -> Iterator[str]:
    """The manuals on 8 hosts, with 8 connections each."""
    yield from report(race(with_rivals("manuals", folder), site, 8, folder, rounds))


def one_host(site: Site, folder: Path, rounds: int) -> Iterator[str]:
    """The manuals on one host, with 8 connections."""
    yield from report(race(with_rivals("manuals", folder), site, 1, folder, rounds))


def two_workers(site: Site, folder: Path, rounds: int) -> Iterator[str]:
    """The 8 hosts again, with two workers and with one."""
    crawlers = {"two workers": [*JOBS["manuals"], "--workers", 2], "one worker": JOBS["manuals"]}
    yield from report(race(crawlers, site, 8, folder, rounds))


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
