"""Records of any shape, in each format."""

import csv
import json
import os
import sys
import threading

import pandas
import pyarrow.parquet
import pytest

from crawlpipe.history.export import parquet_rows, row_output
from crawlpipe.history.export.destinations import open_destination
from crawlpipe.history.export.formats import FORMATS
from crawlpipe.history.export.plan import plan_export
from crawlpipe.history.export.row_output import RowOutput
from crawlpipe.model.errors import UsageError

ODD = [{"url": "a", "": 1, "=sum": "=1", "group": "x"}, {"url": "b", "a.b": {"c": [1]}, "é\x00": 2**64 - 1, "URL": 2}]


async def write(path, rows, fields=None, **options):
    """Writes the rows as the records view does, and returns the warnings."""
    plan = plan_export(str(path), "records", fields, **options)
    format = FORMATS[plan.format]
    with open_destination(plan.out) as file:
        async with format.writer(file) as writer:
            output = RowOutput(file, writer, format, plan)
            await output.write_records(rows)
            output.write_rows([])
    assert output.counts.total() == len(rows)
    return list(output.warnings())


def cells(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


async def test_csv_has_a_column_for_each_key_in_the_order_first_seen_and_guards_the_header(tmp_path):
    assert await write(out := tmp_path / "out.csv", ODD) == []
    assert cells(out) == [
        ["url", "", "'=sum", "group", "a.b", "é\ufffd", "URL"],
        ["a", "1", "'=1", "x", "", "", ""],
        ["b", "", "", "", '{"c":[1]}', str(2**64 - 1), "2"],
    ]


async def test_raw_cells_have_no_guard(tmp_path):
    await write(out := tmp_path / "out.csv", [{"url": "a", "=sum": "@x"}], raw_cells=True)
    assert cells(out) == [["url", "=sum"], ["a", "@x"]]


async def test_json_lines_keep_each_record_as_it_is(tmp_path):
    await write(out := tmp_path / "out.jsonl", ODD)
    assert list(map(json.loads, out.read_text().splitlines())) == ODD


async def test_pandas_reads_any_key(tmp_path):
    await write(out := tmp_path / "out.parquet", [*ODD, {"url": "c", "__index_level_0__": 1}])
    frame = pandas.read_parquet(out)
    assert list(frame.columns) == ["url", "", "=sum", "group", "a.b", "é\x00", "URL", "__index_level_0__"]
    assert (frame[""][0], frame["=sum"][0], frame["__index_level_0__"][2]) == (1, "=1", 1)


@pytest.mark.parametrize(
    ("values", "dtype", "stored"),
    [
        ([1, -(2**63)], "int64", None),
        ([2**63 - 1, None], "Int64", None),
        ([1, 2.5], "float64", None),
        ([True, False], "bool", None),
        ([True, None], "boolean", None),
        (["007", None], "text", None),
        ([None, None], "text", None),
        ([1, 2**63], "text", ["1", str(2**63)]),
        ([2**53 + 1, 0.5], "text", [str(2**53 + 1), "0.5"]),
        ([True, 1], "text", ["true", "1"]),
        ([3.5, "n/a"], "text", ["3.5", "n/a"]),
        (["a", None, ["b"], {}], "text", ['"a"', None, '["b"]', "{}"]),
    ],
)
async def test_a_parquet_column_holds_all_its_values_exactly(tmp_path, monkeypatch, values, dtype, stored):
    monkeypatch.setattr(parquet_rows, "ROW_GROUP_BYTES", 1)
    await write(out := tmp_path / "out.parquet", [{"url": "a", "value": value} for value in values])
    file = pyarrow.parquet.ParquetFile(out)
    assert file.read()["value"].to_pylist() == (stored or values) and file.num_row_groups == len(values)
    column = pandas.read_parquet(out)["value"]
    assert ("text" if column.dtype.kind == "O" else str(column.dtype)) == dtype


@pytest.mark.parametrize(("name", "read"), [("out.csv", pandas.read_csv), ("out.parquet", pandas.read_parquet)])
async def test_no_records_make_an_empty_table_and_a_warning(tmp_path, name, read):
    (warning,) = await write(tmp_path / name, [])
    assert "page.emit" in warning and read(tmp_path / name).to_dict("list") == {"url": []}


async def test_keys_beyond_the_limit_share_a_column(tmp_path, monkeypatch):
    monkeypatch.setattr(row_output, "MAX_RECORD_COLUMNS", 2)
    rows = [{"url": "a", "other_keys": 1}, {"url": "b", "x": 2, "other_keys_": 3}]
    (warning,) = await write(out := tmp_path / "out.csv", rows)
    assert cells(out) == [["url", "other_keys", "other_keys_"], ["a", "1", ""], ["b", "", '{"x":2,"other_keys_":3}']]
    assert warning.endswith("are in other_keys_.")


async def test_fields_choose_keys_and_warn_only_of_those_that_no_row_has(tmp_path):
    rows = [{"url": "a", "null": None, "a.b": 1}, *[{"url": "b"}] * 100, {"url": "c", "size": {"w": 2}}]
    warnings = await write(out := tmp_path / "out.csv", rows, "size.w,a.b,null,prize,size.h")
    assert (cells(out)[1], cells(out)[-1]) == (["", "1", "", "", ""], ["2", "", "", "", ""])
    assert warnings == ["No row has the field 'prize'.", "No row has the field 'size.h'."]


async def test_parquet_can_go_to_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.parquet")
    reader = threading.Thread(target=lambda: (tmp_path / "copy").write_bytes(pipe.read_bytes()))
    reader.start()
    await write(pipe, [{"url": "a"}])
    reader.join()
    assert pandas.read_parquet(tmp_path / "copy").to_dict("list") == {"url": ["a"]}


def test_a_plan_for_parquet_without_its_library_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(UsageError, match=r"install crawlpipe\[parquet\]"):
        plan_export(str(tmp_path / "out.parquet"))
