"""A user's table, whose cells are read as text or numbers and whose errors say where they are."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute

from bayesopt.arrays import Array, Indices, Mask
from tuners.errors import TunerError, unknown
from tuners.tables.spelling import BLANKS, decimal_mark, key, number, tidy

SAMPLE = 200  # rows that the decimal mark is judged from


@dataclass(frozen=True)
class Table:
    """A column is found by its exact title, or else by `key`, whatever its letter case."""

    name: str
    header: list[str]
    cells: pa.Table  # all of the header's columns, or only those that were asked for
    lines: Indices  # each row's number in the source
    unit: str = "line"
    separator: str = ","
    unread_sheets: tuple[str, ...] = ()  # of a workbook: those with figures of some other kind

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return key(column) in self._positions

    def text(self, row: int, column: str) -> str:
        """One cell as tidy text."""
        return _sample(self._column(column).slice(row, 1))[0]

    def texts(self, column: str) -> list[str]:
        """Every cell of a column as tidy text."""
        codes, texts = self.codes(column)
        return [texts[code] for code in codes.tolist()]

    def codes(self, column: str) -> tuple[Indices, list[str]]:
        """A column as its distinct texts, and for each row the position of its own among them."""
        coded = _as_text(self._column(column)).dictionary_encode("encode").combine_chunks()
        positions: dict[str, int] = {}
        merged = [
            positions.setdefault(tidy(text or ""), len(positions))
            for text in coded.dictionary.to_pylist()
        ]
        return np.array(merged, dtype=np.int32)[_as_numpy(coded.indices)], list(positions)

    def numbers(self, column: str) -> Array:
        """A column as finite numbers, with NaN for a blank cell."""
        cells = self._column(column)
        if not pa.types.is_string(cells.type):
            mark: str | None = "."
        else:
            mark = decimal_mark(_sample(cells)) or self._decimal_mark
        if mark == "." and (values := _plain_numbers(cells)) is not None:
            return values
        codes, texts = self.codes(column)
        values = np.empty(len(texts))
        for code, text in enumerate(texts):
            try:
                values[code] = _read_number(text, mark)
            except TunerError as problem:
                raise self.error(int(np.argmax(codes == code)), column, str(problem)) from None
        return values[codes]

    def percents(self, column: str) -> Mask:
        """Which cells of a column are written with a percent sign."""
        cells = self._column(column)
        if not pa.types.is_string(cells.type):
            return np.zeros(len(self), dtype=bool)
        codes, texts = self.codes(column)
        return np.array([text.endswith("%") for text in texts])[codes]

    def without_filler(self) -> "Table":
        """A table of text, less its blank rows and the header's repeats, as in joined files."""
        blank, repeat = np.ones((2, len(self)), dtype=bool)
        for title, cells in zip(self.cells.column_names, self.cells.columns, strict=True):
            if not (blank.any() or repeat.any()):
                return self
            trimmed = pa.compute.utf8_trim(cells, ' \t\xa0\ufeff"')
            lengths = _as_numpy(pa.compute.binary_length(trimmed).combine_chunks())
            blank &= lengths == 0
            starts = pa.compute.starts_with(trimmed, title).cast(pa.uint8()).combine_chunks()
            repeat &= (_as_numpy(starts) > 0) & (lengths == len(title.encode()))
        kept = ~(blank | repeat)
        mask = pa.Array.from_buffers(pa.uint8(), len(kept), [None, pa.py_buffer(kept)])
        return replace(self, cells=self.cells.filter(mask.cast("bool")), lines=self.lines[kept])

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"{self.name}, {self.unit} {self.lines[row]}"

    def error(self, row: int, column: str, problem: str) -> TunerError:
        """The error for one cell. `problem` continues a sentence that starts with its text."""
        text = self.text(row, column)
        shown = repr(text[:60]) if text else "the cell"
        title = self.cells.column_names[self._position(column)]
        return TunerError(f"{self.place(row)}, column {title!r}: {shown} {problem}")

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, title in enumerate(self.cells.column_names):
            positions.setdefault(key(title), []).append(position)
        return positions

    @cached_property
    def _decimal_mark(self) -> str | None:
        """For a column that does not tell by itself. Semicolons come with either mark."""
        columns = [cells for cells in self.cells.columns if pa.types.is_string(cells.type)]
        mark = decimal_mark(text for cells in columns for text in _sample(cells))
        return mark or ("." if self.separator == "," else None)

    def _column(self, column: str) -> pa.ChunkedArray:
        return self.cells.column(self._position(column))

    def _position(self, column: str) -> int:
        if column not in self:
            raise TunerError(f"{self.name}: {unknown('column', column, filter(None, self.header))}")
        alike = self._positions[key(column)]
        position, *others = [i for i in alike if self.cells.field(i).name == column] or alike
        if others:
            raise TunerError(f"{self.name} has the column {column!r} twice. Remove or rename one.")
        return position


def _read_number(text: str, mark: str | None) -> float:
    if text.lower() in BLANKS:
        return np.nan
    if text.lower() in ("true", "false"):
        return float(text.lower() == "true")
    readings = {each: value for each in ".," if (value := number(text, each)) is not None}
    if not readings:
        raise TunerError("is not a finite number. Correct the cell, or remove its row.")
    if mark is None and len(set(readings.values())) > 1:
        raise TunerError(
            f"could be {readings['.']:g} or {readings[',']:g}. Save the file with commas "
            "between fields, decimal points and no thousands separators."
        )
    if mark is not None and mark not in readings:
        raise TunerError(f"does not use {mark!r} for decimals, as the other cells do. Correct it.")
    return readings[mark or next(iter(readings))]


def _plain_numbers(cells: pa.ChunkedArray) -> Array | None:
    """The quick way through a clean column; None if any cell needs a closer look."""
    if cells.null_count or pa.types.is_temporal(cells.type):
        return None
    try:
        values: Array = _as_numpy(cells.cast(pa.float64()).combine_chunks())
    except pa.ArrowException:
        return None
    return values if np.isfinite(values).all() else None


def _as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return cells.cast(pa.string())
    except pa.ArrowException:
        return pa.chunked_array([[str(cell) for cell in cells.to_pylist()]], pa.string())


def _sample(cells: pa.ChunkedArray) -> list[str]:
    return [tidy(text or "") for text in _as_text(cells.slice(0, SAMPLE)).to_pylist()]


def _as_numpy(cells: pa.Array) -> np.ndarray:
    # Arrow's own to_numpy imports pandas, which takes longer than all the rest of `tuners tell`.
    return np.from_dlpack(cells)
