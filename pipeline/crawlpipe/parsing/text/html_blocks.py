"""Rewrites code blocks and tables in the plain shapes that Markdown and text can hold."""

import re
from collections.abc import Iterable
from itertools import islice

from turbohtml import Element, Node, Text

from crawlpipe.parsing.text.html_page import BLOCKS, HEADINGS, holds

MAX_SPAN = 50  # Columns or rows that one cell may cover.
MAX_PLACES_PER_CELL = 20  # A table whose grid would be emptier than this is written as paragraphs.

_LINE_NUMBERS = "td:is(.linenos, .gutter, .rouge-gutter), pre :is(.linenos, .lineno, .ln, .line-numbers-rows)"
_LANGUAGE = re.compile(r"(?:(?<!\S)(?:language|lang|highlight)-|^(?:code|file) )([\w+#-]{1,30})(?!\S)", re.ASCII)
_NO_LANGUAGE = ("default", "none")

Grid = list[list[Element | None]]


def simplify_code_blocks(content: Element) -> None:
    """Leaves each `pre` with only its text, and its language if that is named."""
    content.remove(_LINE_NUMBERS)
    for block in content.select(":is(pre, xmp, listing):not(:is(pre, listing) *)"):
        for line in reversed(block.select("br, div, p, li")):
            if not line.text.endswith("\n"):
                line.insert_after(Text("\n"))
        language = _language_of(block)
        block.replace_with(_element("pre", [Text(block.text)], {"class": f"language-{language}"} if language else {}))


def _language_of(block: Element) -> str | None:
    nearby = (block.select_one("code"), block, *islice(block.ancestors, 2))
    found = (_LANGUAGE.search(each.attr("class") or "") for each in nearby if isinstance(each, Element))
    return next((name[1] for name in found if name and name[1] not in _NO_LANGUAGE), None)


def simplify_tables(content: Element) -> None:
    """Makes each table of data a grid of one-line cells, and each table that only lays things out a run of blocks."""
    tables = {table: _is_layout(table) for table in content.select("table")}
    for table, is_layout in reversed(tables.items()):  # Inner ones first.
        rows = [row.select(":scope > :is(td, th)") for row in table.select(":scope > tr, :scope > * > tr")]
        captions = [_element("div", list(each.children)) for each in table.select(":scope > caption")]
        grid = None if is_layout else _grid([row for row in rows if row])
        blocks = _data_table(grid) if grid else [_element("div", list(cell.children)) for row in rows for cell in row]
        table.replace_with(_element("div", [*captions, *blocks]))


def _is_layout(table: Element) -> bool:
    if table.matches("[role=presentation], [role=none], .highlighttable"):
        return True
    if holds(table, ":scope > * > tr > th"):
        return holds(table, "h1")
    if holds(table, f"table, {HEADINGS}"):
        return True
    return not holds(table, "td + td") or (holds(table, "pre") and len(table.select("tr")) == 1)


def _grid(rows: list[list[Element]]) -> Grid | None:
    """Puts each cell in its column. The further places that a cell spans are empty."""
    grid: list[dict[int, Element | None]] = [{} for _ in rows]
    max_width = MAX_PLACES_PER_CELL * sum(map(len, rows)) // max(len(rows), 1)
    for top, row in enumerate(rows):
        left = 0
        for cell in row:
            while left in grid[top]:
                left += 1
            columns = range(left, left + _span(cell, "colspan"))
            if left > max_width:
                return None
            for places in grid[top : top + _span(cell, "rowspan")]:
                places.update(dict.fromkeys(columns))
            grid[top][left] = cell
    used = sorted({column for places in grid for column, cell in places.items() if cell is not None})
    return [[places.get(column) for column in used] for places in grid]


def _span(cell: Element, name: str) -> int:
    digits = re.match(r"\s*+([0-9]{1,9})", cell.attr(name) or "")
    return min(max(int(digits[1]), 1), MAX_SPAN) if digits else 1


def _data_table(grid: Grid) -> list[Element]:
    """The table, and then its code blocks: a cell is one line, so it cannot keep their line breaks."""
    code = [block for row in grid for cell in row if cell is not None for block in cell.select("pre")]
    copies = [_element("pre", [Text(block.text)], {"class": block.attr("class") or ""}) for block in code]
    for block in code:
        block.replace_with(_element("p", [_element("code", [Text(block.text)])]))
    rows = [_element("tr", [_element("td", _on_one_line(cell)) for cell in row]) for row in grid]
    return [_element("table", rows), *copies] if any(row.text.strip() for row in rows) else []


def _on_one_line(cell: Element | None) -> list[Node]:
    if cell is None:
        return []
    put_on_one_line(cell)
    return list(cell.children)


def put_on_one_line(element: Element) -> None:
    """Replaces the blocks and line breaks in an element by spaces."""
    for block in element.select(f"br, {BLOCKS}"):
        block.insert_before(Text(" "))
        block.insert_after(Text(" "))
        block.unwrap()


def tables_as_lines(content: Element) -> None:
    """Writes each row as a line. Columns are not padded, so that a long cell does not lengthen every row."""
    for table in content.select("table"):
        rows = (" | ".join(" ".join(cell.text.split()) for cell in row.select("td")) for row in table.select("tr"))
        table.replace_with(_element("pre", [Text("\n".join(row.rstrip() for row in rows))]))


def _element(tag: str, children: Iterable[Node], attributes: dict[str, str] | None = None) -> Element:
    return Element(tag, attributes, children=children)
