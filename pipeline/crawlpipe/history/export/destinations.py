"""Where an export goes: a file that is replaced when complete, or a stream."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal

from crawlpipe.model.errors import UsageError

Format = Literal["jsonl", "csv", "warc", "warc.gz"]

_EXTENSIONS: dict[str, Format] = {".jsonl": "jsonl", ".csv": "csv", ".warc.gz": "warc.gz", ".warc": "warc"}
_DESCRIPTORS = ("/dev", "/dev/fd", "/proc/self/fd")


def format_of(out: str) -> Format:
    """Also checks that it can be written: now, and not after hours of crawling."""
    if out != "-" and not _is_writable(Path(out)):
        raise UsageError(f"{out} cannot be written: it must be a file in a folder that exists and is writable.")
    for extension, format in _EXTENSIONS.items():
        if out.lower().endswith(extension):
            return format
    if out == "-" or _is_stream(Path(out)):
        return "jsonl"
    raise UsageError(f"{out} names no format: end it in .jsonl, .csv or .warc.gz.")


def is_stdout(out: str) -> bool:
    with suppress(OSError, ValueError):
        return out == "-" or (_is_stream(Path(out)) and os.path.samestat(os.stat(out), os.fstat(sys.stdout.fileno())))
    return False


@contextmanager
def writing(out: str) -> Iterator[BinaryIO]:
    if is_stdout(out):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with Path(out).open("ab") if _is_stream(Path(out)) else _replacing(Path(out).resolve()) as file:
            yield file


def _is_stream(path: Path) -> bool:
    """A device or a pipe is written to, never replaced. So is a file that stands behind a descriptor."""
    return path.exists() and not path.is_dir() and (not path.is_file() or str(path.absolute().parent) in _DESCRIPTORS)


def _is_writable(path: Path) -> bool:
    if _is_stream(path):
        return is_stdout(str(path)) or os.access(path, os.W_OK)
    folder = path.resolve().parent
    return not path.is_dir() and folder.is_dir() and os.access(folder, os.W_OK)


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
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
