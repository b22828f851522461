"""Takes digests of processors' source code, without running it, to tell later whether they have changed."""

import ast
import inspect
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from msgspec import Struct

from crawlpipe.inputs.import_paths import split_path


class ProcessorCode(Struct, frozen=True):
    name: str  # Its path, or the name of a function that was passed to `crawlpipe.crawl`.
    digest: str | None = None  # None if the source cannot be found.

    def is_same(self, other: "ProcessorCode") -> bool:
        """Whether nothing is known to differ. A file that was only moved is the same."""
        return self.digest == other.digest if self.digest and other.digest else self.name == other.name


def describe_changes(before: Sequence[ProcessorCode], now: Sequence[ProcessorCode]) -> list[str]:
    """Returns a phrase for each difference."""
    if len(before) == len(now) and all(map(ProcessorCode.is_same, before, now)):
        return []
    gone = [old.name for old in before if not any(map(old.is_same, now))]
    new = [each.name for each in now if not any(map(each.is_same, before))]
    changes = [f"{name} was {'edited' if name in gone else 'added'}" for name in new]
    return changes + [f"{name} was removed" for name in gone if name not in new] or ["their order is another"]


def code_of_function(function: object) -> ProcessorCode:
    """Covers the function's own text. The rest of its file is the calling program, which changes for other reasons."""
    name = getattr(function, "__name__", type(function).__name__)
    with suppress(OSError, TypeError, SyntaxError):
        return ProcessorCode(name, sha256(inspect.getsource(function).encode()).hexdigest())  # type: ignore[arg-type]
    return ProcessorCode(name)


def code_of_path(path: str) -> ProcessorCode:
    """Covers the processor's file, and unless it is installed, the files that it imports from its own folder."""
    with suppress(OSError):
        for file, function, root in _candidates(path):
            if file.is_file():
                sources = sorted(sha256(each).digest() for each in _with_imports(file, root).values())
                return ProcessorCode(path, sha256(b"".join([*sources, function.encode()])).hexdigest())
    return ProcessorCode(path)


def _candidates(path: str) -> Iterator[tuple[Path, str, Path | None]]:
    """Yields each file that `import_path` may load, with the function that is named in it and the user's folder."""
    source, function = split_path(path)
    if source.endswith(".py"):
        yield (file := Path(source).resolve()), function, file.parent
        return
    folder, module = os.path.split(source)
    parent, _, last = module.rpartition(".")
    for name, attribute in [(module, function)] + ([(parent, last)] if parent and not function else []):
        for root in map(Path, [folder] if folder else sys.path):
            yield from ((file, attribute, root if folder else None) for file in _module_files(root, name))


def _module_files(root: Path, module: str) -> tuple[Path, Path]:
    base = root.joinpath(*module.split("."))
    return base / "__init__.py", base.parent / f"{base.name}.py"


def _with_imports(file: Path, root: Path | None) -> dict[Path, bytes]:
    sources, waiting = dict[Path, bytes](), [file]
    while waiting:
        if (each := waiting.pop()) not in sources and each.is_file():
            sources[each] = each.read_bytes()
            waiting += _imported_files(each, sources[each], root) if root else ()
    return sources


def _imported_files(file: Path, source: bytes, root: Path) -> Iterator[Path]:
    """Yields where the modules that a file imports would lie, if they were the user's own."""
    with suppress(SyntaxError, ValueError, RecursionError, IndexError):  # Loading the processor reports these.
        for node in ast.walk(ast.parse(source, file)):
            if isinstance(node, ast.Import):
                yield from (each for alias in node.names for each in _module_files(root, alias.name))
            elif isinstance(node, ast.ImportFrom):
                base, module = file.parents[node.level - 1] if node.level else root, node.module or ""
                names = [module, *(f"{module}.{alias.name}" for alias in node.names)]
                yield from (each for name in names for each in _module_files(base, name))
