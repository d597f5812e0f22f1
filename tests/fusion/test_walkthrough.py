"""The commands of docs/campaign.md and docs/fusion.md, run in one process."""

import io
import json
import os
import re
import runpy
import shlex
import shutil
import sys
from contextlib import redirect_stdout
from datetime import date
from pathlib import Path

import pytest

from tuners import Study, cli

ROOT = Path(__file__).parents[2]
LOOP = re.compile(r"^for day in ([^;]*); do\n(.*?)^done$", re.M | re.S)


@pytest.fixture(autouse=True)
def _beside_the_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [])
    shutil.copytree(ROOT / "examples", "examples")


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8").replace("\\\n", "")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def unrolled(loop):
    spans = re.findall(r"(\S+)\{(\d+)\.\.(\d+)\}", loop[1])
    days = [f"{month}{n:02}" for month, a, b in spans for n in range(int(a), int(b) + 1)]
    return "".join(loop[2].replace("$day", day) for day in days)


def shell(script):
    """What the lines print. They may use only what the two pages do."""
    printed = ""
    for line in LOOP.sub(unrolled, script).splitlines():
        command, _, file = line.partition(" > ")
        with redirect_stdout(io.StringIO()) as output:
            run(shlex.split(command))
        if file:
            Path(file).write_text(output.getvalue())
        else:
            printed += output.getvalue()
    return printed


def run(words):
    match words:
        case ["tuners", "plan", *_]:
            assert cli.run([*words[1:], "--runs", "1", "--days", "2", "--lift", "2"]) == 0
        case ["tuners", "report", study, *_]:  # drawing is slow, and has tests of its own
            assert Path(study).exists()
        case ["tuners", *arguments]:
            assert cli.run(arguments) == 0
        case ["python", *arguments]:
            sys.argv = arguments
            runpy.run_path(arguments[0], run_name="__main__")
        case ["sh", job, day, *options]:
            lines = Path(job).read_text().partition("shift\n")[2]
            if not day.endswith("5"):  # a status changes nothing, so most days go without
                lines = lines.replace("tuners status feed.db", "")
            print(shell(lines.replace("$day", day).replace('"$@"', shlex.join(options))))
        case ["cp", "-r", source, target]:
            shutil.copytree(source, target)
        case ["cd", folder]:
            os.chdir(folder)
        case ["mv", source, target]:
            Path(source).replace(target)
        case _:
            assert not words


def test_a_quarter_ships_follows_a_shift_and_warms_the_next():
    script = "".join(blocks("campaign.md", "sh"))
    # February repeats January's cycle, at twice the cost, so it is left out with its launch.
    script = "".join(re.sub(r" 2027-02-\S+\}", "", script).rsplit("tuners promote feed.db", 1))
    printed = shell(script)
    assert "Verdict: ship" in printed
    assert "shifted around round" in printed

    study = Study.open("feed.db")
    _, launched = study.history.controls
    assert runpy.run_path("pretend_platform.py")["lifts"](launched, date(2027, 1, 25))[0] > 1.5
    assert all(trial.params["w_like"] >= trial.params["w_comment"] for trial in study.trials)
    assert Study.open("next.db").history.definition.warm_start

    for day in ("2027-01-13", "2027-01-31"):  # an old job and the latest, each run again
        served = json.loads(Path(f"config-{day}.json").read_text())
        events = len(study.events)
        shell(f"sh daily.sh {day}")
        assert json.loads(Path(f"config-{day}.json").read_text()) == served
        assert len(study.events) == events


@pytest.mark.parametrize("name", ["feed.toml", "daily.sh", "next.toml"])
def test_the_guide_shows_the_files_as_they_are(name):
    assert Path("examples/quarter", name).read_text() in blocks("campaign.md", r"\w+")


def test_a_log_seeds_an_online_study():
    script = "".join(blocks("fusion.md", "sh"))
    printed = shell(script.replace("tuners offline", "tuners offline --trials 10"))
    assert "held out" in printed
    assert Study.open("online.db").history.definition.prior
    python = "".join(blocks("fusion.md", "python")).replace("n_trials=100", "n_trials=5")
    exec(python, {})
