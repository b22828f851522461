"""The export formats. To add one, put its writer in a file like `csv_rows.py`, and give it a line in FORMATS."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, BinaryIO, NamedTuple

from crawlpipe.history.export.csv_rows import write_csv_header, write_csv_rows
from crawlpipe.history.export.jsonl_rows import write_json_lines, write_json_rows
from crawlpipe.history.export.warc_records import WarcWriter
from crawlpipe.model.crawls import Crawl


class RowFormat(NamedTuple):
    """A format for the rows of a view. `write_rows` gets the file, the columns and one batch of rows at a time."""

    endings: tuple[str, ...]
    write_rows: Callable[[BinaryIO, Sequence[str], Iterable[Sequence[Any]]], None]
    write_header: Callable[[BinaryIO, Sequence[str]], None] | None = None
    copy_results: Callable[[BinaryIO, Iterable[bytes]], None] | None = None  # Writes whole results, unparsed.
    flat: bool = False  # Unless fields are named, pages have only their short ones, and seeds a column per `meta` key.


class ArchiveFormat(NamedTuple):
    """A format for whole responses. `writer` gets the file, its name and the crawl."""

    endings: tuple[str, ...]
    writer: Callable[[BinaryIO, str, Crawl], WarcWriter]


FORMATS: dict[str, RowFormat | ArchiveFormat] = {
    "jsonl": RowFormat((".jsonl",), write_json_rows, copy_results=write_json_lines),
    "csv": RowFormat((".csv",), write_csv_rows, write_csv_header, flat=True),
    "warc": ArchiveFormat((".warc.gz", ".warc"), WarcWriter),
}
STREAM_FORMAT = "jsonl"  # For standard output, and for a device or pipe whose name has no known ending.
_USUAL_ENDINGS = [format.endings[0] for format in FORMATS.values()]
ENDINGS_TEXT = f"{', '.join(_USUAL_ENDINGS[:-1])} or {_USUAL_ENDINGS[-1]}"  # For messages and help.
