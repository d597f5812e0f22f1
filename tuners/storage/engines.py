"""From a path or a URL to a SQLAlchemy engine, and from its errors to remedies."""

import os
import re
import sqlite3
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path, PurePath
from typing import Any, Self, TypeVar
from urllib.parse import quote

import sqlalchemy as sql

from tuners.errors import TunerError, missing_extra

PATIENCE = 120  # seconds to wait for another process's write
LONGEST_WAIT = 0.2  # seconds of it inside SQLite, which is deaf to Ctrl-C

# Without the last two, a server that vanishes from the network holds a call for hours.
SERVER_DEFAULTS = {"connect_timeout": "10", "keepalives_idle": "30", "tcp_user_timeout": "60000"}

FILE_REMEDIES = {
    "SQLITE_FULL": "Free some disk space and repeat the call; stored results are intact.",
    "SQLITE_IOERR": "Check the disk and its free space, then repeat the call.",
    "SQLITE_READONLY": "Make the file and its folder writable; stored results are intact.",
    "SQLITE_CANTOPEN": "Check that the file or its folder exists, and that you may write there.",
    "SQLITE_NOTADB": "This is not a study; check the path.",
    "SQLITE_CORRUPT": "The file is truncated or damaged; restore it from a backup.",
    "SQLITE_BUSY": f"Another program has held it for {PATIENCE} s; close that and try again.",
}

# What follows the scheme, where libpq would take part of a password for a name that messages show,
# or an option for a password: a second @, an @ in the database's name, or ?user=a@b with no slash.
_AMBIGUOUS = re.compile(r"[^/@]*@[^/?]*@|[^/?]*/[^?]*@|[^/@]*\?\w+=[^/]*@")

T = TypeVar("T")


def is_url(location: str) -> bool:
    """True of a mistyped URL too, which would otherwise be echoed as a path, password and all."""
    return bool(re.search(r"^[\w+]{2,}:/|://|:[^/\\]*@|password\s*=", location, re.IGNORECASE))


def file_engine(location: str, create: bool) -> sql.Engine:
    path = Path(location).expanduser().absolute()
    if not create and not path.is_file():
        raise TunerError(f"There is no study at {location}. Check the path, or run `tuners init`.")
    if path.is_file() and path.stat().st_size == 1:  # SQLite would take it as empty, and use it
        raise TunerError(f"{location} is not a study; check the path.")

    def connect() -> sqlite3.Connection:
        # Only the first connection may create the file: later, a missing one is an accident.
        nonlocal create
        mode, create = "rwc" if create else "rw", False
        return sqlite3.connect(
            file_uri(path, mode),
            uri=True,
            timeout=LONGEST_WAIT,
            isolation_level=None,
            factory=_PatientConnection,
        )

    # The rollback journal stays, not WAL: a copy of the one file is then the whole study.
    return sql.create_engine("sqlite://", creator=connect, poolclass=sql.NullPool)


def file_uri(path: PurePath, mode: str) -> str:
    """Slashes are escaped too, or SQLite would refuse a Windows share's server as an authority."""
    return f"file:{quote(os.fsencode(path), safe='')}?mode={mode}"


def server_settings(url: str) -> dict[str, str]:
    """What libpq reads in the URL, so that it means what it means to psql."""
    try:
        from psycopg import ProgrammingError
        from psycopg.conninfo import conninfo_to_dict
    except ImportError:
        raise missing_extra("PostgreSQL", "postgres") from None
    refusal = TunerError(  # libpq's own messages quote the URL, password and all
        "Give a file's path, or postgresql://user:password@host:port/database?option=value with "
        "libpq's options, and with special characters percent-encoded (@ is %40, % is %25)."
    )
    parts = re.fullmatch(r"postgres(?:ql)?(?:\+\w+)?://(.*)", url.strip())
    if not parts or _AMBIGUOUS.match(parts[1]):
        raise refusal
    try:
        settings = {k: str(v) for k, v in conninfo_to_dict(f"postgresql://{parts[1]}").items()}
    except (ProgrammingError, UnicodeError):
        raise refusal from None
    host, port, database = (settings.get(key, "") for key in ("host", "port", "dbname"))
    if "=" in host + database or not re.fullmatch("[0-9,]*", port):  # a password may have strayed
        raise refusal
    return settings


def server_engine(settings: dict[str, str]) -> sql.Engine:
    """An engine that connects with these settings of libpq's."""
    return sql.create_engine(
        "postgresql+psycopg://",
        connect_args={
            **SERVER_DEFAULTS,
            **settings,
            "client_encoding": "utf8",  # or a SQL_ASCII database answers in bytes
            "prepare_threshold": None,  # a pooler may switch the session under us
        },
        pool_pre_ping=True,  # the server may have restarted since the last call
        isolation_level="READ COMMITTED",  # a read after the lock must see the latest commit
    )


def public_url(settings: dict[str, str]) -> str:
    """The place, for messages: without the password, or the options, which may hold one."""
    hosts, ports = (settings.get(key, "").split(",") for key in ("host", "port"))
    servers = ",".join(
        (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
        for host, port in zip(hosts, cycle(ports))
    )
    user = f"{settings['user']}@" if "user" in settings else ""
    return f"postgresql://{user}{servers}/{settings.get('dbname', '')}"


def explain(error: BaseException | None) -> str:
    cause = " ".join(str(error).split()).rstrip(".")
    if not isinstance(error, sqlite3.Error):
        return f"{cause}. Check the server, then repeat the call; stored results are intact."
    code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
    return f"{cause}. {FILE_REMEDIES.get(code, 'Nothing was changed.')}"


class _PatientCursor(sqlite3.Cursor):
    def execute(self, *arguments: Any) -> Self:
        return _when_unlocked(super().execute, *arguments)


class _PatientConnection(sqlite3.Connection):
    """Waits for locks in short turns, between which Python can act on a signal."""

    def cursor(self, factory: Any = _PatientCursor) -> Any:
        return super().cursor(factory)

    def commit(self) -> None:
        _when_unlocked(super().commit)


def _when_unlocked(call: Callable[..., T], *arguments: Any) -> T:
    """SQLite lets a busy COMMIT be repeated, as it does any statement outside a transaction."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return call(*arguments)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() >= deadline:
                raise
