"""From a path or a DataFrame to a Table, by the reader of its format."""

import csv
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import pyarrow as pa

from tuners.errors import TunerError
from tuners.tables.columnar import read_frame, read_parquet, read_parquet_folder
from tuners.tables.delimited import read_delimited
from tuners.tables.records import read_records
from tuners.tables.request import Request, no_rows
from tuners.tables.spelling import key
from tuners.tables.table import Table
from tuners.tables.workbook import read_workbook

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = Union[str, os.PathLike[str], "pd.DataFrame", dict[str, Any]]

_READERS = {
    ".xlsx": read_workbook,
    ".xlsm": read_workbook,
    ".parquet": read_parquet,
    ".pq": read_parquet,
    ".json": read_records,
    ".jsonl": read_records,
    ".ndjson": read_records,
}


def read_table(
    source: Source, expected: Iterable[str], *, max_rows: int, only_expected: bool = False
) -> Table:
    """Read CSV or JSON lines (also gzipped), xlsx or Parquet, or take a DataFrame or a dict.

    The header is the row that holds most of the `expected` column names. Titles above it, blank
    rows and repeats of it are passed over; any other row is read, or the source is refused. So is
    one of over `max_rows` rows. With `only_expected`, other columns are not kept.
    """
    request = Request(frozenset(map(key, expected)), max_rows, only_expected)
    if isinstance(source, str | os.PathLike):
        table = _read_path(Path(source), request)
    else:
        table = read_frame(source, request)
    if not len(table):
        raise no_rows(table.name)
    return table


def _read_path(path: Path, request: Request) -> Table:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        reader = read_parquet_folder if path.is_dir() else _READERS.get(suffix, read_delimited)
        return reader(path, request)
    except UnicodeError:
        raise TunerError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, csv.Error, pa.ArrowException) as problem:
        reason = getattr(problem, "strerror", None) or str(problem)[:200]
        raise TunerError(f"Cannot read {path}: {reason}. Check the path and file.") from None
