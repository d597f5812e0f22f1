"""The commands of docs/walkthrough.md, in one process and for fewer trials."""

import io
import re
import runpy
import shlex
from pathlib import Path

import pandas as pd
from typer.testing import CliRunner

from tuners import Study
from tuners.cli import app

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/walkthrough.md").read_text(encoding="utf-8")


def run(verb, *more, day=""):
    line = re.search(rf"^ *tuners ({verb} .*?)( > .*)?$", PAGE.replace("\\\n", ""), re.MULTILINE)[1]
    command = [*shlex.split(line.replace("$day", day)), *more]
    return CliRunner().invoke(app, command, catch_exceptions=False).stdout


def test_the_page_leads_to_better_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    platform = runpy.run_path(str(ROOT / "examples/pretend_platform.py"))
    rates = platform["candidates"]()
    platform["scored_log"](rates).to_csv("log.csv")
    run("offline", "--trials", "15")
    assert Path("study.toml").read_text() in PAGE
    run("init")
    for day in ("day-1", "day-2", "day-3"):
        buckets = pd.read_csv(io.StringIO(run("ask", day=day)), index_col="trial")
        platform["serve"](rates, day, buckets.to_dict("index")).to_csv(f"{day}.csv")
        assert "Recorded 10 readings" in run("tell", day=day)
    best, production = Study.open("feed.db").recommend().params, platform["PRODUCTION"]
    shown_rate = platform["shown_rate"]
    assert shown_rate(rates, best, "long_view") > 1.02 * shown_rate(rates, production, "long_view")
