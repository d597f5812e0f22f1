import csv
from functools import partial

import optuna
import pytest
from typer.testing import CliRunner

from tuners import TunerError
from tuners.benchmarks import Function, compare, function
from tuners.cli import app

SOURCE = """
LEVEL = -7
def bowl(x): return ((x - 0.3) ** 2).sum() + LEVEL
def vector(x): return x
def undefined(x): return float("nan")
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_losses.py").write_text(SOURCE)
    return lambda line: CliRunner().invoke(app, line.split())


@pytest.mark.parametrize("place", ["my_losses.py", "my_losses"])
def test_a_users_function_is_raced(run, tmp_path, place):
    options = "--bounds -1:1 --bounds 0:2 --seeds 2 --trials 12 --workers 1 --csv runs.csv"
    result = run(f"compare -m ei -m optuna:RandomSampler -p {place}:bowl {options}")
    assert "least value that any run found" in result.output
    with (tmp_path / "runs.csv").open() as file:
        rows = sorted((float(row["final_regret"]), row["method"]) for row in csv.DictReader(file))
    assert rows[0] == (0, "ei")
    assert rows[-1][1] == "RandomSampler"


@pytest.mark.parametrize("options", ["--bounds 0:1", "--bounds 0:1 --bounds 0:1 -m cem"])
def test_a_users_function_is_explained(run, tmp_path, options):
    assert run(f"explain --function my_losses.py:bowl --steps 1 {options}").exit_code == 0
    assert (tmp_path / "explain.png").stat().st_size > 5000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-p my_losses.py:bowl", "--bounds"),
        ("-p my_losses.py:bowl --bounds 1", "LOW:HIGH"),
        ("-p my_losses.py:bowl --bounds 1:0", "swap"),
        ("-p my_losses.py:bwol --bounds 0:1", "Cannot load"),
        ("-p missing.py:bowl --bounds 0:1", "Cannot load"),
        ("-p my_losses.py:LEVEL --bounds 0:1", "name a function"),
        ("-p my_losses.py:vector --bounds 0:1 --bounds 0:1", "return one number"),
        ("-p my_losses.py:undefined --bounds 0:1", "gave nan"),
        ("-p branin --bounds 0:1", "of your own"),
        ("-m optuna:TPESampler", "feed"),
        ("-p branin -m optuna:GridSampler", "cannot run"),
    ],
)
def test_mistakes_are_named(run, options, message):
    error = run(f"compare -m random --workers 1 {options}").exception
    assert isinstance(error, TunerError)
    assert message in str(error)


def test_without_argmin_regrets_differ_only_by_the_least_value_found():
    known = Function("f", lambda x: x @ x + 5, [(-1, 2)], [0])
    unknown = Function("f", known.formula, known.bounds)
    exact, relative = (
        compare(["random"], [each], seeds=3, trials=6, shift=False, workers=1).runs
        for each in (known, unknown)
    )
    least = min(run.regret[-1] for run in exact)
    for first, second in zip(exact, relative, strict=True):
        assert second.regret == pytest.approx(first.regret - least)
        assert second.cumulative == pytest.approx(first.cumulative - 6 * least)


def test_an_optuna_sampler_runs_as_it_would_alone():
    branin, sampler = function("branin"), partial(optuna.samplers.TPESampler, n_startup_trials=3)
    alone = optuna.create_study(sampler=sampler(seed=4))
    ranges = branin.space.items()
    alone.optimize(
        lambda t: branin.regret({n: t.suggest_float(n, x.low, x.high) for n, x in ranges}), 8
    )
    problems = [branin, "gramacy-noisy"]
    raced, _ = compare([sampler], problems, seeds=[4], trials=8, shift=False, workers=1).runs
    assert (raced.method, raced.regret[-1]) == ("TPESampler n_startup_trials=3", alone.best_value)
    with pytest.raises(TunerError, match="fresh sampler"):
        compare([sampler()], [branin])
