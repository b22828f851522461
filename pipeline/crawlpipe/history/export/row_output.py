"""Chooses the columns of a view's rows, counts the rows, and passes them to the format's writer."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from itertools import islice
from typing import Any, BinaryIO

import msgspec

from crawlpipe.history.export.csv_rows import MAX_CELL_LENGTH, CsvWriter
from crawlpipe.history.export.formats import RowFormat, RowWriter
from crawlpipe.history.export.plan import VIEWS, ExportPlan
from crawlpipe.history.export.records import has_records
from crawlpipe.history.export.views import ExportRow
from crawlpipe.model.display_text import plural
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Record

ROWS_PER_WRITE = 500
RECORDS_PER_WRITE = 16  # Each can be as large as a message.
MAX_RECORD_COLUMNS = 1000  # Keys may come from the web, and every row has a cell for each column.
OTHER_KEYS = "other_keys"  # The column for the keys beyond that.
SHORT_PAGE_FIELDS = (  # Those that fit in a spreadsheet's cells.
    *("url", "group", "reason", "status", "title", "content_type", "location", "depth", "via"),
    *("seed", "seed_id", "fetched_at", "detail", "data"),
)


class RowOutput:
    """Nothing is written before the first batch, so an early error writes no header."""

    def __init__(self, file: BinaryIO, writer: RowWriter, format: RowFormat, plan: ExportPlan) -> None:
        self._file, self._writer, self._plan = file, writer, plan
        self._copy_json = None if plan.fields else format.copy_json
        self.flat = format.flat and not plan.fields
        is_short = format.short and plan.view == "pages"
        self.columns: Sequence[str] = plan.fields or (SHORT_PAGE_FIELDS if is_short else VIEWS[plan.view])
        self.counts: Counter[str | None] = Counter()
        self.notes: list[str] = []  # For the user, after the warnings.
        self._unseen = [name for name in plan.fields if name not in VIEWS[plan.view]]
        self._pages_have_records = self._has_other_keys = False

    def write_results(self, results: Sequence[Record]) -> None:
        self._pages_have_records = self._pages_have_records or any(map(has_records, results))
        if self._copy_json:
            self.counts.update(result.topic for result in results)
            self._copy_json(self._file, (result.value or b"" for result in results))
        else:
            self.write_rows([msgspec.json.decode(result.value or b"") for result in results])

    def write_rows(self, rows: Sequence[ExportRow]) -> None:
        self.counts.update(row["group"] for row in rows)
        self._write_columns(rows)

    async def write_in_batches(self, rows: Iterable[ExportRow]) -> None:
        async for batch in _batches(rows, ROWS_PER_WRITE):
            self.write_rows(batch)

    async def write_records(self, rows: Iterable[ExportRow]) -> None:
        """Writes rows whose keys differ. For a flat format it goes through them twice, first to find the columns."""
        if self.flat:
            await self._find_columns(rows)
        async for batch in _batches(rows, RECORDS_PER_WRITE):
            self.counts[Group.SUCCESSFUL] += len(batch)
            if self._copy_json:
                self._copy_json(self._file, map(msgspec.json.encode, batch))
            elif self.flat:
                self._writer.write(self.columns, map(self._record_cells, batch))
            else:
                self._write_columns(batch)

    def write_documents(self, rows: Sequence[ExportRow]) -> None:
        """Writes rows that have no group. As whole JSON, a removal has only its own keys."""
        self.counts.update(row["change"] for row in rows)
        if self._copy_json:
            self._copy_json(self._file, map(msgspec.json.encode, rows))
        else:
            self._write_columns(rows)

    def warnings(self) -> Iterable[str]:
        """Yields what the user should know of the rows that were written."""
        plan = self._plan
        if self.counts:
            yield from (f"No row has the field {name!r}." for name in self._unseen)
        elif plan.view == "records":
            yield "There are no records to export. A processor adds them to a successful page with `page.emit`."
        if self._has_other_keys:
            yield f"The records have over {MAX_RECORD_COLUMNS:,} keys. The further ones are in {self.columns[-1]}."
        if self._pages_have_records and not plan.fields:
            yield "These rows are pages, and some have records: `--view records` writes a row for each record."
        if isinstance(self._writer, CsvWriter) and (count := self._writer.cut_cells):
            yield f"{plural(count, 'cell')} had to be cut at {MAX_CELL_LENGTH:,} characters. JSONL cuts none."
        yield from self.notes

    def _write_columns(self, rows: Sequence[ExportRow]) -> None:
        self._unseen = [name for name in self._unseen if all(_field(row, name, ...) is ... for row in rows)]
        self._writer.write(self.columns, ([_field(row, name) for name in self.columns] for row in rows))

    async def _find_columns(self, rows: Iterable[ExportRow]) -> None:
        keys = dict.fromkeys(self.columns)
        async for batch in _batches(rows, RECORDS_PER_WRITE):
            keys.update((key, None) for row in batch for key in row)
            if len(keys) > MAX_RECORD_COLUMNS:
                self._has_other_keys = True
                break
        self.columns = list(keys)[:MAX_RECORD_COLUMNS]
        if self._has_other_keys:
            name = OTHER_KEYS
            while name in self.columns:
                name += "_"
            self.columns = [*self.columns, name]

    def _record_cells(self, row: ExportRow) -> list[Any]:
        rest = dict(row)
        cells = [rest.pop(name, None) for name in self.columns[:MAX_RECORD_COLUMNS]]
        return [*cells, rest or None] if self._has_other_keys else cells


async def _batches(rows: Iterable[ExportRow], size: int) -> AsyncIterator[list[ExportRow]]:
    remaining = iter(rows)
    while batch := list(islice(remaining, size)):
        yield batch
        await asyncio.sleep(0)  # Lets Ctrl-C through.


def _field(row: ExportRow, name: str, missing: Any = None) -> Any:
    """Returns the value of this key, or else for `outer.inner` that of `inner` in the object at `outer`."""
    if name in row:
        return row[name]
    outer, dot, inner = name.partition(".")
    return value.get(inner, missing) if dot and isinstance(value := row.get(outer), dict) else missing
