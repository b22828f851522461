"""Reads a user's file, or standard input, as lines of text."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from crawlpipe.model.errors import UsageError

MAX_LINE_CHARS = 2**20
STANDARD_INPUT = "-"

# UTF-32 comes first, since its little-endian byte order mark starts with that of UTF-16.
ENCODINGS = {
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "utf-32",
    rb"\xff\xfe|\xfe\xff": "utf-16",
    rb"([\t-~]\0){2}": "utf-16-le",
    rb"(\0[\t-~]){2}": "utf-16-be",
}
BINARY_SIGNATURES = {
    "PK\x03\x04": "is a workbook or a zip archive, not text: save it as CSV, or unpack it",
    "ÐÏ\x11à": "is an Office document, not text: save it as CSV",
    "%PDF-": "is a PDF document, not text",
    "{\\rtf": "is rich text: save it as plain text",
    "BZh91AY": "is packed with bzip2: unpack it, or use gzip",
    "ý7zXZ": "is packed with xz: unpack it, or use gzip",
    "(µ/ý": "is packed with zstd: unpack it, or use gzip",
}
CONTROL_CHARACTERS = re.compile(r"[\0-\x08\x0e-\x19]")


def file_label(source: str) -> str:
    return "standard input" if source == STANDARD_INPUT else source


def read_lines(source: str) -> Iterator[str]:
    """Yields each line without its ending. One that exceeds MAX_LINE_CHARS is cut just beyond that length."""
    try:
        with ExitStack() as stack:
            text = _open_text(source, stack)
            while line := text.readline(MAX_LINE_CHARS + 1):
                rest = line
                while rest and not rest.endswith("\n") and len(line) > MAX_LINE_CHARS:
                    rest = text.readline(MAX_LINE_CHARS)
                # Files that were joined keep their byte order marks, and DOS ends a file with Ctrl-Z.
                yield line.lstrip("\ufeff").rstrip("\n\x1a")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UsageError(f"{file_label(source)} is a damaged or incomplete gzip file") from None
    except OSError as error:
        raise UsageError(f"cannot read {file_label(source)}: {error.strerror or error}") from None


def _open_text(source: str, stack: ExitStack) -> io.TextIOWrapper:
    stream: Any = sys.stdin.buffer if source == STANDARD_INPUT else stack.enter_context(open(source, "rb"))  # noqa: SIM115
    if not hasattr(stream, "peek"):
        stream = io.BufferedReader(stream)
    if stream.peek(1).startswith(b"\x1f"):
        stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
    head = stream.peek(1024)[:1024]
    encoding = next((name for start, name in ENCODINGS.items() if re.match(start, head)), "utf-8")
    errors = "crawlpipe-windows-1252" if encoding == "utf-8" else "replace"
    _refuse_binary(source, head.decode("latin-1" if encoding == "utf-8" else encoding, "replace"))
    text = io.TextIOWrapper(stream, encoding, errors)
    stack.callback(text.detach)  # Standard input stays open.
    return text


def _refuse_binary(source: str, head: str) -> None:
    for start, problem in BINARY_SIGNATURES.items():
        if head.startswith(start):
            raise UsageError(f"{file_label(source)} {problem}")
    if len(CONTROL_CHARACTERS.findall(head)) > 1 + len(head) // 50:
        raise UsageError(f"{file_label(source)} is a binary file, not text")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Decodes bytes that are not UTF-8 as Windows-1252. As an error handler, it needs no second pass over a stream."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("crawlpipe-windows-1252", _as_windows_1252)
