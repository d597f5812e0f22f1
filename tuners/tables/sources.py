"""From a path or a DataFrame to a Table: one small reader for each format."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv

from bayesopt.arrays import Indices
from tuners.errors import TunerError
from tuners.tables.spelling import key
from tuners.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = Union[str, os.PathLike[str], "pd.DataFrame", dict[str, Any]]

SEPARATORS = ",;\t|"
HEAD_LINES = 50  # the header is looked for among these
MAX_LINE = 100_000  # characters
MAX_COLUMNS = 2_000
BYTES_PER_ROW = 1_000  # times the most rows allowed: the most text that a file may unpack to


def read_table(
    source: Source, expected: Iterable[str], *, max_rows: int, only_expected: bool = False
) -> Table:
    """Read CSV (also gzipped), xlsx or Parquet, or take a DataFrame or a dict of columns.

    The header is the row that holds most of the `expected` column names, which also settles the
    separator and the sheet. Anything above it, and blank rows, are passed over.
    """
    request = _Request(frozenset(map(key, expected)), max_rows, only_expected)
    if not isinstance(source, str | os.PathLike):
        table = _from_frame(source, request)
    else:
        path = Path(source)
        reader = _READERS.get(path.suffix.lower(), _from_text)
        try:
            table = reader(path, request)
        except UnicodeDecodeError:
            raise TunerError(f"{path.name} is not UTF-8 text. Save it as CSV UTF-8.") from None
        except (OSError, csv.Error, pa.ArrowException) as problem:
            reason = getattr(problem, "strerror", None) or str(problem)[:200]
            raise TunerError(f"Cannot read {path}: {reason}. Check the path and file.") from None
    if not len(table):
        raise _no_rows(table.name)
    return table


@dataclass(frozen=True)
class _Request:
    expected: frozenset[str]
    max_rows: int
    only_expected: bool

    def likeness(self, row: Sequence[str]) -> tuple[int, int]:
        """How much a row looks like the header: by expected names, or failing that by words."""
        keys = set(map(key, row))
        known = len(self.expected & keys)
        return known, 0 if known else sum(name[:1].isalpha() for name in keys)

    def positions(self, name: str, header: Sequence[str]) -> list[int]:
        """Which of the header's columns to keep."""
        if len(header) > MAX_COLUMNS:
            raise TunerError(f"{name} has over {MAX_COLUMNS:,} columns. Export only those in use.")
        kept = [i for i, title in enumerate(header) if key(title) in self.expected]
        return kept if kept and self.only_expected else list(range(len(header)))

    def check_size(self, name: str, rows: int, size: int = 0) -> None:
        if rows > self.max_rows:
            raise TunerError(f"{name} has over {self.max_rows:,} rows. Export a part of it.")
        if size > (limit := self.max_rows * BYTES_PER_ROW):
            raise TunerError(f"{name} holds over {limit // 10**6:,} MB. Export fewer columns.")


def _from_text(path: Path, request: _Request) -> Table:
    with io.TextIOWrapper(_open(path), encoding="utf-8-sig") as text:
        head = [text.readline(MAX_LINE) for _ in range(HEAD_LINES)]
    if max(map(len, head)) >= MAX_LINE:
        raise TunerError(f"{path.name} has a line of over {MAX_LINE:,} characters. Is it a table?")
    candidates = [
        (next(csv.reader([line], delimiter=separator, skipinitialspace=True)), above, separator)
        for above, line in enumerate(head)
        for separator in SEPARATORS
    ]
    titles, above, separator = max(candidates, key=lambda each: request.likeness(each[0]))
    header = [title.strip() for title in titles]
    if not any(header) or not any(line.strip() for line in head[above + 1 :]):
        raise _no_rows(path.name)
    _check_text_size(path, request)
    cells, lines = _text_cells(path, request, header, above + 1, separator)
    return _without_blank_rows(Table(path.name, header, cells, lines, separator=separator))


def _text_cells(
    path: Path, request: _Request, header: list[str], header_line: int, separator: str
) -> tuple[pa.Table, Indices]:
    """The cells below the header, as text, and the line of each row."""
    kept = request.positions(path.name, header)
    names = [str(position) for position in range(len(header))]  # titles may be blank or repeated
    ragged: list[pyarrow.csv.InvalidRow] = []

    def is_blank(row: pyarrow.csv.InvalidRow) -> bool:
        return not row.text.strip(separator + " \t`")

    def on_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip" if is_blank(row) and len(ragged) <= request.max_rows else "error"

    try:
        # Not open_csv, whose thread lets go of the handler so late that it aborts Python's exit.
        cells = pyarrow.csv.read_csv(
            _open(path),
            pyarrow.csv.ReadOptions(use_threads=False, skip_rows=header_line, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,  # they count in the line numbers
                invalid_row_handler=on_ragged_row,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=[names[position] for position in kept],
            ),
        )
    except pa.ArrowInvalid:
        if not ragged or is_blank(row := ragged[-1]):
            raise
        raise TunerError(
            f"{path.name}, line {row.number}: {row.text[:80]!r} has {row.actual_columns} fields, "
            f"but the header on line {header_line} has {len(header)}. Correct or remove the line."
        ) from None
    request.check_size(path.name, len(cells))
    skipped = [row.number - header_line - 1 for row in ragged]
    lines = np.delete(np.arange(len(cells) + len(skipped), dtype=np.int32), skipped)
    return cells.rename_columns([header[i] for i in kept]), lines + header_line + 1


def _check_text_size(path: Path, request: _Request) -> None:
    """Before anything is kept, since a small gzipped file may unpack to any size."""
    lines = size = 0
    with _open(path) as stream:
        while block := stream.read(2**22):
            lines, size = lines + block.count(b"\n"), size + len(block)
            request.check_size(path.name, lines - HEAD_LINES, size)


def _open(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, "gzip" if path.suffix.lower() == ".gz" else None)


def _from_workbook(path: Path, request: _Request) -> Table:
    import openpyxl

    def rows(sheet: Any, limit: int) -> list[list[str]]:
        sheet.reset_dimensions()  # many programs write a wrong size
        return [list(map(_cell_text, row[: MAX_COLUMNS + 1])) for row in islice(sheet.rows, limit)]

    with path.open("rb") as stream:
        try:
            sheets = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
            heads = [rows(sheet, HEAD_LINES) or [[]] for sheet in sheets]
            scores = [max(map(request.likeness, head)) for head in heads]
            best = scores.index(max(scores))
            body = rows(sheets[best], request.max_rows + 1) or [[]]
        except Exception as problem:  # openpyxl passes on whatever its zip and XML readers raise
            raise TunerError(f"Cannot read {path}: {problem}. Save it again as xlsx.") from None
    request.check_size(path.name, len(body))
    if scores[best][0] and scores.count(scores[best]) > 1:
        raise TunerError(f"{path.name} has several sheets of data. Put the rows on one sheet.")
    above = [request.likeness(row) for row in heads[best]].index(scores[best])
    header, data = body[above], body[above + 1 :]
    kept = request.positions(path.name, header)
    columns = [pa.array([row[i] if i < len(row) else "" for row in data], "string") for i in kept]
    cells = pa.table(columns, names=[header[i] for i in kept])
    lines = np.arange(len(cells)) + above + 2
    return _without_blank_rows(Table(path.name, header, cells, lines, unit="row"))


def _cell_text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if cell.data_type == "n" and "%" in cell.number_format:
        return f"{Decimal(repr(cell.value)).scaleb(2)}%"
    return str(cell.value).strip()


def _from_parquet(path: Path, request: _Request) -> Table:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(_open(path)) as file:
        request.check_size(path.name, file.metadata.num_rows)
        header = file.schema_arrow.names
        cells = file.read([header[i] for i in request.positions(path.name, header)])
    return Table(path.name, header, cells, np.arange(len(cells)) + 1, unit="row")


def _from_frame(source: Any, request: _Request) -> Table:
    import pandas as pd

    name = "The table"
    try:
        frame = pd.DataFrame(source)
        if any(frame.index.names):  # as after a groupby
            frame = frame.reset_index(allow_duplicates=True)
    except (ValueError, TypeError) as problem:
        raise TunerError(f"Give a path, a DataFrame or a dict of columns ({problem}).") from None
    request.check_size(name, len(frame))
    header = ["_".join(map(str, t)) if isinstance(t, tuple) else str(t) for t in frame.columns]
    kept = request.positions(name, header)
    columns = [
        pa.array(column)
        if (column := frame.iloc[:, i]).dtype.kind in "biuf"
        else pa.array(column.astype("string"), "string")
        for i in kept
    ]
    cells = pa.table(columns, names=[header[i] for i in kept])
    return Table(name, header, cells, np.arange(len(cells)) + 1, unit="row")


def _without_blank_rows(table: Table) -> Table:
    filled = np.zeros(len(table), dtype=bool)
    for cells in table.cells.columns:
        if filled.all():
            return table
        lengths = pa.compute.binary_length(pa.compute.utf8_trim_whitespace(cells))
        filled |= np.from_dlpack(lengths.combine_chunks()) > 0
    mask = pa.Array.from_buffers(pa.uint8(), len(filled), [None, pa.py_buffer(filled)])
    return replace(table, cells=table.cells.filter(mask.cast("bool")), lines=table.lines[filled])


def _no_rows(name: str) -> TunerError:
    return TunerError(f"{name} has no rows of data. Check the export that made it.")


_READERS = {
    ".xlsx": _from_workbook,
    ".xlsm": _from_workbook,
    ".parquet": _from_parquet,
    ".pq": _from_parquet,
}
