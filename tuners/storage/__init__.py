"""Where events are kept: in memory, in a SQLite file or on a PostgreSQL server."""
