"""One table of JSON events, in a SQLite file or on a PostgreSQL server."""

import os
import time
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import sqlalchemy as sql

from tuners.checking import text
from tuners.errors import TunerError
from tuners.storage import engines

RESTART_PATIENCE = 30  # seconds to wait for a server that has answered before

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
_INSERT = EVENTS.insert()
# A host that freezes while it holds the lock is cut off before the others give up on it.
_SERVER_LIMITS = (
    f"SET LOCAL lock_timeout = '{engines.PATIENCE}s';"
    f"SET LOCAL idle_in_transaction_session_timeout = '{engines.PATIENCE // 2}s';"
)


class Database:
    """The rows of one named study. `where` names the place for messages, without any password."""

    def __init__(self, path: str | os.PathLike[str], name: str | None, *, create: bool) -> None:
        self.name = "default" if name is None else text(name, "The study's name")
        if not self.name.isprintable():
            raise TunerError(f"The study's name {name!r} has a control character; remove it.")
        if not isinstance(path, str | os.PathLike) or "\0" in (place := os.fsdecode(path)):
            raise TunerError("path must be a file's path or a postgresql:// URL, as text.")
        self.on_server = engines.is_url(place)
        if self.on_server:
            settings = engines.server_settings(place)
            self.engine, place = engines.server_engine(settings), engines.public_url(settings)
        else:
            self.engine = engines.file_engine(place, create)
        self.where = place if name is None else f"{place} (study {name!r})"
        self._process, self._patience = os.getpid(), 0
        weakref.finalize(self, _release, self.engine, self._process)
        if not create:
            self._require_study()

    def create(self, texts: Sequence[str]) -> bool:
        """Store a new study. False, with nothing changed, if there is one by this name."""
        with self._connect() as connection:  # resuming takes no lock, and no right to write
            if self.name in _names(connection):
                return False
        with self.writing(scope="") as connection:
            tables = sql.inspect(connection).get_table_names()
            if EVENTS.name not in tables:
                if tables and not self.on_server:
                    raise TunerError(
                        f"{self.where} is another program's database; pick a new path."
                    )
                EVENTS.create(connection)
            if self.name in _names(connection):
                return False
            self.append(connection, 0, texts)
            return True

    def read(self, start: int, connection: sql.Connection | None = None) -> list[str]:
        """The events from position `start` on, of which there must be at least one."""
        with nullcontext(connection) if connection else self._connect() as reader:
            rows = reader.execute(_SINCE, {"study": self.name, "start": start}).all()
        if not rows or rows[-1].position != start + len(rows) - 1:
            raise TunerError(
                f"{self.where} is missing events. If a backup was just restored, open the study "
                "again; otherwise restore one."
            )
        return [event for _, event in rows]

    def append(self, connection: sql.Connection, start: int, texts: Sequence[str]) -> None:
        rows = [
            {"study": self.name, "position": position, "event": event}
            for position, event in enumerate(texts, start)
        ]
        if rows:
            connection.execute(_INSERT, rows)

    @contextmanager
    def writing(self, scope: str | None = None, light: bool = False) -> Iterator[sql.Connection]:
        """A transaction that holds the write lock from its start, so what it reads stays true.

        A `light` one waits less for the disk, and a power cut just after it may undo it.
        """
        with self._connect() as connection:
            if self.on_server:
                key = zlib.crc32(f"tuners {self.name if scope is None else scope}".encode())
                connection.exec_driver_sql(f"{_SERVER_LIMITS} SELECT pg_advisory_xact_lock({key})")
            else:
                # Removing the rollback journal is the commit, and only EXTRA syncs that removal.
                connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if light else 'EXTRA'}")
                # On macOS a plain sync leaves the data in the drive's cache.
                connection.exec_driver_sql("PRAGMA fullfsync = ON")
                # A large write then waits for readers only at its commit, where Ctrl-C is heard.
                connection.exec_driver_sql("PRAGMA cache_spill = OFF")
                # A plain BEGIN would fail at once, not wait, when its read turned into a write.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    @contextmanager
    def _connect(self) -> Iterator[sql.Connection]:
        if self._process != os.getpid():  # a forked child must not use its parent's connections
            self.engine.dispose(close=False)
            self._process = os.getpid()
        try:
            with self._reach() as connection:
                yield connection
        except sql.exc.DBAPIError as error:
            raise TunerError(f"{self.where}: {engines.explain(error.orig)}") from None

    def _reach(self) -> sql.Connection:
        """A wrong URL fails at once, while a server that is restarting is waited for."""
        deadline = time.monotonic() + self._patience
        while True:
            try:
                connection = self.engine.connect()
            except sql.exc.OperationalError:
                if time.monotonic() >= deadline:
                    self._patience = 0  # it is down, so the calls that clean up need not wait too
                    raise
                time.sleep(0.2)
            else:
                self._patience = RESTART_PATIENCE if self.on_server else 0
                return connection

    def _require_study(self) -> None:
        with self._connect() as connection:
            names = _names(connection)
        if self.name not in names:
            remedy = "Check the path, restore a backup, or create one with `tuners init`."
            if names:
                remedy = f"Pass name= (--name) with one of: {', '.join(sorted(names))}."
            raise TunerError(f"There is no study in {self.where}. {remedy}")


def _names(connection: sql.Connection) -> Sequence[str]:
    if not sql.inspect(connection).has_table(EVENTS.name):
        return []
    return connection.scalars(sql.select(EVENTS.c.study).where(EVENTS.c.position == 0)).all()


def _release(engine: sql.Engine, process: int) -> None:
    engine.dispose(close=process == os.getpid())
