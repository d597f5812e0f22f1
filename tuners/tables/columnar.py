"""Sources whose columns have types: Parquet and DataFrames. A named index is a column."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tuners.errors import TunerError
from tuners.tables.request import Request, no_rows
from tuners.tables.table import Table


def read_parquet(path: Path, request: Request) -> Table:
    """One file."""
    header, cells = _part(path, request, {}, 0)
    return _table(path.name, header, cells)


def read_parquet_folder(path: Path, request: Request) -> Table:
    """Every file in a folder. A subfolder such as `date=2027-01-04` gives a column."""
    import pyarrow.dataset

    header: dict[str, None] = {}
    parts, rows = [], 0
    for file in pyarrow.dataset.dataset(path, partitioning="hive").get_fragments():
        keys = pyarrow.dataset.get_partition_keys(file.partition_expression)
        titles, cells = _part(Path(file.path), request, keys, rows)
        header |= dict.fromkeys(titles)
        parts.append(cells)
        rows += len(cells)
    if not parts:
        raise no_rows(path.name)
    return _table(path.name, list(header), pa.concat_tables(parts, promote_options="permissive"))


def read_frame(source: Any, request: Request) -> Table:
    """A DataFrame, or whatever one can be made of."""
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
    return _table(name, header, pa.table(columns, names=[header[i] for i in kept]))


def _part(
    path: Path, request: Request, constants: dict[str, Any], rows_before: int
) -> tuple[list[str], pa.Table]:
    """A Parquet file's header and cells, with the columns that it only implies."""
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(pa.input_stream(path, None)) as file:
        rows, schema = file.metadata.num_rows, file.schema_arrow
        request.check_size(path.name, rows_before + rows)
        implied = {title: pa.repeat(value, rows) for title, value in constants.items()}
        for index in (schema.pandas_metadata or {}).get("index_columns", []):
            if isinstance(index, dict) and index["name"] is not None:  # stored only as a range
                steps = np.arange(rows) * index["step"] + index["start"]
                implied[str(index["name"])] = pa.array(steps)
        header = list(dict.fromkeys([*schema.names, *implied]))
        kept = [header[i] for i in request.positions(path.name, header)]
        stored = file.read([title for title in kept if title in schema.names])
    columns = [stored[title] if title in schema.names else implied[title] for title in kept]
    return header, pa.table(list(map(_plain, columns)), names=kept)


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """One type for all of Arrow's kinds of text."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    is_text = pa.types.is_large_string(cells.type) or pa.types.is_string_view(cells.type)
    return cells.cast(pa.string()) if is_text else cells


def _table(name: str, header: list[str], cells: pa.Table) -> Table:
    return Table(name, header, cells, np.arange(len(cells)) + 1, unit="row")
