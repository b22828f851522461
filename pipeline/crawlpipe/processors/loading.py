"""Finds the processors that a worker's config names."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any

from crawlpipe.model.errors import UsageError
from crawlpipe.processors.chains import POINT_ATTRIBUTE, Processor, Processors


def load_processors(paths: Iterable[str], functions: Sequence[object] = ()) -> Processors:
    """Imports the processors, and adds the functions after them.

    A path is a module or a `.py` file, which stands for all in it, or adds `:function`.
    """
    given = [_only_processors([each], getattr(each, "__name__", type(each).__name__)) for each in functions]
    unique = dict.fromkeys(chain(*map(_load, paths), *given))
    chains = (tuple(each for each in unique if getattr(each, POINT_ATTRIBUTE) == point) for point in Processors._fields)
    return Processors._make(chains)


def _load(path: str) -> list[Processor]:
    source, _, name = path.rpartition(":") if ":" in path and not path.endswith(".py") else (path, "", "")
    try:
        module, name = (_import_file(source), name) if source.endswith(".py") else _import_module(source, name)
    except (Exception, SystemExit) as error:
        raise UsageError(f"The processor {path} cannot be loaded: {type(error).__name__}: {error}.") from None
    if name and not hasattr(module, name):
        raise UsageError(f"The processor {path} cannot be loaded: {module.__name__} has no {name}.")
    return _only_processors([getattr(module, name)] if name else vars(module).values(), path)


def _only_processors(candidates: Iterable[Any], name: str) -> list[Processor]:
    points = Processors._fields
    if marked := [each for each in candidates if callable(each) and getattr(each, POINT_ATTRIBUTE, None) in points]:
        return marked
    raise UsageError(f"{name} is no processor: mark a function with @before_fetch, @on_response or @on_redirect.")


def _import_module(source: str, name: str) -> tuple[ModuleType, str]:
    """Imports a module, which may lie in the working folder or be named as `FOLDER/module`.

    `module.function` is read as `module:function`.
    """
    folder, source = os.path.split(source)
    if (folder := folder or os.getcwd()) not in sys.path:
        sys.path.append(folder)
    try:
        return importlib.import_module(source), name
    except ModuleNotFoundError as error:
        if name or error.name != source or "." not in source:
            raise
    source, _, name = source.rpartition(".")
    return importlib.import_module(source), name


@cache
def _import_file(source: str) -> ModuleType:
    path = Path(source).resolve()
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader  # True of any name that ends in .py.
    module = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))
    sys.modules.setdefault(path.stem, module)
    spec.loader.exec_module(module)
    return module
