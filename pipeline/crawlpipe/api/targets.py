"""Where a call works. What the caller leaves out comes from the environment, as it does for a command."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from crawlpipe.api.arguments import checked, config_of
from crawlpipe.http_client.address_guard import AddressGuard
from crawlpipe.inputs.flag_values import read_broker, read_prefix
from crawlpipe.runtime.services import DEFAULT_DATA, DEFAULT_PREFIX, Target


class Connection(NamedTuple):
    broker: str | None
    data: str | os.PathLike[str] | None
    prefix: str | None
    config: str | os.PathLike[str] | None


def target_of(
    given: Connection, settings: Mapping[str, Any] | None, allow_network: str | Iterable[str] | None = None
) -> tuple[Target, dict[str, Any]]:
    """The target, and the changes to a crawl's settings."""
    config = config_of(_or_twin(given.config, "CONFIG"), settings)
    broker, prefix = _or_twin(given.broker, "BROKER"), _or_twin(given.prefix, "PREFIX")
    network = config.worker.network
    network = replace(network, allow=(*network.allow, *_ranges(_or_twin(allow_network, "ALLOW_NETWORK") or ())))
    AddressGuard(network.allow)
    target = Target(
        None if broker is None else checked("broker", read_broker, broker),
        Path(_or_twin(given.data, "DATA") or DEFAULT_DATA).expanduser().absolute(),
        DEFAULT_PREFIX if prefix is None else checked("prefix", read_prefix, prefix),
        replace(config.worker, network=network),
    )
    return target, config.crawl


def _or_twin(value: Any, name: str) -> Any:
    return (os.environ.get(f"CRAWLPIPE_{name}") or None) if value is None else value


def _ranges(given: str | Iterable[str]) -> list[str]:
    texts = [given] if isinstance(given, str) else given
    return [block for text in texts for block in checked("allow_network", str, text).replace(",", " ").split()]
