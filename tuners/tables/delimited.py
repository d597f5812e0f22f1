"""CSV and its kin, and the text files that other formats are read from too."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bayesopt.arrays import Indices
from tuners.errors import TunerError
from tuners.tables.request import HEAD_ROWS, Request, no_rows, two_tables
from tuners.tables.table import Table

SEPARATORS = ",;\t|"
MAX_LINE = 100_000  # characters


def read_delimited(path: Path, request: Request) -> Table:
    """The cells below the header, as text. The header also settles the separator."""
    with open_text(path) as text:
        head = [text.readline(MAX_LINE) for _ in range(HEAD_ROWS)]
    if max(map(len, head)) >= MAX_LINE:
        raise TunerError(f"{path.name} has a line of over {MAX_LINE:,} characters. Is it a table?")
    rows = {mark: [_fields(line, mark) for line in head] for mark in SEPARATORS}
    above, separator = max(
        ((above, mark) for above in range(HEAD_ROWS) for mark in SEPARATORS),
        key=lambda place: request.likeness(rows[place[1]][place[0]]),
    )
    header = [title.strip() for title in rows[separator][above]]
    for parsed in rows.values():
        if (start := request.first_data(parsed[:above], header)) is not None:
            raise two_tables(path.name, "line", start + 1, above + 1)
    if not any(header) or not any(line.strip() for line in head[above + 1 :]):
        raise no_rows(path.name)
    cells, lines = _body(path, request, header, above + 1, separator)
    return Table(path.name, header, cells, lines, separator=separator).without_filler()


def open_text(path: Path) -> TextIO:
    """A file of UTF-8 text, which may be gzipped."""
    return io.TextIOWrapper(_open(path), encoding="utf-8-sig", newline="")


def count_lines(path: Path, request: Request) -> int:
    """Counted before anything is kept, since a small gzipped file may unpack to any size."""
    lines, size, ends_open = 0, 0, False
    with _open(path) as stream:
        while block := stream.read(2**22):
            lines, size = lines + block.count(b"\n"), size + len(block)
            ends_open = not block.endswith(b"\n")
            request.check_size(path.name, lines - HEAD_ROWS, size)
    return lines + ends_open


def _open(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, "gzip" if path.suffix.lower() == ".gz" else None)


def _fields(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _body(
    path: Path, request: Request, header: list[str], header_line: int, separator: str
) -> tuple[pa.Table, Indices]:
    """The cells, and the line of each row. Every line below the header is accounted for."""
    line_count = count_lines(path, request) - header_line
    kept = request.positions(path.name, header)
    names = [str(position) for position in range(len(header))]  # titles may be blank or repeated
    ragged: list[pyarrow.csv.InvalidRow] = []

    def is_blank(row: pyarrow.csv.InvalidRow) -> bool:
        return not row.text.strip(separator + " \t`")

    def on_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip" if is_blank(row) and len(ragged) <= request.max_rows else "error"

    starts = _record_lines(path, header_line, separator, len(header))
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
        row = ragged[-1] if ragged and not is_blank(ragged[-1]) else None
        # An open quote is the likeliest cause, and reading up to the fault names it.
        lines = np.fromiter(islice(starts, row.number - header_line if row else None), np.int32)
        if row is None:
            raise
        raise TunerError(
            f"{path.name}, line {lines[-1]}: {row.text[:80]!r} has {row.actual_columns} fields, "
            f"but the header on line {header_line} has {len(header)}. Correct or remove the line."
        ) from None
    request.check_size(path.name, len(cells))
    if len(cells) + len(ragged) == line_count:
        lines = np.arange(line_count, dtype=np.int32) + header_line + 1
    else:
        lines = np.fromiter(starts, np.int32)
    if len(lines) != len(cells) + len(ragged):
        raise TunerError(f"The quotes in {path.name} do not pair up. Export it again.")
    skipped = [row.number - header_line - 1 for row in ragged]
    return cells.rename_columns([header[i] for i in kept]), np.delete(lines, skipped)


def _record_lines(path: Path, header_line: int, separator: str, width: int) -> Iterator[int]:
    """The line that each record starts on. A quoted cell may span lines, but not whole rows."""
    start = header_line + 1
    record: list[bool] = []  # for each of its lines so far, whether that alone could be a row

    def watched(lines: Iterator[str]) -> Iterator[str]:
        for line in lines:
            is_row = line.count(separator) >= width - 1
            if is_row and any(record):
                raise _open_quote(path, start)
            record.append(is_row)
            yield line
        if len(record) > 1:
            raise _open_quote(path, start)

    with open_text(path) as text:
        for _ in csv.reader(watched(islice(text, header_line, None)), delimiter=separator):
            yield start
            start += len(record)
            record.clear()


def _open_quote(path: Path, line: int) -> TunerError:
    return TunerError(
        f'{path.name}, line {line}: a quote (") opens a cell and is not closed on that line, so '
        "the rows after it would be lost. Close or remove the quote."
    )
