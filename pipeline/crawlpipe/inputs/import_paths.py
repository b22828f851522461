"""Imports a user's code by its path: a module or a `.py` file, perhaps with `:name` after it."""

import importlib
import importlib.util
import os
import sys
from functools import cache
from pathlib import Path
from types import ModuleType


def split_path(path: str) -> tuple[str, str]:
    """Returns the module or file, and the name after its colon, or "". A file's own path may hold a colon."""
    source, _, name = path.rpartition(":") if ":" in path and not path.endswith(".py") else (path, "", "")
    return source, name


def import_path(path: str) -> tuple[ModuleType, str]:
    """Returns the module, and the name that the path gives in it, or "". Raises whatever the module raises."""
    source, name = split_path(path)
    return (_import_file(source), name) if source.endswith(".py") else _import_module(source, name)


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
