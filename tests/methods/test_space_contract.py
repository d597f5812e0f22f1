"""Conditions, constraints and small steps hold for every method, in all that a study gives out."""

import numpy as np
import pytest
from studies import CONTINUOUS, CONTROL, assert_sound, every_method, hill, noisy, play, study_of

from bayesopt.gp import GP
from tuners import Choice, Float, Int, Study


def advised(study):
    """The parameters of every trial, and of the recommendation."""
    return [*(trial.params for trial in study.trials), study.recommend().params]


@every_method
def test_only_active_parameters_are_given(method, tmp_path):
    step = 0.25 if method == "bandit" else None
    space = {
        "gamma": Float(0, 1, step=step, when={"kernel": ["rbf"]}),
        "model": Choice(["svc", "forest", "boost", None]),
        "kernel": Choice(["linear", "rbf"], when={"model": "svc"}),
        "depth": Int(2, 9, when={"model": ["forest", "boost"]}),
    }
    study = study_of(method, space, path=tmp_path / "study.db")
    play(study, lambda p: p.get("gamma", 0) + p.get("depth", 0) / 10, 4, 5, rounds=False)
    assert_sound(study, study.trials)
    for p in advised(study):
        assert ("kernel" in p) == (p["model"] == "svc")
        assert ("gamma" in p) == (p.get("kernel") == "rbf")
        assert ("depth" in p) == (p["model"] in ("forest", "boost"))
    if method != "bandit":
        assert len({repr(trial.params) for trial in study.trials}) == 20
    assert Study.open(tmp_path / "study.db", method=study.method).trials == study.trials


@every_method
@pytest.mark.parametrize("control", [None, CONTROL])
def test_constraints_hold_after_rounding(method, control):
    space = {
        "x": Float(0, 1, step=0.05),
        "y": Float(0, 1, step=0.1 if method == "bandit" else None),
    }
    study = study_of(method, space, control=control, constraints=["x < y", "3 * x + y <= 2.03"])
    play(study, noisy(hill, error=0.05), 4, 5, rounds=bool(control))
    assert_sound(study, study.trials)
    assert all(p["x"] < p["y"] and 3 * p["x"] + p["y"] <= 2.03 for p in advised(study))
    assert study.recommend().params["x"] >= 0.35  # at best 0.5


@pytest.mark.parametrize("method", CONTINUOUS)
@pytest.mark.parametrize("limit", ["x + y <= 0.0014", "0 <= x - y <= 0.000001"])
def test_a_millionth_of_the_box_is_searched(method, limit):
    study = play(study_of(method, constraints=[limit]), hill, 4, 5, rounds=False)
    x, y = np.array([[p["x"], p["y"]] for p in advised(study)]).T
    assert (x + y <= 0.0014).all() if "+" in limit else ((y <= x) & (x - y <= 1e-6)).all()
    assert len(set(zip(x, y, strict=True))) == 20
    assert x[-1] > 0.0007 if "+" in limit else abs(x[-1] - 0.64) < 0.15


@every_method
@pytest.mark.parametrize("prior", [None, [({"x": 0.9, "y": 0.9}, {"gain": 5.0})]])
def test_each_proposal_is_one_small_step_from_a_served_arm(method, prior):
    step = 0.05 if method == "bandit" else None
    space = {"x": Float(0, 1, step=step, max_step=0.05), "y": Float(0, 1, step=0.02, max_step=0.1)}
    study = study_of(method, space, control=CONTROL, prior=prior, constraints=["x <= y"])
    served, read = [CONTROL], noisy(hill, error=0.05)

    def is_near(p):
        gaps = np.abs([[p["x"] - arm["x"], p["y"] - arm["y"]] for arm in served])
        return p["x"] <= p["y"] and (gaps <= [0.05 + 1e-15, 0.1 + 1e-15]).all(axis=1).any()

    for day in range(8 if method == "auto" else 4):  # by then a proof has begun
        trials = study.ask(3) + study.ask(2)
        assert all(is_near(trial.params) for trial in trials)
        if method != "bandit" and not day:
            assert len({repr(trial.params) for trial in trials}) == 5
        served += [trial.params for trial in trials]
        study.tell_round({t.id: read(t.params) for t in trials} | {"control": read(CONTROL)}, day)
        assert is_near(study.recommend().params)
    assert all(is_near(params) for params, _ in study.allocate())
    assert max(arm["x"] for arm in served) > 0.36


def test_a_point_that_a_method_gives_twice_is_served_once():
    class Stuck:
        def propose(self, history, count, rng, memo):
            return np.full((count, 2), 0.5), {}

    assert len({repr(trial.params) for trial in study_of(Stuck()).ask(6)}) == 6


def test_a_large_batch_with_a_control_never_models_all_its_candidates_at_once(monkeypatch):
    study, sizes, joint = play(study_of(control=CONTROL), noisy(hill), 2), [], GP.joint
    monkeypatch.setattr(GP, "joint", lambda gp, x: sizes.append(len(x)) or joint(gp, x))
    trials = study.ask(300)
    assert_sound(study, trials)
    assert len({repr(trial.params) for trial in trials}) == 300
    assert 0 < max(sizes) <= 300
