"""Numbered lines, split into the rows of a table."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from crawlpipe.inputs.pasted_urls import SPACES

MAX_ROW_LINES = 1000
# A spreadsheet's error value is a cell. A Markdown fence and Excel's note of its delimiter are no data.
COMMENT = re.compile(r'#(?!N/A|[A-Z/0]+[!?][,;\t])|```\w*$|"?sep=.?"?$')

Line = tuple[int, str]


class Row(NamedTuple):
    """Cells without the spaces around them. The last is never empty."""

    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def has_content(text: str) -> bool:
    """Whether a line is more than a comment, or the spaces and delimiters of an empty row."""
    return bool(text.strip(SPACES + ',;"\f\0')) and not is_comment(text)


def is_comment(text: str) -> bool:
    return COMMENT.match(text.strip(SPACES)) is not None


def split_rows(lines: Iterable[Line], delimiter: str) -> Iterator[Row]:
    """The rows that hold anything. A quote that is never closed spoils no other line."""
    source = iter(lines)
    ahead: deque[Line] = deque()
    while line := (ahead.popleft() if ahead else next(source, None)):
        number, text = line
        if not has_content(text):
            continue
        if '"' in text:
            more = _lines_in_row(text, _peek(ahead, source), delimiter) - 1
            text = "\n".join([text, *(ahead.popleft()[1] for _ in range(more))])
        if cells := split_cells(text, delimiter):
            yield Row(number, cells)


def split_cells(text: str, delimiter: str) -> list[str]:
    cells = [cell.strip(SPACES) for cell in _raw_cells(text, delimiter)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _raw_cells(text: str, delimiter: str) -> list[str]:
    if '"' not in text:
        return text.split(delimiter)
    try:
        # An open quote takes in the line ending, which tells it from one that was closed.
        cells = next(csv.reader([text + "\n"], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return text.split(delimiter)
    return cells[:-1] + cells[-1].split(delimiter) if _left_open(text, cells[-1]) else cells


def _left_open(text: str, last_cell: str) -> bool:
    return last_cell.endswith("\n") and not text.rstrip(" ").endswith('\n"')


def _peek(ahead: deque[Line], source: Iterator[Line]) -> Iterator[str]:
    """The lines to come, which all stay in `ahead`."""
    for index in range(MAX_ROW_LINES - 1):
        if index == len(ahead):
            if (line := next(source, None)) is None:
                return
            ahead.append(line)
        yield ahead[index][1]


def _lines_in_row(first: str, following: Iterator[str], delimiter: str) -> int:
    """More than one only if the quotes are as RFC 4180 has them, but for spaces."""
    padding = re.compile(f'" +(?=[{delimiter}]|$)')
    lines = (padding.sub('"', text) for text in chain([first], following))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        next(reader)
    except csv.Error:
        return 1
    return reader.line_num
