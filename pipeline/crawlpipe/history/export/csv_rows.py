"""Writes rows as CSV that a spreadsheet opens correctly, and in which nothing is a formula unless it is raw."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

import msgspec

MAX_CELL_LENGTH = 32_767  # Excel's limit, in UTF-16 units. A longer cell spills into the next row.

# Spreadsheets skip leading space, and some read the full-width signs as the plain ones.
_FORMULA = re.compile("[\t\r\n]|[\\s\ufeff\u200b]*[=+\\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


class CsvWriter:
    """Cuts a cell that a spreadsheet could not hold, and counts those."""

    def __init__(self, file: BinaryIO, raw: bool = False) -> None:
        self._file, self._raw, self._has_header = file, raw, False
        self.cut_cells = 0

    def write(self, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        if not self._has_header:  # Without the BOM, Excel guesses a legacy encoding.
            self._file.write(codecs.BOM_UTF8 + csv_lines([columns], self._raw))
            self._has_header = True
        cells = [[_cell(value, self._raw) for value in row] for row in rows]
        self.cut_cells += sum(_truncate(cell) != cell for row in cells for cell in row)
        self._file.write(_encode(cells))


def csv_lines(rows: Iterable[Sequence[Any]], raw: bool = False) -> bytes:
    """Encodes rows by RFC 4180, in UTF-8. Raw cells have no guard against formulas."""
    return _encode([_cell(value, raw) for value in row] for row in rows)


def _encode(cells: Iterable[Sequence[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_truncate, row) for row in cells)
    return text.getvalue().encode(errors="replace")


def _cell(value: Any, raw: bool) -> str:
    if value is None:
        return ""
    if isinstance(value, (int, float)):
        return str(value).lower()
    text = _CONTROLS.sub("\ufffd", value if isinstance(value, str) else msgspec.json.encode(value).decode())
    needs_guard = not raw and _FORMULA.match(text) and not _NUMBER.fullmatch(text)
    return f"'{text}" if needs_guard else text


def _truncate(text: str) -> str:
    if len(text) <= MAX_CELL_LENGTH // 2:
        return text
    units = text[:MAX_CELL_LENGTH].encode("utf-16-le", "replace")
    return units[: 2 * MAX_CELL_LENGTH].decode("utf-16-le", "ignore")
