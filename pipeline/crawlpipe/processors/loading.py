"""Finds the processors that a worker's config names."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from crawlpipe.inputs.import_paths import import_path
from crawlpipe.model.errors import UsageError
from crawlpipe.processors.chains import POINT_ATTRIBUTE
from crawlpipe.processors.selection import POINTS, Processor, Processors, processor_name


def load_processors(paths: Iterable[str], functions: Sequence[object] = ()) -> Processors:
    """Imports the processors, and adds the functions after them.

    A path is a module or a `.py` file, which stands for all in it, or adds `:function`.
    """
    given = list(map(_given, functions))
    found_as: dict[Processor, list[str]] = {}
    for name, each in chain(*map(_load, paths), *given):
        found_as.setdefault(each, []).append(name)
    chains = ([each for each in found_as if getattr(each, POINT_ATTRIBUTE) == point] for point in POINTS)
    return Processors(*chains, found_as=found_as)


def _given(function: Any) -> list[tuple[str, Processor]]:
    name = processor_name(function)
    return _only_processors({name: function}, name.rpartition(":")[2])


def _load(path: str) -> list[tuple[str, Processor]]:
    """Returns each processor with its `module:name` there, which is not its own if it was imported or wrapped."""
    try:
        module, name = import_path(path)
    except (Exception, SystemExit) as error:
        raise UsageError(f"The processor {path} cannot be loaded: {type(error).__name__}: {error}.") from None
    if name and not hasattr(module, name):
        raise UsageError(f"The processor {path} cannot be loaded: {module.__name__} has no {name}.")
    members = {name: getattr(module, name)} if name else vars(module)
    return _only_processors({f"{module.__name__}:{name}": each for name, each in members.items()}, path)


def _only_processors(candidates: Mapping[str, Any], source: str) -> list[tuple[str, Processor]]:
    functions = ((name, each) for name, each in candidates.items() if callable(each))
    if marked := [(name, each) for name, each in functions if getattr(each, POINT_ATTRIBUTE, None) in POINTS]:
        return marked
    raise UsageError(f"{source} is no processor: mark a function with @before_fetch, @on_response or @on_redirect.")
