"""Where a command works, and the settings of any workers that it starts."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from crawlpipe.http_client.address_guard import AddressGuard
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.model.urls import hostname_of, origin_of
from crawlpipe.model.worker_settings import WorkerSettings
from crawlpipe.monitoring.dashboard.addresses import ListenAddress
from crawlpipe.runtime.local.setups import Setup

DEFAULT_DATA = Path("crawl-data")
DEFAULT_PREFIX = Cluster.prefix


@dataclass(frozen=True)
class ClusterTarget:
    """Where a command works: on an existing cluster, or else on the local broker of a data folder."""

    broker: str | None = None
    data: Path = DEFAULT_DATA
    prefix: str = DEFAULT_PREFIX
    settings: WorkerSettings = field(default_factory=WorkerSettings)
    http: ListenAddress | None = None
    given_keys: frozenset[str] = frozenset()  # The settings that the user gave, even if as `none`.
    seed_hosts: tuple[str, ...] = ()  # The entries of `network.allow` that come from typed URLs.
    functions: tuple[str, ...] = ()  # The names of the processors that were passed to `crawlpipe.crawl`.

    def cluster(self, address: str) -> Cluster:
        return Cluster(address, self.prefix, self.settings.kafka, local=self.broker is None)

    def allowing(self, ranges: Iterable[str]) -> "ClusterTarget":
        """Returns this target with more entries in `network.allow`. Raises UsageError for a malformed one."""
        network = structs.replace(self.settings.network, allow=(*self.settings.network.allow, *ranges))
        AddressGuard(network.allow)
        return replace(self, settings=structs.replace(self.settings, network=network))

    def allowing_seed_hosts(self, urls: Iterable[str]) -> "ClusterTarget":
        """Returns this target with the hostname and port of each URL that the user typed in `network.allow`."""
        endpoints = tuple(dict.fromkeys(map(_endpoint, urls)))
        return replace(self, seed_hosts=endpoints).allowing(endpoints)

    def given_setup(self) -> Setup:
        ranges = tuple(each for each in self.settings.network.allow if each not in self.seed_hosts)
        processors = tuple(map(_anchored, self.settings.processors))
        return Setup(
            self.seed_hosts,
            ranges if ranges or "network.allow" in self.given_keys else None,
            processors if processors or self.functions or "processors" in self.given_keys else None,
            self.functions,
        )

    def with_setup(self, setup: Setup) -> "ClusterTarget":
        """Returns this target with the setup's further addresses, and its processors if there are none yet."""
        settings = structs.replace(self.settings, processors=self.settings.processors or setup.processors or ())
        more = [each for each in setup.addresses if each not in settings.network.allow]
        return replace(self, settings=settings).allowing(more)


def _anchored(processor: str) -> str:
    """Adds the working folder to a module that lies in it, so that it loads from any other. Files are absolute."""
    top = processor.partition(":")[0].partition(".")[0]
    return os.path.abspath(processor) if os.path.isdir(top) or os.path.isfile(f"{top}.py") else processor


def _endpoint(url: str) -> str:
    hostname = hostname_of(url)
    port = origin_of(url).partition(f"//{hostname}:")[2]
    return f"{hostname}:{port or (443 if url.startswith('https:') else 80)}"
