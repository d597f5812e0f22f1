"""Users' tables, from CSV, xlsx, Parquet or a DataFrame, read without loading pandas."""

from tuners.tables.sources import Source, read_table
from tuners.tables.spelling import in_time_order, key
from tuners.tables.table import Table

__all__ = ["Source", "Table", "in_time_order", "key", "read_table"]
