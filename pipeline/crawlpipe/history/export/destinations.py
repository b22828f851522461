"""Opens the destination of an export: a file that is replaced when complete, or a stream."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_DESCRIPTORS = ("/dev", "/dev/fd", "/proc/self/fd")


def is_stdout(out: str) -> bool:
    with suppress(OSError, ValueError):
        return out == "-" or (is_stream(Path(out)) and os.path.samestat(os.stat(out), os.fstat(sys.stdout.fileno())))
    return False


@contextmanager
def open_destination(out: str) -> Iterator[BinaryIO]:
    if is_stdout(out):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with Path(out).open("ab") if is_stream(Path(out)) else _replace_atomically(Path(out).resolve()) as file:
            yield file


def is_stream(path: Path) -> bool:
    """Whether it is written to and never replaced: a device, a pipe, or a file behind a descriptor."""
    return path.exists() and not path.is_dir() and (not path.is_file() or str(path.absolute().parent) in _DESCRIPTORS)


def is_writable(path: Path) -> bool:
    if is_stream(path):
        return is_stdout(str(path)) or os.access(path, os.W_OK)
    folder = path.resolve().parent
    return not path.is_dir() and folder.is_dir() and os.access(folder, os.W_OK)


@contextmanager
def _replace_atomically(path: Path) -> Iterator[BinaryIO]:
    partial = path.with_name(f".{path.name[:50]}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            with suppress(OSError):
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
