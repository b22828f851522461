"""The export formats. To add one, put its writer in a file like `csv_rows.py`, and give it a line in FORMATS."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any, BinaryIO, NamedTuple, Protocol

from crawlpipe.history.export.csv_rows import CsvWriter
from crawlpipe.history.export.jsonl_rows import JsonLinesWriter, write_json_lines
from crawlpipe.history.export.parquet_rows import open_parquet
from crawlpipe.history.export.warc_records import WarcWriter
from crawlpipe.model.crawls import Crawl


class RowWriter(Protocol):
    def write(self, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        """Takes one batch. It is called at least once, and always with the same columns."""


class RowFormat(NamedTuple):
    """A format for the rows of a view. `writer` gets the file, and has completed it when its context ends."""

    endings: tuple[str, ...]
    writer: Callable[[BinaryIO], AbstractAsyncContextManager[RowWriter]]
    copy_json: Callable[[BinaryIO, Iterable[bytes]], None] | None = None  # Writes whole results or records, unparsed.
    flat: bool = False  # Unless fields are named, seeds have a column for each key of `meta`.
    short: bool = False  # Unless fields are named, pages have only their short ones.
    needs: tuple[str, str] | None = None  # A module, and the extra of crawlpipe that installs it.


class ArchiveFormat(NamedTuple):
    """A format for whole responses. `writer` gets the file, its name and the crawl."""

    endings: tuple[str, ...]
    writer: Callable[[BinaryIO, str, Crawl], WarcWriter]


FORMATS: dict[str, RowFormat | ArchiveFormat] = {
    "jsonl": RowFormat((".jsonl",), lambda file: nullcontext(JsonLinesWriter(file)), copy_json=write_json_lines),
    "csv": RowFormat((".csv",), lambda file: nullcontext(CsvWriter(file)), flat=True, short=True),
    "raw_csv": RowFormat((), lambda file: nullcontext(CsvWriter(file, raw=True)), flat=True, short=True),
    "parquet": RowFormat((".parquet",), open_parquet, flat=True, needs=("pyarrow.parquet", "parquet")),
    "warc": ArchiveFormat((".warc.gz", ".warc"), WarcWriter),
}
STREAM_FORMAT = "jsonl"  # For standard output, and for a device or pipe whose name has no known ending.
_USUAL_ENDINGS = [format.endings[0] for format in FORMATS.values() if format.endings]
ENDINGS_TEXT = f"{', '.join(_USUAL_ENDINGS[:-1])} or {_USUAL_ENDINGS[-1]}"  # For messages and help.
