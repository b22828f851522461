"""How near a crawl comes to the rate that the default delay allows."""

import itertools
import socket
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from benchmarks.crawlers import CRAWL, NO_DELAY
from benchmarks.meters import read, started, wait_for
from benchmarks.nginx import Site
from benchmarks.real_pages import lay_out, serving_real_pages
from tests.support.links import linked_broker

DELAY = 0.5
HOSTS, FEW_HOSTS, SECONDS = 100, 40, 60
ROUND_TRIP_SECONDS = 0.05


def polite(pages: list[bytes], folder: Path, rounds: int) -> Iterator[str]:
    """Hosts of real pages over HTTPS, all started together, as a share of the rate that is allowed. One round."""
    lay_out(pages, folder, HOSTS, int(SECONDS / DELAY))
    with serving_real_pages(folder, HOSTS, "https") as site, ExitStack() as stack:
        mute = [stack.enter_context(socket.create_server((f"127.0.71.{n}", 0))) for n in range(1, 21)]
        cases = [
            (HOSTS, "one worker", []),
            (HOSTS, "two workers", ["--workers", "2"]),
            (FEW_HOSTS, "one worker", []),
            (FEW_HOSTS, "beside 20 that never answer", ["http://{}:{}/".format(*each.getsockname()) for each in mute]),
        ]
        for number, (hosts, name, options) in enumerate(cases):
            rate, busy = _crawl_for(SECONDS, [*site.seeds(hosts), *options], site, folder / str(number), DELAY)
            yield f"{hosts} hosts, {name}: {100 * rate / (hosts / DELAY):.1f}%; {busy:.2f} cores busy"


def far_broker(pages: list[bytes], folder: Path, rounds: int) -> Iterator[str]:
    """One host of real pages over HTTPS, with a round trip of 50 ms to the broker. One round."""
    lay_out(pages, folder, 1, 10 * SECONDS)
    with serving_real_pages(folder, 1, "https") as site:
        for delay, options in ((DELAY, []), (0, NO_DELAY)):
            (work := folder / str(delay)).mkdir()
            with linked_broker(work) as (_, link), link.slowed(ROUND_TRIP_SECONDS / 2):
                rate, _ = _crawl_for(SECONDS, [*options, "--broker", link.address, *site.seeds(1)], site, work, delay)
            yield f"delay {delay}: {rate:.2f} pages/s"


def _crawl_for(seconds: float, options: list[str], site: Site, folder: Path, delay: float) -> tuple[float, float]:
    """Returns the requests a second from the first request on, and the cores that the crawl kept busy."""
    site.clear()
    with started([*CRAWL, "--depth", "1", *options], folder, site) as process:
        wait_for(site.was_asked, process)
        first = read(process.pid)
        time.sleep(seconds)
        busy = (read(process.pid).cpu - first.cpu) / seconds
    times = defaultdict(list)
    for hit in (hits := site.hits()):
        times[hit.address].append(hit.time)
    shortest = min(after - before for each in times.values() for before, after in itertools.pairwise(each))
    if shortest < delay - 0.005:  # nginx reads its clock once for each batch of events.
        raise SystemExit(f"A host was asked again after {shortest:.3f} s.")
    return sum(hit.time < hits[0].time + seconds for hit in hits) / seconds, busy
