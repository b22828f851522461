"""Large queues. The crawls are paused or asleep, so no request is made to their loopback addresses."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from ipaddress import IPv4Address
from pathlib import Path

from benchmarks.deployment import Deployment
from benchmarks.meters import read
from benchmarks.nginx import Site
from crawlpipe.model.crawls import Crawl, CrawlState
from crawlpipe.model.seeds import Seed
from crawlpipe.runtime.control.submit import submit_seeds
from crawlpipe.runtime.control.update_crawl import store_crawl, with_changes
from crawlpipe.runtime.local.kafka.broker import LocalBroker

SIZES = (200_000, 2_000_000)
FIRST_HOST = IPv4Address("127.128.0.0")
IDLE_SECONDS = 30


class Queue(Deployment):
    """A broker that holds a crawl's seeds."""

    def fill(self, urls: int, per_host: int, state: CrawlState) -> None:
        async def submit(pipeline):
            await store_crawl(pipeline, with_changes(Crawl("queue"), {"politeness": {"delay": 86_400}}, state))
            seeds = (Seed(f"http://{FIRST_HOST + n // per_host}/articles/{n}.html", "queue") for n in range(urls))
            await submit_seeds(pipeline, seeds)

        self.run(submit)

    def await_admitted(self, urls: int) -> None:
        self.wait_until(lambda pipeline: pipeline.progress.summary(Crawl("queue").id).admitted == urls)


def _cost(worker: subprocess.Popen[str], baseline: float, urls: int) -> tuple[float, float]:
    """Microseconds of the worker's CPU for each URL, less its start; and its peak resident megabytes."""
    peak = next(line for line in Path(f"/proc/{worker.pid}/status").read_text().split("\n") if line.startswith("VmHWM"))
    return 1e6 * (read(worker.pid).cpu - baseline) / urls, int(peak.split()[1]) / 1000


def _start_cost(folder: Path) -> float:
    with LocalBroker(folder) as broker:
        queue = Queue(broker, folder)
        queue.fill(1, 1, "paused")
        with queue.worker() as worker:
            queue.await_admitted(1)
            return read(worker.pid).cpu


def queue(site: Site, folder: Path, rounds: int) -> Iterator[str]:
    """A paused crawl's queue: one worker admits it, and another with an empty disk restores it. One round."""
    baseline = _start_cost(folder / "baseline")
    for per_host in (max(SIZES), 10):
        for urls in SIZES:
            with LocalBroker(folder / "queue") as broker:
                filled = Queue(broker, folder / "queue")
                filled.fill(urls, per_host, "paused")
                with filled.worker() as worker:
                    filled.await_admitted(urls)
                    admit = _cost(worker, baseline, urls)
                with filled.worker() as worker:
                    filled.wait_until_current()
                    restore = _cost(worker, baseline, urls)
            shutil.rmtree(folder / "queue")
            costs = "admit {:.1f} µs each, {:.0f} MB; restore {:.1f} µs each, {:.0f} MB".format(*admit, *restore)
            yield f"{urls:,} URLs on {-(-urls // per_host):,} hosts: {costs}"


def idle(site: Site, folder: Path, rounds: int) -> Iterator[str]:
    """A worker with 100,000 hosts that each have a URL queued, and a delay of a day to sleep through."""
    with LocalBroker(folder) as broker:
        filled = Queue(broker, folder)
        filled.fill(100_000, 1, "running")
        with filled.worker() as worker:
            filled.await_admitted(100_000)
            time.sleep(5)
            before, broker_before = read(worker.pid), read(broker.pid)
            time.sleep(IDLE_SECONDS)
            used, by_broker = read(worker.pid).cpu - before.cpu, read(broker.pid).cpu - broker_before.cpu
    yield f"worker {100 * used / IDLE_SECONDS:.1f}% of a core; broker {100 * by_broker / IDLE_SECONDS:.1f}%"
