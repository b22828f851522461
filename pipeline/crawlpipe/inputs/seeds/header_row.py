"""Finds a table's header row."""

import re
from itertools import takewhile

from crawlpipe.inputs.pasted_urls import is_url, strip_quotes
from crawlpipe.inputs.seeds.rows import Line, TableRow, is_comment, split_cells

MAX_TITLE_ROWS = 50
URL_HEADING = re.compile(
    r"(\w+[ _-])?(ur[li]|link|href|(web ?)?site|(home|web) ?page|page|domain|host(name)?|address|seed|origin)(e?s)?"
)
WORDS = re.compile(r"[^\W\d][\w ()'-]*")
ROW_ID = re.compile(r"[A-Za-z_-]*\d+|\d+\.0+")


def heading(cell: str) -> str:
    return " ".join(strip_quotes(cell).lower().split())


def named_header(sample: list[Line], rows: list[TableRow], delimiter: str, wanted: str | None) -> TableRow | None:
    """Returns the row near the top that names a column of URLs. A title may do so too, but is narrower or higher."""
    top = rows[: MAX_TITLE_ROWS + 1]
    naming = [row for row in top if _names_urls(row, wanted) and not _is_below_data(row, top)]
    best = max(reversed(naming), key=_filled, default=None)
    if best and not _is_title(best, rows):
        return best
    return _comment_header(sample, rows, delimiter, wanted)


def unnamed_header(rows: list[TableRow], url_column: int) -> TableRow | None:
    """Returns the widest row of words above the first URL: a header in any language."""
    above = takewhile(lambda row: not is_url(row.cell(url_column)), rows[: MAX_TITLE_ROWS + 1])
    wide = (row for row in above if len(row.cells) > 1 and not ROW_ID.fullmatch(row.cell(0)))
    return max((row for row in wide if WORDS.fullmatch(heading(row.cell(url_column)))), key=_filled, default=None)


def _comment_header(sample: list[Line], rows: list[TableRow], delimiter: str, wanted: str | None) -> TableRow | None:
    """Returns a header that looks like a comment, `# id,url` or `#,url`, just above rows of that width."""
    above = [line for line in sample if rows and line[0] < rows[0].line and is_comment(line[1])]
    if not above:
        return None
    number, text = above[-1]
    header = TableRow(number, split_cells(re.sub(r"^\s*# *(?=\w)", "", text), delimiter))
    fits = 1 < len(header.cells) == max(len(row.cells) for row in rows) and any(map(is_url, rows[0].cells))
    prose = f"{delimiter} " in text and "url" not in map(heading, header.cells)
    return header if fits and not prose and _names_urls(header, wanted) else None


def _names_urls(row: TableRow, wanted: str | None) -> bool:
    headings = [heading(cell) for cell in row.cells]
    if wanted and not wanted.isdecimal():
        return wanted in headings
    if ROW_ID.fullmatch(headings[0]) or not any(map(URL_HEADING.fullmatch, headings)):
        return False
    # A heading such as `author.name` looks like a domain.
    return not any(is_url(cell) and ("url" not in headings or "/" in cell) for cell in headings)


def _is_below_data(row: TableRow, top: list[TableRow]) -> bool:
    """Whether data stands above a row. A title may hold a URL too, but is narrower, or is a label like `Source:`."""
    above = [other for other in top if other.line < row.line and not other.cells[0].endswith(":")]
    with_url = [other for other in above if any(map(is_url, other.cells))]
    return len(with_url) > 1 or any(len(other.cells) >= len(row.cells) for other in with_url)


def _is_title(row: TableRow, rows: list[TableRow]) -> bool:
    """Whether a row is one cell above wider rows that hold no URL in its column."""
    below = [other for other in rows if other.line > row.line and len(other.cells) > 1]
    return len(row.cells) == 1 and bool(below) and not any(is_url(other.cell(0)) for other in below)


def _filled(row: TableRow) -> int:
    return sum(map(bool, row.cells))
