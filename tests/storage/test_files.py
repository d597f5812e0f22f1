"""What can happen to a SQLite file."""

import os
import resource
import shutil
import signal
import sqlite3
import threading
from contextlib import closing, contextmanager
from pathlib import PureWindowsPath

import pytest
import sqlalchemy as sql

from tuners import Float, Study, TunerError
from tuners.storage import engines

NOBODY = 65534


def new_study(path):
    return Study({"x": Float(0, 1)}, minimize="loss", method="random", seed=0, path=path)


@pytest.fixture
def path(folder):
    new_study(folder / "study.db").optimize(lambda params: params["x"], 40)
    return folder / "study.db"


@contextmanager
def no_file_past(size):
    """To SQLite this is a full disk: the write that would grow the file fails."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.getsignal(signal.SIGXFSZ)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@contextmanager
def without_privilege():
    """Root may write to anything."""
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


def test_a_full_disk_keeps_what_was_acknowledged_and_the_call_can_be_repeated(path):
    study, acknowledged = Study.open(path), 40
    with no_file_past(path.stat().st_size), pytest.raises(TunerError, match="space"):
        while True:
            acknowledged = study.add({"x": 0.5}, 1.0).id
    assert study.trials == Study.open(path).trials
    assert [trial.state for trial in study.trials] == ["done"] * acknowledged
    assert study.add({"x": 0.5}, 1.0).id == acknowledged + 1


def test_a_read_only_file_can_be_read_and_refuses_writes(path):
    before = path.read_bytes()
    path.parent.chmod(0o755)
    path.chmod(0o444)
    with without_privilege():
        assert len(new_study(path).trials) == 40
        with pytest.raises(TunerError, match="writable"):
            Study.open(path).ask()
    assert path.read_bytes() == before


def test_a_truncated_file_is_never_taken_for_a_shorter_study(path):
    whole = path.read_bytes()
    for size in [*range(2, len(whole), 509), len(whole) - 1]:
        path.write_bytes(whole[:size])
        for reopen in (Study.open, new_study):
            with pytest.raises(TunerError):
                reopen(path)
        assert path.read_bytes() == whole[:size]


@pytest.mark.parametrize("kind", ["text", "one byte", "database", "same table"])
def test_a_foreign_file_is_left_as_it_is(folder, kind):
    path = folder / "theirs"
    if kind in ("text", "one byte"):
        path.write_text("round,trial\n" * 50 if kind == "text" else "1")
    else:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(f"CREATE TABLE {'t' if kind == 'database' else 'tuners_events'} (a)")
    before = path.read_bytes()
    for reopen in (Study.open, new_study):
        with pytest.raises(TunerError, match="theirs"):
            reopen(path)
    assert path.read_bytes() == before


def test_a_mistyped_path_creates_nothing(folder):
    for reopen, path in [
        (Study.open, folder / "typo.db"),
        (Study.open, folder),
        (new_study, folder),
        (new_study, folder / "typo" / "study.db"),
        (new_study, ""),
        (new_study, 3),
    ]:
        with pytest.raises(TunerError):
            reopen(path)
    assert not list(folder.iterdir())


def test_a_file_that_was_removed_is_not_started_afresh(folder):
    study = new_study(folder / "study.db")
    (folder / "study.db").unlink()
    with pytest.raises(TunerError):
        study.ask()
    assert not list(folder.iterdir())


def test_a_copy_of_the_one_file_is_the_whole_study(folder):
    study = new_study(folder / "50% ?#点.db")
    study.optimize(lambda params: 1.0, 3)
    (only,) = folder.iterdir()
    assert Study.open(shutil.copy(only, folder / "copy.db")).trials == study.trials


# Another program's lock stops our read, the start of our write, or our commit.
LOCKS = ["BEGIN EXCLUSIVE", "BEGIN IMMEDIATE", "BEGIN; SELECT * FROM tuners_events"]


@contextmanager
def locked(path, script):
    with closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as other:
        other.executescript(script)
        yield other


@contextmanager
def soon(call, *arguments):
    timer = threading.Timer(0.1, call, arguments)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


@pytest.fixture
def short_turns(monkeypatch):
    monkeypatch.setattr(engines, "LONGEST_WAIT", 0.01, raising=False)
    monkeypatch.setattr(engines, "PATIENCE", 5)


@pytest.mark.usefixtures("short_turns")
@pytest.mark.parametrize("script", LOCKS)
def test_a_lock_is_waited_for(path, script):
    study = Study.open(path)
    with locked(path, script) as other, soon(other.rollback):
        study.add({"x": 0.5}, 1.0)
    assert len(Study.open(path).trials) == 41


@pytest.mark.usefixtures("short_turns")
@pytest.mark.parametrize("script", LOCKS)
def test_ctrl_c_ends_the_wait_for_a_lock(path, script):
    def interrupt(*_):
        raise KeyboardInterrupt(released.is_set())

    def press_and_later_release():
        os.kill(os.getpid(), signal.SIGINT)
        if not heard.wait(2):
            released.set()
            other.rollback()

    study, heard, released = Study.open(path), threading.Event(), threading.Event()
    handler = signal.signal(signal.SIGINT, interrupt)
    try:
        with locked(path, script) as other, soon(press_and_later_release):
            with pytest.raises(KeyboardInterrupt, match="False"):
                study.add({"x": 0.5}, 1.0)
            heard.set()
    finally:
        signal.signal(signal.SIGINT, handler)
    assert study.add({"x": 0.5}, 1.0).id == len(Study.open(path).trials) == 41


@pytest.mark.usefixtures("short_turns")
@pytest.mark.parametrize("script", LOCKS)
def test_a_lock_that_stays_is_named(path, script, monkeypatch):
    study = Study.open(path)
    monkeypatch.setattr(engines, "PATIENCE", 0.03)
    with locked(path, script), pytest.raises(TunerError, match="Another program"):
        study.add({"x": 0.5}, 1.0)
    assert len(study.trials) == 40


@pytest.mark.parametrize("name", [r"\\server\share\50% #点.db", r"C:\studies\feed.db"])
def test_a_windows_path_reaches_sqlite_as_it_is(name, folder, monkeypatch):
    monkeypatch.chdir(folder)  # where backslashes are plain characters of a file's name
    sqlite3.connect(engines.file_uri(PureWindowsPath(name), "rwc"), uri=True).close()
    assert [file.name for file in folder.iterdir()] == [name]


def test_a_commit_asks_for_the_fullest_sync(path):
    def note(connection):
        ask = connection.exec_driver_sql
        seen.append([ask(f"PRAGMA {name}").scalar() for name in ("synchronous", "fullfsync")])

    seen = []
    sql.event.listen(sql.Engine, "commit", note)
    try:
        Study.open(path).ask()
    finally:
        sql.event.remove(sql.Engine, "commit", note)
    assert seen == [[3, 1]]
