"""Writes rows as Parquet. A column's type depends on all its values, so the rows wait in a temporary file."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import Any, BinaryIO

import msgspec

from crawlpipe.history.export.column_types import ColumnType
from crawlpipe.history.log.temp_database import temp_database

ROW_GROUP_BYTES = 4 * 1024 * 1024  # Of its rows as JSON. One group is in memory at a time.


class ParquetWriter:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._types: dict[str, ColumnType] = {}

    def write(self, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        self._types = self._types or {name: ColumnType() for name in columns}
        for row in rows:
            self._database.execute("INSERT INTO rows VALUES (?)", (msgspec.json.encode(row),))
            for column, value in zip(self._types.values(), row, strict=True):
                column.add(value)

    async def save(self, file: BinaryIO) -> None:
        import pyarrow.parquet  # type: ignore[import-untyped,unused-ignore]

        fields = [(name, column.arrow_type) for name, column in self._types.items()]
        schema = pyarrow.schema(fields, {"pandas": self._pandas_metadata()})
        with pyarrow.parquet.ParquetWriter(file, schema) as writer:
            for rows in self._row_groups():
                columns = zip(self._types.values(), zip(*rows, strict=True), strict=True)
                writer.write_table(pyarrow.table([column.convert(values) for column, values in columns], schema=schema))
                await asyncio.sleep(0)  # Lets Ctrl-C through.

    def _row_groups(self) -> Iterator[list[list[Any]]]:
        rows, size = [], 0
        for (value,) in self._database.execute("SELECT value FROM rows"):
            rows.append(msgspec.json.decode(value))
            if (size := size + len(value)) >= ROW_GROUP_BYTES:
                yield rows
                rows, size = [], 0
        if rows:
            yield rows

    def _pandas_metadata(self) -> bytes:
        """Names pandas' nullable types. Without them it reads integers with gaps as floats, and rounds large ones."""
        columns = [
            {"name": name, "field_name": name, "pandas_type": column.arrow_type, "numpy_type": dtype, "metadata": None}
            for name, column in self._types.items()
            if (dtype := column.nullable_dtype)
        ]
        return msgspec.json.encode({"index_columns": [], "column_indexes": [], "columns": columns})


@asynccontextmanager
async def open_parquet(file: BinaryIO) -> AsyncIterator[ParquetWriter]:
    with temp_database("CREATE TABLE rows (value BLOB)") as database:
        yield (writer := ParquetWriter(database))
        await writer.save(file)
