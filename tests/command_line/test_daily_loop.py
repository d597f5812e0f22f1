"""The commands of a campaign, as a scheduler would call them."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tuners import Study, cli

EXAMPLES = Path(__file__).parents[2] / "examples"
STUDY_FILE, FIRST_DAY = EXAMPLES / "study.toml", EXAMPLES / "day-1.csv"


@pytest.fixture
def tuners(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PGPASSWORD", "")

    def run(*arguments, status=0):
        assert cli.run([*map(str, arguments)]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


@pytest.fixture
def first_day(tuners):
    tuners("init", STUDY_FILE, "feed.db")
    tuners("ask", "feed.db", "-n", 4, "--label", "day-1")
    tuners("tell", "feed.db", FIRST_DAY)


def test_a_campaign_reaches_a_verdict_with_one_process_per_step(tmp_path):
    def tuners(*arguments):
        command = [sys.executable, "-m", "tuners", *map(str, arguments)]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    def watch_time(w_watch):
        return 1300 - 30 * (w_watch - 2) ** 2

    tuners("init", STUDY_FILE, "feed.db")
    Study.open(tmp_path / "feed.db").update(period="7d")  # so that two rounds can prove
    rng = np.random.default_rng(0)
    for day in range(5):
        asked = csv.DictReader(io.StringIO(tuners("ask", "feed.db", "-n", 6, "--format", "csv")))
        lines, level = ["round,trial,metric,mean,se"], rng.uniform(0.95, 1.05)
        for row in [{"trial": "control", "w_watch": 1}, *asked]:
            watch = level * watch_time(float(row["w_watch"])) + rng.normal(0, 2)
            lines.append(f"day-{day},{row['trial']},watch_time,{watch},2")
            lines.append(f"day-{day},{row['trial']},like_rate,{rng.normal(0.04, 4e-5)},4e-5")
        (tmp_path / "day.csv").write_text("\n".join(lines))
        tuners("tell", "feed.db", "day.csv")
        if (
            day
            and (best := json.loads(tuners("recommend", "feed.db", "--json")))["verdict"] == "ship"
        ):
            break
    assert best["verdict"] == "ship"
    lift = best["lifts"]["watch_time"]
    truth = 100 * (watch_time(best["params"]["w_watch"]) / watch_time(1) - 1)
    assert truth > 1.8
    assert lift["low"] < lift["mean"] < lift["high"]
    assert lift["mean"] == pytest.approx(truth, abs=0.4)


def test_a_daily_job_that_runs_twice_changes_nothing(tuners, first_day):
    before = Study.open("feed.db").events
    assert "already there" in tuners("init", STUDY_FILE, "feed.db")
    asked = json.loads(tuners("ask", "feed.db", "-n", 4, "--label", "day-1", "--json"))
    tuners("tell", "feed.db", FIRST_DAY)
    assert [trial["id"] for trial in asked] == [1, 2, 3, 4]
    assert Study.open("feed.db").events == before


def test_status_lists_what_is_pending_and_failed(tuners, first_day):
    tuners("ask", "feed.db", "-n", 3)
    tuners("fail", "feed.db", 5, "[red]crashed\x1b[2J")
    tuners("abandon", "feed.db", 6)
    status = json.loads(tuners("status", "feed.db", "--json"))
    assert status["trials"] == {"done": 4, "failed": 1, "abandoned": 1, "pending": 1}
    assert [row["trial"] for row in status["pending"]] == [7]
    shown = tuners("status", "feed.db")
    assert "[red]crashed\\x1b[2J" in shown
    assert "tuners tell feed.db" in shown


def test_an_edited_file_is_refused_by_init_and_taken_by_update(tuners, first_day):
    added = "w_new = { low = 0, high = 1, control = 0, previously = 0 }"
    Path("new.toml").write_text(f"{STUDY_FILE.read_text().replace('3.0', '2.0')}\n{added}\n")
    assert "parameter w_watch" in tuners("init", "new.toml", "feed.db", status=2)
    assert "w_new" in tuners("update", "new.toml", "feed.db")
    assert [trial.params["w_new"] for trial in Study.open("feed.db").trials] == [0] * 4
    assert tuners("update", "new.toml", "feed.db") == "Nothing to change.\n"


def test_a_retracted_round_no_longer_counts(tuners, first_day):
    tuners("retract", "feed.db", "day-1")
    assert json.loads(tuners("status", "feed.db", "--json"))["trials"] == {"pending": 4}


def test_an_export_keeps_text_from_becoming_a_formula(tuners, first_day):
    tuners("ask", "feed.db")
    tuners("fail", "feed.db", 5, "=1+1")
    rows = {
        r["trial"]: r
        for r in csv.DictReader(io.StringIO(tuners("export", "feed.db", "--format", "csv")))
    }
    assert rows["5"]["note"] == "'=1+1"
    assert float(rows["control"]["watch_time"]) == 1312.4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["status", "fed.db"], "no study at fed.db"),
        (["init", "absent.toml", "new.db"], "absent.toml"),
        (["ask", "feed.db", "-n", "0"], "count must be at least 1"),
        (["ask", "feed.db", "-n", "2", "--label", "day-1"], "already has 4 trials"),
        (["fail", "feed.db", "99"], "no trial 99"),
        (["export", "feed.db", "-o", "feed.db"], "is a database"),
        (["init", "postgresql://me:s3cret@127.0.0.1/x", "new.db"], "127.0.0.1"),
        (["status", "feed.db", "postgresql://me@127.0.0.1/x?password=s3cret"], "extra argument"),
    ],
)
def test_bad_input_exits_2_and_changes_nothing(tuners, first_day, arguments, cause):
    before = Path("feed.db").read_bytes()
    message = tuners(*arguments, status=2)
    assert cause in message
    assert "s3cret" not in message
    assert [path.name for path in Path().iterdir()] == ["feed.db"]
    assert Path("feed.db").read_bytes() == before


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys; from tuners import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "tuners.study" in loaded
    assert not {"matplotlib", "pandas", "sklearn", "sqlalchemy", "scipy.stats"} & set(loaded)
