"""Writes rows as CSV that a spreadsheet opens correctly, and in which nothing is a formula."""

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
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def write_csv_header(file: BinaryIO, columns: Sequence[str]) -> None:
    file.write(codecs.BOM_UTF8 + csv_lines([columns]))  # Without the BOM, Excel guesses a legacy encoding.


def write_csv_rows(file: BinaryIO, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    file.write(csv_lines(rows))


def csv_lines(rows: Iterable[Sequence[Any]]) -> bytes:
    """Encodes rows by RFC 4180, in UTF-8."""
    text = io.StringIO()
    csv.writer(text).writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue().encode(errors="replace")


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, (int, float)):
        return str(value).lower()
    text = _CONTROLS.sub("\ufffd", value if isinstance(value, str) else msgspec.json.encode(value).decode())
    return _truncate(f"'{text}" if _FORMULA.match(text) else text)


def _truncate(text: str) -> str:
    if len(text) <= MAX_CELL_LENGTH // 2:
        return text
    units = text[:MAX_CELL_LENGTH].encode("utf-16-le", "replace")
    return units[: 2 * MAX_CELL_LENGTH].decode("utf-16-le", "ignore")
