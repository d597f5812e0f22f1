"""From a path or a URL to a SQLAlchemy engine, and from its errors to remedies."""

import re
import sqlite3
from pathlib import Path

import sqlalchemy as sql

from tuners.errors import TunerError, missing_extra

PATIENCE = 120  # seconds to wait for another process's write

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
        uri = f"{path.as_uri()}?mode={mode}"
        return sqlite3.connect(uri, uri=True, timeout=PATIENCE, isolation_level=None)

    # The rollback journal stays, not WAL: a copy of the one file is then the whole study.
    return sql.create_engine("sqlite://", creator=connect, poolclass=sql.NullPool)


def server_engine(location: str) -> sql.Engine:
    try:
        url = sql.make_url(location.strip())
        # An unescaped @ or / in the password would spill its tail into the parts that we show.
        readable = location.count("@") <= 1 and "@" not in f"{url.database}{url.query}"
        readable &= not re.search(r"[\s=;&]", f"{url.host}{url.database}")
    except (sql.exc.ArgumentError, ValueError):
        readable = False
    if not readable or url.get_backend_name() not in ("postgresql", "postgres"):
        raise TunerError(
            "Give a file's path, or postgresql://user:password@host:port/database with any "
            "special characters in the password percent-encoded (@ is %40)."
        )
    try:
        return sql.create_engine(
            url.set(drivername="postgresql+psycopg", query={**SERVER_DEFAULTS, **url.query}),
            connect_args={"prepare_threshold": None},  # a pooler may switch the session under us
            pool_pre_ping=True,  # the server may have restarted since the last call
            isolation_level="READ COMMITTED",  # a read after the lock must see the latest commit
        )
    except ImportError:
        raise missing_extra("PostgreSQL", "postgres") from None
    except sql.exc.ArgumentError:
        raise TunerError("The URL's host or port cannot be read; write host:port.") from None


def public_url(engine: sql.Engine) -> str:
    """Without the password, or the options, which may hold one."""
    return engine.url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)


def explain(error: BaseException | None) -> str:
    cause = " ".join(str(error).split()).rstrip(".")
    if not isinstance(error, sqlite3.Error):
        return f"{cause}. Check the server, then repeat the call; stored results are intact."
    code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
    return f"{cause}. {FILE_REMEDIES.get(code, 'Nothing was changed.')}"
