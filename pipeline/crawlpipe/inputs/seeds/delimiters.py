"""Which character divides a file's cells. A URL may hold any but the tab, so `csv.Sniffer` would cut a plain list."""

import re
from collections import Counter
from collections.abc import Sequence

from crawlpipe.inputs.pasted_urls import SPACES, is_url, unwrapped
from crawlpipe.inputs.seeds.header_row import named_header
from crawlpipe.inputs.seeds.rows import Line, Row, split_rows

DELIMITERS = "\t;,|"
UNDIVIDED = "\r"  # No line holds one, so each line is a single cell.
TRAILING_COMMENT = re.compile(r"\s#(?:\s|$)")


def find_delimiter(sample: Sequence[Line], wanted: str | None) -> str:
    present = [delimiter for delimiter in DELIMITERS if any(delimiter in text for _, text in sample)]
    scores = {delimiter: score for delimiter in present if (score := _score(sample, delimiter, wanted))}
    return max(scores, key=scores.__getitem__, default=UNDIVIDED)


def _score(sample: Sequence[Line], delimiter: str, wanted: str | None) -> tuple[bool, int, int] | None:
    """None if it shows no table. Else: whether it divides a header, how many rows, and how many of one width."""
    texts = {number: TRAILING_COMMENT.split(text)[0].strip(SPACES) for number, text in sample}
    rows = list(split_rows(sample, delimiter))
    header = named_header(sample, rows, delimiter, wanted)
    headed = header is not None and delimiter in texts[header.line]
    with_url = [row for row in rows if any(map(is_url, row.cells))]
    divided = [row for row in with_url if delimiter in re.sub(r'"[^"]*"', "", texts[row.line])]
    numbered = wanted is not None and wanted.isdecimal() and 2 * len(divided) > len(with_url)
    if not (headed or numbered or _shows_table(divided, len(with_url), texts)):
        return None
    return headed, len(divided), max(Counter(len(row.cells) for row in divided).values(), default=0)


def _shows_table(divided: list[Row], rows_with_url: int, texts: dict[int, str]) -> bool:
    """Most lines are clearly more than a URL; or one is, and all have as many cells."""
    clear = sum(not _is_one_url(texts[row.line]) for row in divided)
    even = len(divided) == rows_with_url and len({len(row.cells) for row in divided}) == 1
    return 2 * clear > rows_with_url or (even and clear > 0)


def _is_one_url(text: str) -> bool:
    """Whether a line's commas and semicolons may well be part of its URL."""
    text = unwrapped(text)
    path = text.partition("?")[0]
    return is_url(text) and not re.search(r'[\s"]|[,;|]$', text) and not re.search(r"/[,;|]|[,;|]https?://", path)
