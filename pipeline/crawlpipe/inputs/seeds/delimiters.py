"""Detects a file's delimiter. A URL may hold any of them but the tab, so `csv.Sniffer` would split a plain list."""

import re
from collections import Counter

from crawlpipe.inputs.pasted_urls import SPACES, is_url, strip_quotes
from crawlpipe.inputs.seeds.header_row import named_header
from crawlpipe.inputs.seeds.rows import Line, TableRow, split_rows

DELIMITERS = "\t;,|"
NO_DELIMITER = "\ud800"  # No decoded line holds one, so each is a single cell. `csv` refuses a line break.
TRAILING_COMMENT = re.compile(r"\s#(?:\s|$)")
COMMENTED_URL = re.compile(r"\s*([^\s,;|]++) +#")


def detect_delimiter(sample: list[Line], wanted: str | None) -> str:
    present = [delimiter for delimiter in DELIMITERS if any(delimiter in text for _, text in sample)]
    scores = {delimiter: score for delimiter in present if (score := _score(sample, delimiter, wanted))}
    return max(scores, key=scores.__getitem__, default=NO_DELIMITER)


def _score(sample: list[Line], delimiter: str, wanted: str | None) -> tuple[bool, int, int] | None:
    """Returns whether it splits a header, how many rows it splits, and how many to one width; None for no table."""
    texts = {number: _without_comment(text) for number, text in sample}
    rows = list(split_rows(sample, delimiter))
    header = named_header(sample, rows, delimiter, wanted)
    splits_header = header is not None and delimiter in texts[header.line]
    with_url = [row for row in rows if any(map(is_url, row.cells))]
    split = [row for row in with_url if delimiter in re.sub(r'"[^"]*"', "", texts[row.line])]
    chosen_by_number = wanted is not None and wanted.isdecimal() and 2 * len(split) > len(with_url)
    if not (splits_header or chosen_by_number or _looks_like_table(split, len(with_url), texts)):
        return None
    return splits_header, len(split), max(Counter(len(row.cells) for row in split).values(), default=0)


def _without_comment(text: str) -> str:
    """Returns a line without its comment. `#note` is one only after a lone URL, as `Shop #5,a.example` is a row."""
    lone = COMMENTED_URL.match(text)
    return lone[1] if lone and is_url(lone[1]) and "\t" not in text else TRAILING_COMMENT.split(text)[0].strip(SPACES)


def _looks_like_table(split: list[TableRow], rows_with_url: int, texts: dict[int, str]) -> bool:
    """Whether most lines are clearly more than a URL; or one is, and all have as many cells."""
    clear = sum(not _is_one_url(texts[row.line]) for row in split)
    same_width = len(split) == rows_with_url and len({len(row.cells) for row in split}) == 1
    return 2 * clear > rows_with_url or (same_width and clear > 0)


def _is_one_url(text: str) -> bool:
    """Whether a line's commas and semicolons may well be part of its URL."""
    text = strip_quotes(text)
    path = text.partition("?")[0]
    return is_url(text) and not re.search(r'[\s"]|[,;|]$', text) and not re.search(r"/[,;|]|[,;|]https?://", path)
