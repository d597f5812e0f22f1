"""Excel workbooks, whose cells are read as they are shown."""

import re
from dataclasses import replace
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tuners.errors import TunerError
from tuners.tables.request import HEAD_ROWS, MAX_COLUMNS, Request, two_tables
from tuners.tables.spelling import is_number
from tuners.tables.table import Table

_SPACING = re.compile(r"[_*].")  # in a number format: room for a character, which is not shown
_LITERAL = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]')


def read_workbook(path: Path, request: Request) -> Table:
    """The one sheet that holds the table. Other sheets with figures are left out by name."""
    import openpyxl

    with path.open("rb") as stream:
        try:
            sheets = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
            heads = {sheet.title: _rows(sheet, HEAD_ROWS) for sheet in sheets}
            chosen = max(sheets, key=lambda sheet: max(map(request.likeness, heads[sheet.title])))
            body = _rows(chosen, request.max_rows + 1)
        except Exception as problem:  # openpyxl passes on whatever its zip and XML readers raise
            raise TunerError(f"Cannot read {path}: {problem}. Save it again as xlsx.") from None
    request.check_size(path.name, len(body))
    head = heads.pop(chosen.title)
    header = max(head, key=request.likeness)
    above = head.index(header)
    if (start := request.first_data(head[:above], header)) is not None:
        raise two_tables(path.name, "row", start + 1, above + 1)
    for title, rows in heads.items():
        if request.first_data(rows, header) is not None:
            raise TunerError(
                f"{path.name} has several sheets of data: {chosen.title!r} and {title!r}. Put "
                "the rows on one sheet, or give each sheet a file of its own."
            )
    data, kept = body[above + 1 :], request.positions(path.name, header)
    columns = [pa.array([row[i] if i < len(row) else "" for row in data], "string") for i in kept]
    cells = pa.table(columns, names=[header[i] for i in kept])
    table = Table(path.name, header, cells, np.arange(len(cells)) + above + 2, unit="row")
    unread = [t for t, rows in heads.items() if any(is_number(c) for row in rows for c in row)]
    return replace(table.without_filler(), unread_sheets=tuple(unread))


def _rows(sheet: Any, limit: int) -> list[list[str]]:
    sheet.reset_dimensions()  # many programs write a wrong size
    rows = islice(sheet.rows, limit)
    return [list(map(_cell_text, row[: MAX_COLUMNS + 1])) for row in rows] or [[]]


def _cell_text(cell: Any) -> str:
    """A format's bare % shows a hundred times the value. A quoted one is only appended."""
    if cell.value is None:
        return ""
    if cell.data_type == "n" and "%" in (shown := _SPACING.sub("", cell.number_format)):
        scales = "%" in _LITERAL.sub("", shown)
        return f"{Decimal(repr(cell.value)).scaleb(2 * scales)}%"
    return str(cell.value).strip()
