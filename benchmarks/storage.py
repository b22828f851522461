"""Bytes on the broker and in the local store."""

import random
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.crawlers import CRAWLPIPE
from benchmarks.manuals import MANUALS
from benchmarks.meters import started
from benchmarks.nginx import NETWORK, Site
from benchmarks.scale import FIRST_HOST, Queue
from crawlpipe.runtime.local.kafka.broker import LocalBroker
from crawlpipe.runtime.local.ports import reserve_any_port

QUEUED_URLS, PER_HOST = 100_000, 100


def storage(site: Site, folder: Path, rounds: int) -> Iterator[str]:
    """Bytes for each page of the manuals, and for each queued URL of a paused crawl. Nothing is compacted yet."""
    site.clear()
    with _broker(folder / "pages") as broker:
        options = ["--allow-network", NETWORK, "--set", "politeness.delay=0", "--data", folder / "pages"]
        argv = [*CRAWLPIPE, "crawl", *site.seeds(2), "--broker", broker.address, *options]
        subprocess.run(list(map(str, argv)), check=True, capture_output=True)
    paths = [hit.path for hit in site.hits() if hit.path != "/robots.txt"]
    count, size = len(paths), sum(map(_size, paths))
    yield f"{count:,} pages of {size // count:,} bytes: {_bytes(folder / 'pages', count)}"
    with _broker(folder / "queue") as broker:
        _queue_urls(broker, folder / "queue")
    yield f"{QUEUED_URLS:,} queued URLs of about 80 characters: {_bytes(folder / 'queue', QUEUED_URLS)}"


def _broker(folder: Path) -> LocalBroker:
    folder.mkdir()
    (port := reserve_any_port()).release()
    return LocalBroker(folder, port.number, {"log.cleaner.backoff.ms": "3600000"})


def _queue_urls(broker: LocalBroker, folder: Path) -> None:
    """Half of each URL is random, so that it compresses no better than real ones do."""
    noise, target = random.Random(1), ["--broker", broker.address]
    urls = (
        f"http://{FIRST_HOST + n // PER_HOST}/articles/2026/{noise.randbytes(20).hex()}.html"
        for n in range(QUEUED_URLS)
    )
    (folder / "seeds.txt").write_text("\n".join(urls))
    queue = Queue(broker, folder)
    queue.fill(0, 1, "paused")
    seed = [*CRAWLPIPE, "seed", "--name", "queue", "--seeds", folder / "seeds.txt", *target]
    subprocess.run(list(map(str, seed)), check=True, capture_output=True)
    with started([*CRAWLPIPE, "worker", *target, "--data", folder], folder):
        queue.await_admitted(QUEUED_URLS)


def _size(path: str) -> int:
    manual, _, rest = path.removeprefix("/").partition("/")
    return file.stat().st_size if manual in MANUALS and (file := MANUALS[manual] / rest).is_file() else 0


def _bytes(folder: Path, count: int) -> str:
    sizes: Counter[str] = Counter()
    for segment in folder.glob("kafka/data/crawl.*/*.log"):
        sizes[segment.parent.name.rpartition("-")[0]] += segment.stat().st_size
    sizes["local store"] = sum(store.stat().st_size for store in folder.glob("workers/*/*.sqlite"))
    return ", ".join(f"{name} {size // count:,}" for name, size in sizes.most_common() if size >= count)
