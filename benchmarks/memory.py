"""A worker's peak memory when many hosts all answer with a large body at once, under the default settings."""

import gzip
import random
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.deployment import Deployment
from benchmarks.manuals import MANUALS
from benchmarks.meters import megabytes, megabytes_during, read
from benchmarks.nginx import NETWORK, Site, running_nginx
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.seeds import Seed
from crawlpipe.runtime.control.submit import submit_seeds
from crawlpipe.runtime.local.kafka.broker import LocalBroker

HOSTS = 300
BODY_BYTES = 5_000_000
SAMPLE_SECONDS = 0.05
FILES = {"random bytes": "random.bin", "HTML": "page.html", "small gzip of HTML": "zipped.html"}
CRAWL = Crawl("memory")


def over_http(site: Site, folder: Path, rounds: int) -> Iterator[str]:
    """Peak PSS of a worker and its children, on 300 hosts that each serve 5 MB over HTTP. One round."""
    return _each_kind("http", folder)


def over_https(site: Site, folder: Path, rounds: int) -> Iterator[str]:
    """Peak PSS of a worker and its children, on 300 hosts that each serve 5 MB over HTTPS. One round."""
    return _each_kind("https", folder)


def _each_kind(scheme: str, folder: Path) -> Iterator[str]:
    _write_files(folder / "site")
    directives = "default_type application/octet-stream; location = /zipped.html { add_header Content-Encoding gzip; }"
    with running_nginx(folder, HOSTS, directives, scheme) as served:
        for kind, name in FILES.items():
            yield f"{kind}: {_measure([root + name for root in served.seeds(HOSTS)], served)}"
            shutil.rmtree(folder / "pipeline")


def _write_files(root: Path) -> None:
    """The HTML is the largest pages of Python's manual, end to end. The gzip repeats 10 KB of that."""
    pages = sorted(MANUALS["python"].glob("library/*.html"), key=lambda page: page.stat().st_size, reverse=True)
    html = b"".join(page.read_bytes() for page in pages)[:BODY_BYTES]
    repeated = html[100_000:110_000] * (BODY_BYTES // 10_000)
    root.mkdir()
    for name, body in zip(FILES.values(), [random.randbytes(BODY_BYTES), html, gzip.compress(repeated)], strict=True):
        (root / name).write_bytes(body)


def _measure(urls: list[str], site: Site) -> str:
    folder, trust = site.folder, ["--set", f"network.ca_file={site.ca_file}"] if site.scheme == "https" else []
    with LocalBroker(folder / "pipeline") as broker:
        deployment = Deployment(broker, folder / "pipeline")
        with deployment.worker("--allow-network", NETWORK, *trust) as worker:
            deployment.wait_until_current()
            before, samples = read(worker.pid), [megabytes(worker.pid)]
            samples += megabytes_during(lambda: _crawl(deployment, urls), worker.pid, SAMPLE_SECONDS)
            after = read(worker.pid)
    return (
        f"peak {max(samples):.0f} MB; {samples[0]:.0f} MB before and "
        f"{samples[-1]:.0f} MB after; {after.time - before.time:.0f} s, and {after.cpu - before.cpu:.0f} s of CPU"
    )


def _crawl(deployment: Deployment, urls: list[str]) -> None:
    """Fetches the URLs and none of their links. Each must succeed at its first try."""

    def has_ended(pipeline: Pipeline) -> bool:
        summary = pipeline.progress.summary(CRAWL.id)
        if summary.done == len(urls) and summary.totals["successful"] != {"http_200": len(urls)}:
            raise SystemExit(f"Not every page was fetched: {summary.totals}")
        if faults := summary.retries["retry_immediately"] | summary.retries["retry_later"]:
            raise SystemExit(f"Some tries failed: {faults}")
        return summary.done == len(urls)

    deployment.run(lambda pipeline: submit_seeds(pipeline, [Seed(url, CRAWL.name, max_depth=0) for url in urls]))
    deployment.wait_until(has_ended)
