"""Presets: named sets of a crawl's settings."""

from collections.abc import Mapping
from typing import Any

from crawlpipe.inputs.config.load import load_config
from crawlpipe.inputs.config.validators import wrong_value

PRESETS = {
    "index": (
        "scope.ignore_parameters=tracking",
        "scope.skip_nofollow=true",
        "scope.sitemaps=true",
        "fetch.types=html,pdf,text",
        "fetch.max_bytes=15MiB",  # A PDF that is cut has no text. With its headers, this much still fits in a message.
        "output.main_text=markdown",
        "output.documents=true",
        "output.body=false",
    ),
}


def parse_preset(name: str) -> str:
    if name not in PRESETS:
        raise wrong_value(" or ".join(PRESETS), name)
    return name


def with_preset(name: str | None, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the changes in a `Config.crawl`, with the preset's value for each setting that they leave out."""
    preset = {} if name is None else load_config(None, PRESETS[name]).crawl
    return {**changes, **{section: values | changes.get(section, {}) for section, values in preset.items()}}
