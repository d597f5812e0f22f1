"""Users' tables, from CSV, xlsx, Parquet or a DataFrame, read without loading pandas."""

from tuners.files.sources import Source, read_table
from tuners.files.spelling import in_time_order, key
from tuners.files.table import Table

__all__ = ["Source", "Table", "in_time_order", "key", "read_table"]
