"""Writes rows as JSON Lines."""

from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

import msgspec

from crawlpipe.model.display_text import escape_controls


class JsonLinesWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        write_json_lines(self._file, (msgspec.json.encode(dict(zip(columns, row, strict=True))) for row in rows))


def write_json_lines(file: BinaryIO, lines: Iterable[bytes]) -> None:
    if file.isatty():
        lines = (escape_controls(line.decode(errors="replace")).encode() for line in lines)
    file.writelines(part for line in lines for part in (line, b"\n"))
