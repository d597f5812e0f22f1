"""JSON with an object for each row: one to a line, or all in an array."""

import json
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tuners.errors import TunerError
from tuners.tables.delimited import count_lines, open_text
from tuners.tables.request import Request, no_rows
from tuners.tables.table import Table

BATCH = 10_000  # rows that are Python objects at one time

# Numbers stay text, since one column may hold both "control" and 1, which Arrow's reader refuses.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)


def read_records(path: Path, request: Request) -> Table:
    """A key that a row lacks is a blank cell. `{"a": {"b": 1}}` is the column `a_b`."""
    count_lines(path, request)
    with open_text(path) as text:
        is_array = text.read(1000).lstrip().startswith("[")
    records = _records(path, is_array)
    header: dict[str, None] = {}
    parts, lines, count = [], [], 0
    while batch := list(islice(records, BATCH)):
        count += len(batch)
        request.check_size(path.name, count)
        header |= dict.fromkeys(title for _, row in batch for title in row)
        titles = list(header)
        kept = [titles[i] for i in request.positions(path.name, titles)]
        columns = {t: pa.array([row.get(t) for _, row in batch], "string") for t in kept}
        parts.append(pa.table(columns))
        lines.append(np.array([line for line, _ in batch], dtype=np.int32))
    if not parts:
        raise no_rows(path.name)
    cells = pa.concat_tables(parts, promote_options="default")
    unit = "row" if is_array else "line"
    return Table(path.name, list(header), cells, np.concatenate(lines), unit)


def _records(path: Path, is_array: bool) -> Iterator[tuple[int, dict[str, str | None]]]:
    line = 1
    with open_text(path) as text:
        try:
            if is_array:
                for place, record in enumerate(_DECODER.decode(text.read()), 1):
                    yield place, _cells(record, f"{path.name}, row {place}")
            for line, content in enumerate(text, 1):
                if content.strip():
                    yield line, _cells(_DECODER.decode(content), f"{path.name}, line {line}")
        except (json.JSONDecodeError, RecursionError) as problem:
            line = getattr(problem, "lineno", 1) if is_array else line
            raise TunerError(
                f"{path.name}, line {line} is not JSON ({getattr(problem, 'msg', problem)}). "
                "Write one object on each line, or one array of objects."
            ) from None


def _cells(record: Any, place: str, prefix: str = "") -> dict[str, str | None]:
    if not isinstance(record, Mapping) or not (record or prefix):
        raise TunerError(f"{place} is not an object with a key for each column. Correct it.")
    cells: dict[str, str | None] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            cells |= _cells(value, place, f"{prefix}{name}_")
        else:
            cells[prefix + name] = None if value is None else str(value)
    return cells
