"""One table of JSON events, in a SQLite file or on a PostgreSQL server."""

import json
import os
import re
import sqlite3
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import sqlalchemy as sql

from tuners.checking import text
from tuners.errors import TunerError, missing_extra
from tuners.history import Event

PATIENCE = 120  # seconds to wait for another process's write

EVENTS = sql.Table(
    "tuners_events",
    sql.MetaData(),
    sql.Column("study", sql.Text, primary_key=True),
    sql.Column("position", sql.Integer, primary_key=True, autoincrement=False),
    sql.Column("event", sql.Text, nullable=False),
)
_SINCE = (
    sql.select(EVENTS.c.position, EVENTS.c.event)
    .where(EVENTS.c.study == sql.bindparam("study"), EVENTS.c.position >= sql.bindparam("start"))
    .order_by(EVENTS.c.position)
)


class Database:
    """The rows of one named study. `where` names the place for messages, without any password."""

    def __init__(self, path: str | os.PathLike[str], name: str | None, *, create: bool) -> None:
        self.name = "default" if name is None else text(name, "The study's name")
        location = os.fspath(path)
        self.on_server = bool(re.match(r"[\w+]{2,}:/", location)) or "password=" in location
        self.engine, place = _server(location) if self.on_server else _file(location, create)
        self.where = place if name is None else f"{place} (study {name!r})"
        self._process = os.getpid()
        weakref.finalize(self, _release, self.engine, self._process)
        if not create:
            self._require_study()

    def create(self, texts: Sequence[str]) -> bool:
        """Store a new study. False, with nothing changed, if there is one by this name."""
        with self.writing(scope="") as connection:
            tables = sql.inspect(connection).get_table_names()
            if EVENTS.name not in tables:
                if tables and not self.on_server:
                    raise TunerError(
                        f"{self.where} is another program's database; pick a new path."
                    )
                EVENTS.create(connection)
            if self.name in self._names(connection):
                return False
            self.append(connection, 0, texts)
            return True

    def read(self, start: int, connection: sql.Connection | None = None) -> list[Event]:
        """The events from position `start` on."""
        # One row further back, to notice a file that was replaced or cut short under us.
        first = max(start - 1, 0)
        with nullcontext(connection) if connection else self._connect() as reader:
            rows = reader.execute(_SINCE, {"study": self.name, "start": first}).all()
        try:
            if rows and rows[-1].position == first + len(rows) - 1:
                return [json.loads(row.event) for row in rows[start - first :]]
        except (ValueError, TypeError):
            pass
        raise TunerError(f"{self.where} has missing or damaged events. Restore it from a backup.")

    def append(self, connection: sql.Connection, start: int, texts: Sequence[str]) -> None:
        rows = [
            {"study": self.name, "position": position, "event": event}
            for position, event in enumerate(texts, start)
        ]
        if rows:
            connection.execute(EVENTS.insert(), rows)

    @contextmanager
    def writing(self, scope: str | None = None) -> Iterator[sql.Connection]:
        """A transaction that holds the write lock from its start, so what it reads stays true."""
        with self._connect() as connection:
            if self.on_server:
                key = zlib.crc32(f"tuners {self.name if scope is None else scope}".encode())
                lock = sql.func.pg_advisory_xact_lock(sql.cast(key, sql.BigInteger))
                connection.execute(sql.select(lock))
            else:  # a plain BEGIN would fail at once, not wait, when its read turned into a write
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    @contextmanager
    def _connect(self) -> Iterator[sql.Connection]:
        if self._process != os.getpid():  # a forked child must not use its parent's connections
            self.engine.dispose(close=False)
            self._process = os.getpid()
        try:
            with self.engine.connect() as connection:
                yield connection
        except sql.exc.DBAPIError as error:
            raise TunerError(f"{self.where}: {_explain(error.orig, self.on_server)}") from None

    def _names(self, connection: sql.Connection) -> Sequence[str]:
        return connection.scalars(sql.select(EVENTS.c.study).where(EVENTS.c.position == 0)).all()

    def _require_study(self) -> None:
        with self._connect() as connection:
            names = (
                self._names(connection) if sql.inspect(connection).has_table(EVENTS.name) else []
            )
        if self.name not in names:
            remedy = "Check the path, restore a backup, or create one with `tuners init`."
            if names:
                remedy = f"Pass name= (--name) with one of: {', '.join(sorted(names))}."
            raise TunerError(f"There is no study in {self.where}. {remedy}")


def _release(engine: sql.Engine, process: int) -> None:
    engine.dispose(close=process == os.getpid())


def _file(location: str, create: bool) -> tuple[sql.Engine, str]:
    path = Path(location).expanduser().absolute()
    if not create and not path.is_file():
        raise TunerError(f"There is no study at {location}. Check the path, or run `tuners init`.")

    def connect() -> sqlite3.Connection:
        # Only the first connection may create the file: later, a missing one is an accident.
        nonlocal create
        mode, create = "rwc" if create else "rw", False
        uri = f"{path.as_uri()}?mode={mode}"
        return sqlite3.connect(uri, uri=True, timeout=PATIENCE, isolation_level=None)

    # The rollback journal stays, not WAL: a copy of the one file is then the whole study.
    return sql.create_engine("sqlite://", creator=connect, poolclass=sql.NullPool), location


def _server(location: str) -> tuple[sql.Engine, str]:
    try:
        url = sql.make_url(location)
        # An unescaped @ or / in the password would spill its tail into the parts that we show.
        readable = location.count("@") <= 1 and "@" not in f"{url.database}{url.query}"
    except (sql.exc.ArgumentError, ValueError):
        readable = False
    if not readable or url.get_backend_name() not in ("postgresql", "postgres"):
        raise TunerError(
            "Give a file's path, or postgresql://user:password@host:port/database with any "
            "special characters in the password percent-encoded (@ is %40)."
        )
    try:
        engine = sql.create_engine(
            url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query}),
            pool_pre_ping=True,  # the server may have restarted since the last call
            isolation_level="READ COMMITTED",  # a read after the lock must see the latest commit
        )
    except ImportError:
        raise missing_extra("PostgreSQL", "postgres") from None
    return engine, url.set(query={}).render_as_string(hide_password=True)


def _explain(error: BaseException | None, on_server: bool) -> str:
    cause = " ".join(str(error).split()).rstrip(".")
    if on_server:
        return f"{cause}. Check the server, then repeat the call; stored results are intact."
    remedies = {
        "SQLITE_FULL": "Free some disk space and repeat the call; stored results are intact.",
        "SQLITE_IOERR": "Check the disk and its free space, then repeat the call.",
        "SQLITE_READONLY": "Make the file and its folder writable; stored results are intact.",
        "SQLITE_CANTOPEN": "Check that the folder exists and that you may write in it.",
        "SQLITE_NOTADB": "This is not a study; check the path.",
        "SQLITE_CORRUPT": "The file is truncated or damaged; restore it from a backup.",
        "SQLITE_BUSY": f"Another program has held it for {PATIENCE} s; close that and try again.",
    }
    code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
    return f"{cause}. {remedies.get(code, 'Nothing was changed.')}"
