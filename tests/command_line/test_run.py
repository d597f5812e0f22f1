"""`tuners run`, on real commands."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tuners import Study, cli
from tuners.parallel.commands import Template

# Leaves a process in a session of its own, as some launchers do.
STRAY = "setsid sleep 600 & echo $! > $TUNERS_TRIAL.pid; "


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    define()


def define(top="", parameters="x = { low = 0.0, high = 1.0 }"):
    Path("s.toml").write_text(
        f'minimize = "loss"\nmethod = "grid"\n{top}\n[parameters]\n{parameters}'
    )


def run(script, *options, count=1, values=("{x}",)):
    command = ["sh", "-c", script, "sh", *values]
    status = cli.run(["run", "s.toml", "s.db", "-n", str(count), *options, "--", *command])
    return status, Study.open("s.db").trials


def strays():
    return [file for file in Path().glob("*.pid") if psutil.pid_exists(int(file.read_text()))]


def test_the_last_result_counts_and_a_second_run_resumes(capsys):
    script = r'echo 7; printf "\377 50%%\r$1\r\n"; echo 9 >&2; echo finished'
    run(script, "--workers", "2", count=2)
    status, trials = run(script)
    assert (status, len(trials)) == (0, 3)
    assert all(trial.readings == {"loss": trial.params["x"]} for trial in trials)
    assert b"9\n" in Path(trials[0].attrs["output"]).read_bytes()
    assert "Best: trial" in capsys.readouterr().out


def test_a_value_is_one_argument_and_meets_no_shell():
    odd = "a b; touch hit $(touch hit) {x} \\1"
    define(parameters=f"x = {{ choices = [{json.dumps(odd)}] }}")
    _, trials = run("""printf %s "$1" > got; echo '{"loss": 1, "model": "a", "size": 2}'""")
    assert (Path("got").read_text(), Path("hit").exists()) == (odd, False)
    assert trials[0].readings == {"loss": 1, "size": 2}


def test_an_inactive_parameter_takes_its_option_with_it():
    template = Template(["sh", "--a", "{a}", "--b={a}", "-v", "-c", "{b}", "{{b}}{trial}"], "ab")
    assert template.filled({"b": (1, 2)}, 7) == ["sh", "-v", "-c", "[1, 2]", "{b}7"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs setsid")
@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo 1; echo oops >&2; exit 3", "status 3"),
        ("echo oops", "printed no line"),
        ("echo oops; sleep 600", "timed out"),
    ],
)
def test_a_bad_command_fails_its_trial_and_leaves_no_process(script, reason):
    status, (trial,) = run(STRAY + script, "--timeout", "2" if "sleep" in script else "60")
    assert (status, trial.state, strays()) == (2, "failed", [])
    assert reason in trial.note and "oops" in trial.note


def test_reports_stop_a_poor_command():
    define("steps = 2")
    report = 'echo "{\\"step\\": %d, \\"loss\\": $TUNERS_TRIAL}"; '
    _, trials = run(report % 1 + "[ $TUNERS_TRIAL = 3 ] && sleep 600; " + report % 2, count=3)
    assert [trial.state for trial in trials] == ["done", "done", "stopped"]


@pytest.mark.parametrize(
    ("command", "message"), [(["sh", "{y}"], "'y'"), (["./none", "{x}"], "Cannot run")]
)
def test_a_wrong_command_is_refused_before_anything_is_stored(command, message, capsys):
    assert cli.run(["run", "s.toml", "s.db", "-n", "1", "--", *command]) == 2
    assert message in capsys.readouterr().err
    assert not Path("s.db").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs setsid")
def test_sigterm_leaves_nothing_and_the_command_has_the_users_environment():
    script = STRAY + 'echo "$MPLBACKEND" > seen.tmp; mv seen.tmp seen; sleep 600'
    arguments = ["-m", "tuners", "run", "s.toml", "s.db", "-n", "5", "--", "sh", "-c", script]
    with subprocess.Popen(
        [sys.executable, *arguments], env=os.environ | {"MPLBACKEND": "pdf"}
    ) as it:
        while not Path("seen").exists() and it.poll() is None:
            time.sleep(0.02)
        it.send_signal(signal.SIGTERM)
    assert (it.returncode, Path("seen").read_text(), strays()) == (143, "pdf\n", [])
    assert [trial.state for trial in Study.open("s.db").trials] == ["abandoned"]
