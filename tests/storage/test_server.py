"""URLs, passwords and restarts. Every address is a port that the test holds, or its own server."""

import os
import socket
import subprocess
import sys
import traceback
import uuid
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest
import sqlalchemy as sql
from typer.testing import CliRunner

from tuners import Float, Study, TunerError
from tuners.cli import app, run
from tuners.storage import engines

ROOT = Path(__file__).parents[2]
SECRET = "hunter2"


def new_study(path, name=None):
    return Study({"x": Float(0, 1)}, minimize="loss", method="random", path=path, name=name)


def refusal(call, *arguments):
    with pytest.raises(TunerError) as caught:
        call(*arguments)
    return "".join(traceback.format_exception(caught.value))


@pytest.fixture
def nowhere():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://me:{secret}@127.0.0.1:{port}/db",
        " postgres://me:{secret}@127.0.0.1:{port}/db\n",
        "postgresql://me:a@{secret}@127.0.0.1:{port}/db",
        "postgresql://me:a/{secret}#?@127.0.0.1:{port}/db",
        "postgresql://me@127.0.0.1:{port}/db?password={secret}",
        "postgresql://me@127.0.0.1:{port}/db?pasword={secret}",
        "postgresql://me@127.0.0.1:{port}/db&password={secret}",
        "postgresql://me:{secret}@127.0.0.1:{port}/db?connect_timeout=soon",
        "postgresql://127.0.0.1:{secret}/db",
        "postgresql://me:%{secret}@127.0.0.1:{port}/db",
        "postgresql://me:%ff{secret}@127.0.0.1:{port}/db",
        "postgresql://127.0.0.1:{port}/{secret}@127.0.0.1/db",
        "postgresql:/me:{secret}@127.0.0.1:{port}/db",
        "postgresql//me:{secret}@127.0.0.1:{port}/db",
        "jdbc:postgresql://127.0.0.1:{port}/db?password={secret}",
        "mysql://me:{secret}@127.0.0.1:{port}/db",
        "me:{secret}@127.0.0.1:{port}",
        "host=127.0.0.1 port={port} password = {secret}",
    ],
)
def test_no_url_shows_its_password_or_becomes_a_file(template, nowhere, folder, monkeypatch):
    monkeypatch.chdir(folder)
    for call in (Study.open, new_study):
        assert SECRET not in refusal(call, template.format(secret=SECRET, port=nowhere))
    assert not list(folder.iterdir())


def test_without_the_driver_it_says_how_to_install_it(nowhere, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert ".[postgres]" in refusal(Study.open, f"postgresql://127.0.0.1:{nowhere}/db")


def test_a_wrong_password_is_named_and_not_shown(server):
    url = sql.make_url(server).set(password=SECRET).render_as_string(hide_password=False)
    message = refusal(Study.open, url)
    assert "password authentication failed" in message
    assert SECRET not in message


def test_no_command_shows_the_password(server, folder):
    name, password = uuid.uuid4().hex, sql.make_url(server).password
    study = new_study(server, name)
    study.optimize(lambda params: params["x"], 5)
    shown = [repr(study), study._repr_html_(), refusal(Study.open, server, "mistyped")]
    for verb, *rest in [["ask"], ["status"], ["recommend"], ["export"]]:
        result = CliRunner().invoke(app, [verb, server, "--name", name, *rest])
        assert result.exit_code == 0
        shown.append(result.output)
    assert password not in "".join(shown)


@pytest.mark.usefixtures("server")
def test_a_crash_of_the_server_loses_nothing():
    if "TUNERS_TEST_POSTGRES_RESTART" not in os.environ:
        pytest.skip("run it under .ci/postgres")
    # On a cluster of its own, since other tests may be using the shared one.
    check = [sys.executable, ROOT / "benchmarks/durability.py", "--short", "--postgres", "restarts"]
    crash = subprocess.run([ROOT / ".ci/postgres", *check], stdout=subprocess.PIPE, check=True)
    assert b"none lost" in crash.stdout


@pytest.mark.parametrize(
    ("url", "expected", "shown"),
    [
        ("postgresql://a:1,b:2/x", {"host": "a,b", "port": "1,2"}, "a:1,b:2/x"),
        ("postgresql://[::1]:1/my%20db", {"host": "::1", "dbname": "my db"}, "[::1]:1/my db"),
        (
            "postgres://db:5432/x?user=me@corp",
            {"host": "db", "user": "me@corp"},
            "me@corp@db:5432/x",
        ),
        ("postgresql://db/x?user=me%40corp", {"user": "me@corp"}, "me@corp@db/x"),
        ("postgresql+psycopg2://db/x?password=a+b", {"password": "a+b"}, "db/x"),
        ("postgresql://me:a%40b?c@db/x", {"host": "db", "password": "a@b?c"}, "me@db/x"),
        ("postgresql:///x?host=/a/folder", {"host": "/a/folder"}, "/a/folder/x"),
    ],
)
def test_a_url_is_read_as_libpq_reads_it(url, expected, shown):
    settings = engines.server_settings(url)
    assert expected.items() <= settings.items()
    assert engines.public_url(settings) == f"postgresql://{shown}"


@pytest.mark.parametrize("rest", ["db:5432?user=me@corp", "me:a@b@db/x", "me:1/b@db/x"])
def test_a_url_that_would_lead_to_another_host_is_refused(rest):
    with pytest.raises(TunerError, match="percent-encoded"):
        engines.server_settings(f"postgresql://{rest}")


@pytest.mark.parametrize("verb", ["status", "export", "explain"])
@pytest.mark.parametrize(
    "url", ["postgresql://127.0.0.1:1/x?user=me@corp", "postgresql://me:a%40b@127.0.0.1:1/x"]
)
def test_the_command_line_hands_a_url_on_unchanged(verb, url, monkeypatch):
    def note(path, name):
        opened.append(path)
        raise TunerError("That will do.")

    opened, environment = [], dict(os.environ)
    monkeypatch.setattr(Study, "open", note)
    assert (run([verb, url]), opened) == (2, [url])
    assert os.environ == environment


@pytest.mark.parametrize(
    "slip", ["{}", "status a.db {}", "ask a.db -n {}", "init {} a.db", "report a.db --url={}"]
)
@pytest.mark.parametrize("rest", ["me:a/@{}@127.0.0.1:1/x", "127.0.0.1:1/x?password=a@{}"])
def test_a_misplaced_url_does_not_show_its_password(slip, rest, capsys):
    assert run(slip.format(f"postgresql://{rest.format(SECRET)}").split()) == 2
    assert SECRET not in "".join(capsys.readouterr())


def test_awkward_names_and_a_sql_ascii_database_behind_a_dead_host(server, nowhere):
    live, tag = sql.make_url(server), uuid.uuid4().hex
    user, database = f"{tag}@corp", f"my {tag}"
    hosts = f"127.0.0.1:{nowhere},{live.host}:{live.port}"
    url = f"postgresql://{hosts}/{quote(database)}?user={user}&password=a+b"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE ROLE \"{user}\" LOGIN PASSWORD 'a+b'")
        admin.execute(
            f'CREATE DATABASE "{database}" OWNER "{user}" ENCODING SQL_ASCII TEMPLATE template0'
        )
        try:
            new_study(url, "点击").add({"x": 0.5}, 1.0)
            assert run(["ask", url, "--name", "点击"]) == 0
            assert [trial.state for trial in Study.open(url, "点击").trials] == ["done", "pending"]
        finally:
            admin.execute(f'DROP DATABASE "{database}" WITH (FORCE)')
            admin.execute(f'DROP ROLE "{user}"')
