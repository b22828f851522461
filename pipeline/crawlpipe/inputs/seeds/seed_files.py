"""Reads the seeds in a user's file: a list of URLs, JSON Lines or a table."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import msgspec
from msgspec.structs import replace

from crawlpipe.inputs.pasted_urls import SPACES, parse_pasted_url, strip_quotes
from crawlpipe.inputs.seeds.delimiters import TRAILING_COMMENT
from crawlpipe.inputs.seeds.header_row import heading
from crawlpipe.inputs.seeds.rows import Line, TableRow, has_content, split_rows
from crawlpipe.inputs.seeds.table_layout import TableLayout, detect_layout
from crawlpipe.inputs.text_files import file_label, read_lines
from crawlpipe.model.errors import UsageError
from crawlpipe.model.seeds import MAX_SEED_BYTES, Seed, parse_seed

MAX_SAMPLE_LINES = 200
MAX_SAMPLE_CHARS = 2**20
MAX_ROW_BYTES = MAX_SEED_BYTES - 1024  # Leaves room for a crawl's name, an id and a depth.
SECOND_URL = re.compile(r"\shttps?://|[\t\n]", re.IGNORECASE)

BadLineHandler = Callable[[int, str], None]


def read_seeds(source: str, url_column: str | None, on_bad: BadLineHandler) -> Iterator[Seed]:
    """Streams the seeds of a file, or of standard input for "-". `on_bad` gets each bad line's number, and why."""
    lines = enumerate(read_lines(source), 1)
    sample = _sample(lines)
    try:
        layout = detect_layout(sample, url_column)
    except ValueError as error:
        raise UsageError(f"{file_label(source)}: {error}") from None
    all_lines = chain(sample, lines)
    seeds = _table_seeds(all_lines, layout, on_bad) if layout else _list_seeds(all_lines, on_bad)
    for ordinal, seed in enumerate(seeds, 1):
        yield replace(seed, id=str(ordinal)) if seed.id is None else seed


def _sample(lines: Iterator[Line]) -> list[Line]:
    sample: list[Line] = []
    count = size = 0
    while count < MAX_SAMPLE_LINES and size < MAX_SAMPLE_CHARS and (line := next(lines, None)):
        sample.append(line)
        count += has_content(line[1])
        size += len(line[1]) + 16
    return sample


def _list_seeds(lines: Iterable[Line], on_bad: BadLineHandler) -> Iterator[Seed]:
    for number, line in lines:
        if not has_content(line):
            continue
        text = line.strip(SPACES)
        try:
            seed = _json_seed(number, text, on_bad) if text.startswith("{") else _bare_seed(text)
            if not _fits_size_limit(seed):
                raise ValueError(f"a seed in a file is at most {MAX_ROW_BYTES} bytes")
        except ValueError as error:
            on_bad(number, _printable(str(error)))
        else:
            yield seed


def _bare_seed(text: str) -> Seed:
    text = TRAILING_COMMENT.split(text)[0].rstrip(SPACES)
    if SECOND_URL.search(text):
        raise ValueError(f"{_quoted(text)} is more than a URL: put one on each line")
    if (url := parse_pasted_url(text)) is None:
        raise ValueError(_unusable_url_message(text))
    return Seed(url)


def _json_seed(number: int, text: str, on_bad: BadLineHandler) -> Seed:
    seed = parse_seed(text.encode())
    return replace(seed, url=_row_url(number, seed.url, on_bad))


def _table_seeds(lines: Iterable[Line], layout: TableLayout, on_bad: BadLineHandler) -> Iterator[Seed]:
    for row in split_rows(lines, layout.delimiter):
        if row.line < layout.first_line and not layout.headings:
            on_bad(row.line, _unusable_url_message(row.cells[0]))
        elif row.line >= layout.first_line and not _is_header(row, layout):
            seed = _row_seed(row, layout, on_bad)
            if not _fits_size_limit(seed):
                on_bad(row.line, f"the row passes {MAX_ROW_BYTES} bytes, so its other cells are left out")
                seed = Seed(seed.url[: MAX_ROW_BYTES // 7], id=seed.id if len(str(seed.id)) < 1000 else None)
            yield seed


def _is_header(row: TableRow, layout: TableLayout) -> bool:
    """Whether a row repeats the header, as it does in files that were joined."""
    return len(row.cells) == len(layout.headings) and all(map(str.__eq__, map(heading, row.cells), layout.headings))


def _row_seed(row: TableRow, layout: TableLayout, on_bad: BadLineHandler) -> Seed:
    if 1 < len(layout.headings) < len(row.cells):
        on_bad(row.line, f"the row has more cells than the header: quote any cell that holds {layout.delimiter!r}")
    own = (layout.url_column, layout.id_column)
    meta = {layout.meta_key(column): cell for column, cell in enumerate(row.cells) if cell and column not in own}
    own_id = None if layout.id_column is None else row.cell(layout.id_column)
    return Seed(_row_url(row.line, row.cell(layout.url_column), on_bad), id=own_id or None, meta=meta or None)


def _row_url(number: int, text: str, on_bad: BadLineHandler) -> str:
    """Returns a cell's URL. An unusable one is reported and returned as it is, so that its row gets a result."""
    first, *others = SECOND_URL.split(TRAILING_COMMENT.split(strip_quotes(text))[0])
    url = parse_pasted_url(first.rstrip(",;") if others else first)
    if url is None:
        on_bad(number, _unusable_url_message(text))
    elif others:
        on_bad(number, f"{_quoted(text)} is more than a URL, so only its start is used")
    return url or strip_quotes(text)


def _fits_size_limit(seed: Seed) -> bool:
    return len(msgspec.json.encode(seed)) <= MAX_ROW_BYTES


def _unusable_url_message(text: str) -> str:
    return f"{_quoted(text)} is not an http or https URL" if text else "the URL is missing"


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 100 else text[:100] + "...")


def _printable(message: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in message[:300])
