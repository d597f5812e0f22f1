"""A user's table, whose cells are read as text or numbers and whose errors say where they are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from bayesopt.arrays import Array, Indices
from tuners.errors import TunerError, unknown
from tuners.tables.spelling import BLANKS, decimal_mark, key, number, tidy

SAMPLE = 200  # rows that the decimal mark is judged from


@dataclass(frozen=True)
class Table:
    """Columns are found by `key`, so their letter case and punctuation do not matter."""

    name: str
    header: list[str]
    cells: pa.Table  # all of the header's columns, or only those that were asked for
    lines: Indices  # each row's number in the source
    unit: str = "line"
    separator: str = ","

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return key(column) in self._positions

    def text(self, row: int, column: str) -> str:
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

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"{self.name}, {self.unit} {self.lines[row]}"

    def error(self, row: int, column: str, problem: str) -> TunerError:
        """The error for one cell. `problem` continues a sentence that starts with its text."""
        text = self.text(row, column)
        shown = repr(text[:60]) if text else "the cell"
        title = self.cells.column_names[self._positions[key(column)][0]]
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
        if column not in self:
            raise TunerError(f"{self.name}: {unknown('column', column, filter(None, self.header))}")
        position, *others = self._positions[key(column)]
        if others:
            raise TunerError(f"{self.name} has the column {column!r} twice. Remove or rename one.")
        return self.cells.column(position)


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
