"""Parses a caller's settings, seeds and processors, so that a wrong one is refused before anything starts."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from crawlpipe.inputs.config.assignments import FLAG
from crawlpipe.inputs.config.load import Config, load_config
from crawlpipe.inputs.config.presets import parse_preset, with_preset
from crawlpipe.inputs.pasted_urls import parse_pasted_url
from crawlpipe.inputs.seeds.line_seeds import MAX_ROW_BYTES
from crawlpipe.model.errors import UsageError
from crawlpipe.model.seeds import Seed, parse_seed
from crawlpipe.processors.chains import Processor, Processors
from crawlpipe.processors.loading import load_processors

_T = TypeVar("_T")


def parse_argument(argument: str, parse: Callable[[str], _T], value: object) -> _T:
    if not isinstance(value, str):
        raise UsageError(f"{argument}: expected a string, not {type(value).__name__}.")
    try:
        return parse(value)
    except ValueError as error:
        raise UsageError(f"{argument}: {error}.") from None


def parse_config(file: str | os.PathLike[str] | None, settings: Mapping[str, Any] | None) -> Config:
    """Loads the config file, and then the settings. Each is parsed as a `--set` flag, and so by the same rules."""
    if not isinstance(settings, Mapping | None):
        raise UsageError(f"settings: expected a dict, not {type(settings).__name__}.")
    flags = [f"{key}={_as_json(key, value)}" for key, value in (settings or {}).items()]
    try:
        return load_config(Path(file).expanduser() if file else None, flags)
    except UsageError as error:
        message = str(error)
        raise UsageError(message.replace(FLAG, "settings", 1) if message.startswith(FLAG) else message) from None


def add_preset(preset: str | None, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the changes to a crawl's settings, on top of the preset's."""
    return with_preset(None if preset is None else parse_argument("preset", parse_preset, preset), changes)


def parse_seeds(value: object) -> Iterator[Seed]:
    """Yields the seeds. An unusable URL is no error here: it ends as `invalid_url`, like any other seed's."""
    if hasattr(value, "columns"):  # Looping over a data frame gives its headings.
        raise UsageError("seeds: give one column of a data frame, or its rows as dicts.")
    if isinstance(value, str | os.PathLike) and os.path.isfile(value):
        raise UsageError(f"seeds: {value} is a file, so give its lines, or write the URL with its scheme.")
    seeds = value if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping) else [value]
    for number, each in enumerate(seeds, 1):
        try:
            yield _parse_seed(each)
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise UsageError(f"Seed {number} cannot be used: {error}.") from None


def list_functions(value: Processor | Iterable[Processor]) -> list[Processor]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]  # type: ignore[list-item,unused-ignore]


def parse_processors(paths: Iterable[str], value: Processor | Iterable[Processor]) -> Processors:
    """Returns the chains of processors: those that the settings name, and then the caller's functions."""
    functions = list_functions(value)
    for each in functions:
        if isinstance(each, str):
            raise UsageError(f"processors takes functions: give the path {each!r} in settings, under `processors`.")
    return load_processors(paths, functions)


def _parse_seed(value: object) -> Seed:
    if not isinstance(value, str | Seed | Mapping):
        raise TypeError(f"a seed is a URL, a Seed or a dict, not {type(value).__name__}")
    fields = {"url": value} if isinstance(value, str) else value
    message = msgspec.json.encode(fields, enc_hook=_json_default)
    if len(message) > MAX_ROW_BYTES:
        raise ValueError(f"a seed is at most {MAX_ROW_BYTES} bytes, and this has {len(message)}")
    seed = parse_seed(message)
    return replace(seed, url=parse_pasted_url(seed.url) or seed.url)


def _as_json(key: str, value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=_json_default)
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"settings: {key}: {error}") from None


def _json_default(value: Any) -> object:
    """Converts the types that JSON lacks, and that a script or a data frame is likely to hold."""
    match value:
        case os.PathLike():
            return os.fspath(value)
        case timedelta():
            return value.total_seconds()
        case Mapping():
            return dict(value)
        case Set():
            return list(value)
        case str():
            return str(value)
        case _ if hasattr(value, "tolist"):  # NumPy's numbers and arrays.
            return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")
