"""Users' tables, from CSV, JSON, xlsx, Parquet or a DataFrame."""

from tuners.tables.sources import Source, read_table
from tuners.tables.spelling import as_dates, in_time_order, key, numbered_date
from tuners.tables.table import Table

__all__ = ["Source", "Table", "as_dates", "in_time_order", "key", "numbered_date", "read_table"]
