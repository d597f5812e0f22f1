"""Every output is written whole or not at all, and never over a study or its definition."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tuners import Float, Study, TunerError, cli, plots, report
from tuners.files import check_outputs, replacing, write_text

ROOT = Path(__file__).parents[2]
RACE = "compare -m random -p branin --seeds 1 --trials 2 --workers 1"
OFFLINE = "offline log.csv -w p=1 -w q=1 --maximize auc:y --online auc:y=y --method random -n 3"
COMMANDS = {
    "out.json": "export study.db -o",
    "out.csv": "export study.db -o",
    "out.html": "report study.db -o",
    "out.svg": "explain --steps 1 -o",
    "out.gif": "explain --steps 1 -o",
    "race.csv": f"{RACE} --csv",
    "race.png": f"{RACE} -o",
    "prior.json": f"{OFFLINE} --prior",
}


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    log = pd.DataFrame(rng.random((400, 2)), columns=["p", "q"])
    log.assign(y=rng.binomial(1, log.p), user_id=log.index // 4).to_csv("log.csv", index=False)
    study = Study({"x": Float(0, 1)}, minimize="loss", method="random", path="study.db")
    study.add({"x": 0.5}, 1.0)
    return study


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@contextmanager
def full_disk():
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.getsignal(signal.SIGXFSZ)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize(
    ("name", "command"), [*COMMANDS.items(), ("new.toml", f"{OFFLINE} --toml")]
)
def test_a_full_disk_leaves_what_was_there(name, command, capsys):
    if name in COMMANDS:
        Path(name).write_text("Yesterday's.")
    before = contents()
    with full_disk():
        status = cli.run([*command.split(), name])
    assert contents() == before
    assert status == 2
    assert f"Cannot write '{name}'" in capsys.readouterr().err


@pytest.mark.parametrize("original", ["study.db", ROOT / "examples/study.toml"])
@pytest.mark.parametrize(("name", "command"), COMMANDS.items())
def test_no_command_writes_over_a_study_or_its_definition(name, command, original, capsys):
    shutil.copy(original, name)
    before = contents()
    assert cli.run([*command.split(), name]) == 2
    assert "somewhere else" in capsys.readouterr().err
    assert contents() == before


def test_nor_does_the_library_through_a_link(study):
    Path("study.toml").write_text("[parameters]\nhalf = { edited")
    Path("a.png").symlink_to("study.db")
    Path("a.html").symlink_to("study.toml")
    with pytest.raises(TunerError, match="database"):
        plots.save(plots.style.new_figure(), "a.png")
    with pytest.raises(TunerError, match="definition"):
        report.write(study, "a.html")


def test_an_output_is_neither_the_input_nor_another_output():
    for options in ["--prior ./log.csv", "--prior both --toml both"]:
        assert cli.run(f"{OFFLINE} {options}".split()) == 2
    assert sorted(contents()) == ["log.csv", "study.db"]


def test_a_read_only_file_or_folder_is_respected(monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # as root, we could write to anything
    with pytest.raises(TunerError, match="read-only"):
        check_outputs(Path("log.csv"))
    with pytest.raises(TunerError, match="folder that you may write"):
        check_outputs(Path("new.csv"))


def test_ctrl_c_leaves_what_was_there():
    before = contents()
    with pytest.raises(KeyboardInterrupt), replacing("log.csv") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert contents() == before


def test_links_and_permissions_outlast_a_replacement():
    Path("log.csv").chmod(0o640)
    Path("latest").symlink_to("log.csv")
    write_text("latest", "新")
    assert Path("log.csv").read_bytes() == "新".encode()
    assert Path("log.csv").stat().st_mode & 0o777 == 0o640
    write_text("new", "")
    Path("plain").touch()
    assert Path("new").stat().st_mode == Path("plain").stat().st_mode


def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_text("pipe", "through")
        assert reader.read() == "through"


def test_a_report_is_drawn_whatever_backend_jupyter_exports():
    environment = os.environ | {"MPLBACKEND": "not_installed", "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "tuners", "report", "study.db"]
    subprocess.run(command, env=environment, check=True)
    assert "</html>" in Path("report.html").read_text()
