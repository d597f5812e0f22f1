"""What `optimize` promises, one trial at a time and on an executor alike."""

import io
import logging
import math
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count

import pytest

from tuners import Choice, Float, Study, TunerError
from tuners.study.running import HOPELESS


def new_study(**settings):
    return Study({"x": Float(0, 1)}, minimize="loss", **{"method": "random", "seed": 0} | settings)


def states(study):
    return [trial.state for trial in study.trials]


@pytest.fixture(params=["sequential", "threads"])
def how(request):
    with ThreadPoolExecutor(3) as executor:
        yield {"executor": executor, "workers": 3} if request.param == "threads" else {}


def test_every_trial_gets_its_own_result(how):
    study = new_study()
    assert study.optimize(lambda params: params["x"], 20, **how) == "n_trials"
    assert [t.readings for t in study.trials] == [{"loss": t.params["x"]} for t in study.trials]
    assert len(study.trials) == 20


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (lambda: 1 / 0, "ZeroDivisionError: division by zero"),
        (lambda: math.nan, "loss was nan"),
        (lambda: None, "must be a number"),
    ],
)
def test_a_bad_outcome_fails_its_trial_alone(how, bad, reason):
    study = new_study()
    study.optimize(lambda params: bad() if params["x"] > 0.6 else params["x"], 30, **how)
    assert states(study) == ["failed" if t.params["x"] > 0.6 else "done" for t in study.trials]
    assert reason in next(t.note for t in study.trials if t.state == "failed")


@pytest.mark.parametrize("n_trials", [3, 500])
@pytest.mark.parametrize(
    ("objective", "shown"), [(lambda p: p["typo"], "KeyError: 'typo'"), (lambda p: math.nan, "nan")]
)
def test_an_objective_that_never_works_stops_early_with_its_error(how, n_trials, objective, shown):
    study = new_study()
    with pytest.raises(TunerError, match=shown):
        study.optimize(objective, n_trials, **how)
    assert set(states(study)) == {"failed"}
    assert len(study.trials) <= HOPELESS + 2


def test_an_objective_that_broke_since_the_last_run_stops_early_too():
    study = new_study()
    study.optimize(lambda params: 1.0, 2)
    study.optimize(lambda params: 1 / 0, 1)
    with pytest.raises(TunerError) as caught:
        study.optimize(lambda params: 1 / 0, 500)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_quick_failures_do_not_condemn_a_slow_success():
    study, calls = new_study(), count()

    def objective(params):
        if next(calls):
            raise RuntimeError
        while states(study).count("failed") < HOPELESS:
            time.sleep(0.005)
        return 1.0

    with ThreadPoolExecutor(2) as executor:
        study.optimize(objective, 20, executor=executor, workers=2)
    assert len(study.trials) == 20


def test_an_exhausted_space_stops_and_says_so(how, caplog, recwarn):
    study = Study({"a": Choice([1, 2]), "b": Choice([3, 4])}, minimize="loss", seed=0)
    assert study.optimize(lambda p: p["a"] * p["b"], 10, **how) == "exhausted"
    assert sorted(t.readings["loss"] for t in study.trials) == [3, 4, 6, 8]
    assert "all 4 points" in caplog.text
    assert not recwarn


def test_a_noisy_objective_may_repeat(how):
    study = Study({"a": Choice([1, 2])}, minimize="loss", method="random", seed=0)
    assert study.optimize(lambda p: (p["a"], 0.5), 6, **how) == "n_trials"
    assert states(study) == ["done"] * 6


def test_the_control_is_read_once_and_first(how):
    study, seen = new_study(control={"x": 0.5}), []
    for _ in range(2):
        study.optimize(lambda params: seen.append(params["x"]) or 1 + params["x"], 2, **how)
    assert (seen[0], len(seen)) == (0.5, 5)
    assert states(study) == ["done"] * 4


def test_the_control_counts_as_tried():
    study = Study({"a": Choice([1, 2, 3])}, maximize="y", control={"a": 2}, method="random")
    assert study.optimize(lambda params: 1.0, 10) == "exhausted"
    assert sorted(trial.params["a"] for trial in study.trials) == [1, 3]


def test_patience_counts_trials_since_the_best():
    study, losses = new_study(), iter([5, 4, 6, 6, 3, 3, 9, math.nan, 0])
    assert study.optimize(lambda params: next(losses), 100, patience=3) == "patience"
    assert len(study.trials) == 8
    study.optimize(lambda params: 9, 100, patience=3)
    assert len(study.trials) == 11


def test_patience_ignores_a_best_that_breaks_a_guardrail():
    study, calls = new_study(guardrails=["cost <= 0"]), count()
    study.optimize(lambda params: {"loss": -(n := next(calls)), "cost": n}, 100, patience=4)
    assert len(study.trials) == 5


def test_until_converged_asks_the_method(caplog):
    @dataclass(frozen=True)
    class Settling:
        def propose(self, history, count, rng, memo):
            return rng.random((count, 1)), {"steps": memo.get("steps", 0) + 1}

        def converged(self, memo):
            return memo["steps"] >= 4

    study = new_study(method=Settling())
    assert study.optimize(lambda params: 1.0, 50, until_converged=True) == "converged"
    assert len(study.trials) == 4
    assert study.optimize(lambda params: 1.0, 5) == "n_trials"
    assert new_study().optimize(lambda params: 1.0, 5, until_converged=True) == "n_trials"
    assert "no test of convergence" in caplog.text


def test_ctrl_c_leaves_nothing_pending(how):
    study, calls = new_study(), count()

    def objective(params):
        if next(calls) == 4:
            raise KeyboardInterrupt
        return 1.0

    with pytest.raises(KeyboardInterrupt):
        study.optimize(objective, 1000, **how)
    assert set(states(study)) == {"done", "abandoned"}


def test_a_result_that_cannot_be_stored_is_shown(tmp_path):
    study = new_study(path=tmp_path / "study.db")
    with pytest.raises(TunerError, match=r"Not stored: trial 1 gave 0\.31"):
        study.optimize(lambda params: (tmp_path / "study.db").unlink() or 0.31, 5)


@pytest.mark.parametrize(
    "wrong", [{"workers": 0}, {"timeout": 0}, {"patience": 0}, {"executor": 4}, {"n_trials": -1}]
)
def test_a_wrong_argument_is_refused_by_name(wrong):
    study = new_study()
    with pytest.raises(TunerError, match=next(iter(wrong))):
        study.optimize(lambda params: 1.0, **{"n_trials": 1} | wrong)
    assert not study.trials


def test_progress_shows_on_a_terminal_only(monkeypatch, capsys):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    new_study().optimize(lambda params: 1.0, 3)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", Terminal())
    new_study().optimize(lambda params: print("mine") or 1.0, 3)
    assert "3/3" in sys.stderr.getvalue()
    assert capsys.readouterr().out == "mine\n" * 3


def test_failures_do_not_flood_the_log(caplog):
    with caplog.at_level(logging.WARNING, "tuners"):
        new_study().optimize(lambda params: math.nan if params["x"] > 0.5 else 1.0, 200)
    assert len(caplog.records) == 10
