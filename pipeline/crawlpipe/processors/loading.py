"""Finds the processors that a worker's config names."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import ModuleType

from crawlpipe.model.errors import UsageError
from crawlpipe.processors.chains import POINT_ATTRIBUTE, Processor, Processors


def load_processors(paths: Sequence[str]) -> Processors:
    """Imports the processors. A path is a module or a `.py` file, which stands for all in it, or adds `:function`."""
    loaded = list(dict.fromkeys(processor for path in paths for processor in _load(path)))
    return Processors(
        *(tuple(each for each in loaded if getattr(each, POINT_ATTRIBUTE) == point) for point in Processors._fields)
    )


def _load(path: str) -> list[Processor]:
    source, _, name = path.rpartition(":") if ":" in path and not path.endswith(".py") else (path, "", "")
    try:
        module, name = (_import_file(source), name) if source.endswith(".py") else _import_module(source, name)
    except (Exception, SystemExit) as error:
        raise UsageError(f"The processor {path} cannot be loaded: {type(error).__name__}: {error}.") from None
    if name and not hasattr(module, name):
        raise UsageError(f"The processor {path} cannot be loaded: {module.__name__} has no {name}.")
    candidates = [getattr(module, name)] if name else list(vars(module).values())
    if marked := [
        each for each in candidates if callable(each) and getattr(each, POINT_ATTRIBUTE, None) in Processors._fields
    ]:
        return marked
    raise UsageError(f"{path} is no processor: mark a function with @before_fetch, @on_response or @on_redirect.")


def _import_module(source: str, name: str) -> tuple[ModuleType, str]:
    """Imports a module, which may lie in the working folder. `module.function` is read as `module:function`."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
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
