"""Resolves a call's broker, data folder and settings. What is left out comes from the environment."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from crawlpipe.api.arguments import parse_argument, parse_config
from crawlpipe.inputs.flag_values import parse_broker, parse_prefix
from crawlpipe.runtime.target import DEFAULT_DATA, DEFAULT_PREFIX, ClusterTarget


def resolve_target(
    broker: str | None,
    data: str | os.PathLike[str] | None,
    prefix: str | None,
    config_file: str | os.PathLike[str] | None,
    settings: Mapping[str, Any] | None,
    allow_network: str | Iterable[str] | None = None,
) -> tuple[ClusterTarget, dict[str, Any]]:
    """Returns the target, and the changes to a crawl's settings."""
    config = parse_config(_or_env(config_file, "CONFIG"), settings)
    broker, prefix = _or_env(broker, "BROKER"), _or_env(prefix, "PREFIX")
    target = ClusterTarget(
        None if broker is None else parse_argument("broker", parse_broker, broker),
        Path(_or_env(data, "DATA") or DEFAULT_DATA).expanduser().absolute(),
        DEFAULT_PREFIX if prefix is None else parse_argument("prefix", parse_prefix, prefix),
        config.worker,
        given_keys=config.given_keys,
    )
    return target.allowing(_ranges(_or_env(allow_network, "ALLOW_NETWORK") or ())), config.crawl


def _or_env(value: Any, name: str) -> Any:
    return (os.environ.get(f"CRAWLPIPE_{name}") or None) if value is None else value


def _ranges(value: str | Iterable[str]) -> list[str]:
    texts = [value] if isinstance(value, str) else value
    return [block for text in texts for block in parse_argument("allow_network", str, text).replace(",", " ").split()]
