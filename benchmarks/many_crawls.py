"""What other crawls, finished or open, add to a worker's CPU for a page.

Each case has a pipeline of its own. The same pages are fetched on it when it is new, and again under the case's load,
so that a ratio compares runs that are close in time.
"""

import itertools
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.deployment import Deployment
from benchmarks.manuals import manual_pages
from benchmarks.meters import read
from benchmarks.nginx import NETWORK, Site
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.seeds import Seed
from crawlpipe.runtime.control.submit import submit_seeds
from crawlpipe.runtime.control.update_crawl import store_settings
from crawlpipe.runtime.local.kafka.broker import LocalBroker

PAGES, WARM_UP_PAGES = 6000, 300
CRAWLS_IN_ALL, HOSTS_IN_ALL = 10_000, 100
CRAWLS_ON_HOST = 2000
SETTINGS = {"politeness": {"delay": 0, "connections": 8}, "scope": {"max_depth": 0}}


def many_crawls(site: Site, folder: Path, rounds: int) -> Iterator[str]:
    """CPU of a worker and its children for 6,000 manual pages on one host, given as seeds. One round."""
    cases = {  # The other crawls' seeds, and how many crawls share the measured pages.
        f"after {CRAWLS_IN_ALL:,} finished crawls": (_others(site, CRAWLS_IN_ALL, HOSTS_IN_ALL), 1),
        f"beside {CRAWLS_ON_HOST:,} finished crawls on its host": (_others(site, CRAWLS_ON_HOST, 1), 1),
        f"beside {CRAWLS_ON_HOST:,} open crawls on its host": (_others(site, CRAWLS_ON_HOST, 1, every=86_400), 1),
        f"spread over {CRAWLS_ON_HOST:,} crawls on its host": ([], CRAWLS_ON_HOST),
    }
    for name, (others, crawls) in cases.items():
        new, loaded = _compare(site, folder / "pipeline", others, crawls)
        shutil.rmtree(folder / "pipeline")
        yield f"{name}: {loaded:.2f} ms a page, and {new:.2f} when new; ratio {loaded / new:.2f}"


def _others(site: Site, crawls: int, hosts: int, every: float | None = None) -> list[Seed]:
    """Crawls of one page each. The first host is the measured one."""
    urls = itertools.islice(itertools.cycle(site.seeds(hosts)), crawls)
    return [Seed(url, f"other-{number}", every=every) for number, url in enumerate(urls)]


def _pages(site: Site, count: int, name: str, crawls: int = 1) -> list[Seed]:
    """The manuals' pages on the first host, over and over, each time under another query."""
    (root,), paths = site.seeds(1), itertools.islice(itertools.cycle(manual_pages()), count)
    return [Seed(f"{root}{path}?{number}", f"{name}-{number % crawls}") for number, path in enumerate(paths)]


def _compare(site: Site, folder: Path, others: Sequence[Seed], crawls: int) -> tuple[float, float]:
    with LocalBroker(folder) as broker:
        deployment = Deployment(broker, folder)
        with deployment.worker("--allow-network", NETWORK) as worker:
            _crawl(deployment, worker.pid, _pages(site, WARM_UP_PAGES, "warm-up"))
            new = _crawl(deployment, worker.pid, _pages(site, PAGES, "new"))
            if others:
                _crawl(deployment, worker.pid, others)
            return new, _crawl(deployment, worker.pid, _pages(site, PAGES, "loaded", crawls))


def _crawl(deployment: Deployment, pid: int, seeds: Sequence[Seed]) -> float:
    """Returns the milliseconds of CPU for each page, from the first seed until each crawl has finished or waits."""
    pending = list({seed.crawl: seed for seed in seeds}.values())
    names = [seed.crawl for seed in pending]
    deployment.run(lambda pipeline: store_settings(pipeline, names, SETTINGS))
    deployment.wait_until_current()

    def all_ended(pipeline: Pipeline) -> bool:
        while pending and _has_ended(pipeline, pending[-1], len(seeds) // len(names)):
            pending.pop()
        return not pending

    before = read(pid).cpu
    deployment.run(lambda pipeline: submit_seeds(pipeline, seeds))
    deployment.wait_until(all_ended)
    return 1000 * (read(pid).cpu - before) / len(seeds)


def _has_ended(pipeline: Pipeline, seed: Seed, pages: int) -> bool:
    crawl = Crawl(seed.crawl)
    summary = pipeline.progress.summary(crawl.id)
    if summary.done >= pages and summary.totals["successful"] != {"http_200": pages}:
        raise SystemExit(f"The crawl {crawl.name} did not fetch its {pages} pages: {summary.totals}")
    return summary.done == pages and (seed.every is not None or pipeline.is_finished(crawl))
