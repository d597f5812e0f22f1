import csv
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from tuners import TunerError
from tuners.benchmarks import Function, compare, function
from tuners.benchmarks.comparing import median_with_interval
from tuners.cli import app
from tuners.methods import GA

OWN_METHOD = """
class Fixed:
    def __init__(self, at=0.5):
        self.at = at

    def propose(self, history, count, rng, memo):
        return [[self.at] * history.space.dims] * count, memo
"""


def test_regrets_are_those_of_the_points_served():
    class Countdown:
        def propose(self, history, count, rng, memo):
            return [[(0.5, 0.2, 0.4, 0.1)[len(history.trials)]]], memo

    slope = Function("slope", lambda x: x[0] + 3, [(0, 10)], [0])
    (run,) = compare([Countdown()], [slope], seeds=1, trials=4, shift=False).runs
    assert (run.problem, run.method) == ("slope", "Countdown")
    assert run.regret == pytest.approx([5, 2, 2, 1])
    assert run.cumulative == pytest.approx(12)


def test_the_better_method_comes_first():
    comparison = compare(["random", GA(size=10)], ["levy-3", "gramacy"], trials=200, workers=1)
    assert [row.method for row in comparison.summary()] == ["ga size=10", "random"] * 2
    assert comparison.to_frame().shape == (20, 7)


def test_processes_give_the_same_results():
    class Own:
        def propose(self, history, count, rng, memo):
            return rng.random((count, history.space.dims)) ** 2, memo

    race = {"methods": {"mine": Own(), "theirs": "cem"}, "problems": "branin", "seeds": [4, 9]}
    one, two = (compare(**race, workers=workers).to_frame() for workers in (1, 2))
    assert one.drop(columns="seconds").equals(two.drop(columns="seconds"))


def test_under_noise_the_recommendation_is_judged():
    problems = [function("branin-noisy"), "feed"]
    noisy, feed = compare("random", problems, seeds=1, trials=12, workers=1).runs
    assert noisy.trials.tolist() == [2, 4, 6, 8, 10, 12]
    assert feed.trials.tolist() == [8, 12]
    assert feed.cumulative > feed.regret[-1] >= 0


@pytest.mark.parametrize("seeds", [5, 10, 30])
def test_the_interval_covers_the_median(seeds):
    _, low, high = median_with_interval(np.random.default_rng(0).lognormal(0, 3, (seeds, 4000)))
    assert 0.89 < np.mean((low <= 1) & (high >= 1)) < 0.985


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"problems": ["fed"]}, "Did you mean 'feed'"),
        ({"methods": ["ga", "GA"]}, "Two methods"),
        ({"methods": []}, "Give a method"),
        ({"seeds": 0}, "seeds"),
        ({"methods": ["bandit"], "workers": 1}, "bandit on branin"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(TunerError, match=message):
        compare(**arguments)


def test_the_command_writes_a_table_a_csv_and_a_picture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "fixed_method.py").write_text(OWN_METHOD)
    methods = ["-m", "fixed_method:Fixed at=0", "-m", "ga encoding=binary bits=8"]
    options = ["-p", "rastrigin-1", "--no-shift", "--workers=1", "--csv=runs.csv", "-o", "a.svg"]
    result = CliRunner().invoke(app, ["compare", *methods, *options], catch_exceptions=False)
    assert "ga bits=8 encoding=binary" in result.output
    rows = list(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))
    assert len(rows) == 10
    assert float(rows[0]["final_regret"]) == pytest.approx(28.9247, abs=1e-4)
    assert "<svg" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize("option", ["-oa.txt", "--csv=no/such/folder.csv", "-mnowhere:Mine"])
def test_the_command_refuses_before_it_runs(option, monkeypatch):
    monkeypatch.setattr("tuners.benchmarks.comparing.compare", None)
    monkeypatch.setattr(sys, "path", [*sys.path])
    assert isinstance(CliRunner().invoke(app, ["compare", option]).exception, TunerError)


@pytest.mark.parametrize(("scale", "shift"), [(1, False), (1e-9, True), (1e9, True)])
def test_a_stated_optimum_that_a_trial_beats_is_refused(scale, shift):
    misplaced = Function("bowl", lambda x: scale * (x[0] - 3) ** 2, [(0, 10)], [5])
    with pytest.raises(TunerError, match="argmin is not the minimum of bowl"):
        compare("random", [misplaced], seeds=1, trials=30, shift=shift)


def test_a_rounded_optimum_is_not_taken_for_a_wrong_one():
    rounded = Function("bowl", lambda x: (x[0] - np.pi) ** 2, [(0, 10)], [3.142])
    assert rounded.regret({"x1": np.pi}) == 0
