"""Renders this project's manual as a docsify site, each page under many folders, on four hosts."""

import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil

from benchmarks.crawlers import RIVALS
from benchmarks.deployment import Deployment
from benchmarks.meters import megabytes_during, read, started, wait_for
from benchmarks.nginx import NETWORK, Site, running_nginx
from benchmarks.race import spread
from crawlpipe.agents.render.browser import TABS_PER_CORE
from crawlpipe.agents.render.chromium import find_browser
from crawlpipe.inputs.config.load import apply_changes, load_config
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.seeds import Seed
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.processors.cores import usable_cores
from crawlpipe.runtime.control.submit import submit_seeds
from crawlpipe.runtime.control.update_crawl import store_crawl
from crawlpipe.runtime.local.kafka.broker import LocalBroker

ROOT = Path(__file__).parent.parent
DOCSIFY = ROOT / "tests/support/apps/node_modules/docsify/dist"
HOSTS = 4
CPU_PAGES = 200
MEMORY_STEPS = range(200, 1201, 200)
SAMPLE_SECONDS = 1.0
# A page that lacks its heading fails, and so stops the benchmark.
SETTINGS = ("render.mode=auto", "render.wait_for=.markdown-section h1", "politeness.delay=0")

_SHELL = """<!doctype html><meta charset="utf-8"><link rel="stylesheet" href="/dist/themes/core.min.css">
<div id="app"></div><script>window.$docsify = {routerMode: "history", noEmoji: true}</script>
<script src="/dist/docsify.min.js"></script>"""
_ROUTES = r"""
types { text/html html; text/css css; text/javascript js; text/plain md; }
location ~ ^/\d+(/.+\.md)$ { try_files /docs$1 =404; }
location ~ ^/\d+/[^.]+$ { try_files /index.html =404; }
"""


def render_cpu(site: Site, folder: Path, rounds: int) -> Iterator[str]:
    """Milliseconds of CPU for a rendered page, in every process, until the last result. Ours includes the broker."""
    runs = defaultdict(list)
    with _docsify(folder, CPU_PAGES) as (served, urls):
        for number in range(rounds):
            runs["crawlpipe"].append(_crawlpipe_cpu(folder / str(number), urls))
            for contexts in ("clean", "shared"):
                runs[f"Playwright, {contexts} context"].append(_plain_cpu(folder / "plain", served, contexts, urls))
    for name, seconds in runs.items():
        ratios = (ours / theirs for ours, theirs in zip(runs["crawlpipe"], seconds, strict=True))
        yield f"{name}: {spread((1000 * each / len(urls) for each in seconds), 0)}; ours against it {spread(ratios)}"


def render_memory(site: Site, folder: Path, rounds: int) -> Iterator[str]:
    """PSS of one worker with its browser, on the way to each count of renders. One round."""
    with _docsify(folder, MEMORY_STEPS[-1]) as (_, urls), _worker(folder / "pipeline") as (deployment, pid):
        for end in MEMORY_STEPS:
            crawl = partial(_crawl, deployment, urls[end - MEMORY_STEPS.step : end], end)
            samples = megabytes_during(crawl, pid, SAMPLE_SECONDS)
            alone = psutil.Process(pid).memory_full_info().pss / 1e6
            yield f"to {end:,} renders: {spread(samples, 0)} MB; the worker alone then has {alone:.0f} MB"


@contextmanager
def _docsify(folder: Path, count: int) -> Iterator[tuple[Site, list[str]]]:
    if not (DOCSIFY.exists() and find_browser()):
        raise SystemExit("The benchmark needs `make apps`, and Debian's chromium-headless-shell.")
    (root := folder / "site").mkdir()
    (root / "index.html").write_text(_SHELL)
    (root / "dist").symlink_to(DOCSIFY)
    (root / "docs").symlink_to(ROOT / "docs")
    names = sorted(page.stem for page in (ROOT / "docs").glob("*.md"))
    with running_nginx(folder, HOSTS, _ROUTES) as served:
        roots = served.seeds(HOSTS)
        yield served, [f"{roots[n % HOSTS]}{n}/{names[n % len(names)]}" for n in range(count)]


@contextmanager
def _worker(folder: Path) -> Iterator[tuple[Deployment, int]]:
    with LocalBroker(folder) as broker:
        deployment = Deployment(broker, folder)
        deployment.run(lambda pipeline: pipeline.require("render"))
        with deployment.worker("--allow-network", NETWORK) as worker:
            deployment.wait_until_current()
            settings = apply_changes(CrawlSettings(), load_config(None, SETTINGS).crawl)
            deployment.run(lambda pipeline: store_crawl(pipeline, Crawl("app", settings=settings)))
            yield deployment, worker.pid


def _crawl(deployment: Deployment, urls: list[str], total: int) -> None:
    def has_finished(pipeline: Pipeline) -> bool:
        summary = pipeline.progress.summary(Crawl("app").id)
        if summary.totals.get("failure"):
            raise SystemExit(f"Pages failed: {json.dumps(summary.totals)}")
        return sum(summary.totals.get("successful", {}).values()) >= total

    deployment.run(lambda pipeline: submit_seeds(pipeline, [Seed(url, "app", max_depth=0) for url in urls]))
    deployment.wait_until(has_finished, 0.5)


def _crawlpipe_cpu(folder: Path, urls: list[str]) -> float:
    with _worker(folder) as (deployment, pid):
        before = read(pid).cpu + read(os.getpid()).broker_cpu
        _crawl(deployment, urls, len(urls))
        return read(pid).cpu + read(os.getpid()).broker_cpu - before


def _plain_cpu(folder: Path, served: Site, contexts: str, urls: list[str]) -> float:
    served.clear()
    argv = [sys.executable, RIVALS / "plain_playwright.py", find_browser(), TABS_PER_CORE * usable_cores(), contexts]
    with started([*argv, *urls], folder) as process:
        wait_for(served.was_asked, process)
        before = read(process.pid).cpu
        if not process.stdout.readline():
            raise SystemExit(f"Playwright failed:\n{(folder / 'stderr').read_text()[-2000:]}")
        used = read(process.pid).cpu - before
        process.communicate()
    return used
