"""A caller's settings, seeds and processors, checked before anything starts."""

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
from crawlpipe.inputs.pasted_urls import typed_url
from crawlpipe.inputs.seeds.seed_files import MAX_ROW_BYTES
from crawlpipe.model.errors import UsageError
from crawlpipe.model.seeds import Seed, read_seed
from crawlpipe.processors.chains import POINT, Processor, Processors
from crawlpipe.processors.loading import load_processors

_T = TypeVar("_T")


def checked(argument: str, read: Callable[[str], _T], value: object) -> _T:
    if not isinstance(value, str):
        raise UsageError(f"{argument}: expected a string, not {type(value).__name__}.")
    try:
        return read(value)
    except ValueError as error:
        raise UsageError(f"{argument}: {error}.") from None


def config_of(file: str | os.PathLike[str] | None, settings: Mapping[str, Any] | None) -> Config:
    """Each setting is read as a `--set` flag is, and so by the same rules."""
    if not isinstance(settings, Mapping | None):
        raise UsageError(f"settings: expected a dict, not {type(settings).__name__}.")
    flags = [f"{key}={_as_json(key, value)}" for key, value in (settings or {}).items()]
    try:
        return load_config(Path(file).expanduser() if file else None, flags)
    except UsageError as error:
        message = str(error)
        raise UsageError(message.replace(FLAG, "settings", 1) if message.startswith(FLAG) else message) from None


def seeds_of(given: object) -> Iterator[Seed]:
    """An unusable URL is no error here: it ends as `invalid_url`, like any other seed's."""
    if hasattr(given, "columns"):  # To loop over a data frame gives its headings.
        raise UsageError("seeds: give one column of a data frame, or its rows as dicts.")
    if isinstance(given, str | os.PathLike) and os.path.isfile(given):
        raise UsageError(f"seeds: {given} is a file, so give its lines, or write the URL with its scheme.")
    seeds = given if isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping) else [given]
    for number, each in enumerate(seeds, 1):
        try:
            yield _seed(each)
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise UsageError(f"Seed {number} cannot be used: {error}.") from None


def processors_of(paths: Iterable[str], given: Processor | Iterable[Processor]) -> Processors:
    """Those that the settings name, and then the caller's functions."""
    functions = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for each in functions:
        if isinstance(each, str):
            raise UsageError(f"processors takes functions: give the path {each!r} in settings, under `processors`.")
        if not callable(each) or getattr(each, POINT, None) not in Processors._fields:
            name = getattr(each, "__name__", type(each).__name__)
            raise UsageError(
                f"{name} is no processor: mark a function with @before_fetch, @on_response or @on_redirect."
            )
    found = dict.fromkeys([*(each for chain in load_processors(list(paths)) for each in chain), *functions])
    chains: list[Any] = [[each for each in found if getattr(each, POINT) == point] for point in Processors._fields]
    return Processors(*chains)


def _seed(given: object) -> Seed:
    if not isinstance(given, str | Seed | Mapping):
        raise TypeError(f"a seed is a URL, a Seed or a dict, not {type(given).__name__}")
    fields = {"url": given} if isinstance(given, str) else given
    message = msgspec.json.encode(fields, enc_hook=_plain)
    if len(message) > MAX_ROW_BYTES:
        raise ValueError(f"a seed is at most {MAX_ROW_BYTES} bytes, and this has {len(message)}")
    seed = read_seed(message)
    return replace(seed, url=typed_url(seed.url) or seed.url)


def _as_json(key: str, value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=_plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"settings: {key}: {error}") from None


def _plain(value: Any) -> object:
    """What JSON lacks, and a script or a data frame is likely to hold."""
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
