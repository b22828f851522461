"""Reads the rows of an Excel or OpenDocument workbook."""

import io
from collections.abc import Iterator
from itertools import islice

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from crawlpipe.inputs.pasted_urls import is_url
from crawlpipe.inputs.seeds.reports import quoted
from crawlpipe.inputs.seeds.rows import MAX_SAMPLE_LINES, TableRow, is_comment, table_cells
from crawlpipe.inputs.user_files import UserFile
from crawlpipe.model.errors import UsageError

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # A zip archive, and the container of older Office files.
ENCRYPTED = "EncryptedPackage".encode("utf-16-le")  # Only from a path does the library report a password.


def is_workbook(file: UserFile) -> bool:
    return file.head.startswith(SIGNATURES)


def read_sheet(file: UserFile, name: str | None) -> Iterator[TableRow]:
    """Returns the rows of the named sheet, or else of the only visible one that holds URLs."""
    content = file.stream.read()
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
            return _rows(_named_sheet(workbook, name) if name else _sheet_with_urls(workbook))
    except ValueError as error:
        raise UsageError(f"{file.label}: {error}") from None
    except (CalamineError, OSError) as error:
        if ENCRYPTED in content:
            raise UsageError(f"{file.label} is protected by a password: save a copy without one") from None
        raise UsageError(
            f"{file.label} cannot be read as a workbook ({quoted(str(error))}). It may be damaged, have a password, "
            "or be another kind of document or zip archive: save it as .xlsx or CSV, or unpack it"
        ) from None


def _named_sheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    for each in workbook.sheet_names:
        if each.strip().casefold() == name.strip().casefold():
            return _sheet(workbook, each)
    raise ValueError(f"there is no sheet {quoted(name)}: give --sheet one of {_listed(workbook.sheet_names)}")


def _sheet_with_urls(workbook: CalamineWorkbook) -> CalamineSheet:
    shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    names = [each.name for each in workbook.sheets_metadata if (each.typ, each.visible) == shown]
    sheets = [sheet for name in names if _holds_urls(sheet := _sheet(workbook, name))]
    if not sheets:
        raise ValueError("no visible sheet holds a URL. A cell's text is read, and not a link behind it")
    if len(sheets) > 1:
        raise ValueError(f"sheets {_listed([sheet.name for sheet in sheets])} each hold URLs: choose one with --sheet")
    return sheets[0]


def _sheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _holds_urls(sheet: CalamineSheet) -> bool:
    return any(is_url(cell) for row in islice(_rows(sheet), MAX_SAMPLE_LINES) for cell in row.cells)


def _rows(sheet: CalamineSheet) -> Iterator[TableRow]:
    """Yields the rows that hold more than a comment, numbered as the sheet shows them."""
    margin = [""] * (sheet.start[1] if sheet.start else 0)  # The library leaves out empty columns, but not rows.
    for number, values in enumerate(sheet.iter_rows(), 1):
        cells = table_cells(margin + [_as_text(value) for value in values])
        if cells and (any(cells[:-1]) or not is_comment(cells[-1])):
            yield TableRow(number, cells)


def _as_text(value: object) -> str:
    """Returns a cell's value as text. Every number arrives as a float, and a date prints in ISO 8601."""
    match value:
        case bool():
            return str(value).upper()
        case float():
            return str(int(value)) if value.is_integer() and abs(value) < 1e21 else f"{value:.15g}"
    return str(value).replace("\r\n", "\n")


def _listed(names: list[str]) -> str:
    return ", ".join(map(quoted, names[:20]))
