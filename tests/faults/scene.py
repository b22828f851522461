"""What the faults act on, and the record of each."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random

from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.produce.record_batches import partition_of
from crawlpipe.runtime.local.kafka.broker import LocalBroker
from tests.faults.aim import Aim
from tests.faults.crawls import Crawls
from tests.faults.fleet import Fleet, until
from tests.faults.index_crawls import IndexCrawls
from tests.faults.server import Servers
from tests.faults.sites import HOSTS, Sites
from tests.faults.store_faults import FATES
from tests.support.links import Link
from tests.support.wall_clock import WallClock

PARTITIONS = 6

_PARTITION_OF_HOST = [partition_of(Sites.address(host), PARTITIONS) for host in range(HOSTS)]


@dataclass
class Fault:
    kind: str
    at: float
    victims: tuple[int, ...] = ()  # The workers that got no chance to finish what they had in hand.
    struck: float = 0.0  # They start no request after this, until the fault is over.
    over: float = 0.0
    resumed: float | None = None  # Seconds until the last partition was fetched from again.
    detail: str = ""
    clock_offset: float | None = None  # How far ahead the workers' clock is from now on.


@dataclass(frozen=True)
class Scene:
    random: Random
    fleet: Fleet
    broker: LocalBroker
    link: Link  # Between the workers and the broker.
    clock: WallClock
    aim: Aim
    cluster: Cluster
    sites: Sites
    servers: Servers
    crawls: Crawls
    index_crawls: IndexCrawls
    store_fates: Iterator = field(default_factory=lambda: itertools.cycle(FATES))

    async def resumption(self, fault, since, gone=()):
        """Waits until every partition has had a request after `since`, from a worker that is not gone."""
        log, firsts = self.sites.log, {}
        start = len(log)

        def resumed():
            for request in log[start:]:
                if request.began > since and request.worker and request.worker not in gone:
                    firsts.setdefault(_PARTITION_OF_HOST[request.host], request.began)
            return len(firsts) == PARTITIONS

        await until(resumed, f"fetching to resume after the fault `{fault.kind}`")
        fault.resumed = max(firsts.values()) - since
