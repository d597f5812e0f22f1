"""URLs, passwords and restarts. Every address is a port that the test holds, or its own server."""

import os
import socket
import subprocess
import sys
import traceback
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sql
from typer.testing import CliRunner

from tuners import Float, Study, TunerError
from tuners.cli import app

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
    run = subprocess.run([ROOT / ".ci/postgres", *check], stdout=subprocess.PIPE, check=True)
    assert b"none lost" in run.stdout
