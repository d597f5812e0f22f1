"""What every method owes a study. A new entry in METHODS is tested here with no more ado."""

import json
import math
import random

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from studies import (
    CONTINUOUS,
    CONTROL,
    EVERY,
    MODELS,
    POPULATIONS,
    assert_sound,
    every_method,
    hill,
    noisy,
    play,
    points,
    resolve,
    square,
    study_of,
)

from tuners import Choice, Float, Int, Simplex, Study, TunerError

FINITE = {
    "depth": Int(1, 6),
    "share": Float(0.8, 1.0, step=0.1),
    "kind": Choice(["p", None, (64, 32)]),
    "fixed": Float(2, 2),
}
MIXED = FINITE | {
    "rate": Float(1e-4, 0.1, log=True),
    "width": Int(8, 4096, log=True),
    "mix": Simplex(["a", "b", "c"], low={"a": 0.2}),
}
SEARCHERS = [name for name in EVERY if name not in ("random", "grid")]


def budget(method):
    """Batches of six in which a method must have learned: those without a model need more."""
    return 40 if method in [*POPULATIONS, "bandit"] else 5


@every_method
def test_every_kind_of_parameter_keeps_its_type_and_bounds(method):
    study = study_of(method, FINITE if method == "bandit" else MIXED)
    play(study, lambda p: p["depth"] + p["share"] + (p["kind"] is None), 5, 5, rounds=False)
    assert_sound(study, study.trials)
    for p in (trial.params for trial in study.trials):
        assert type(p["depth"]) is int and 1 <= p["depth"] <= 6
        assert (p["share"], p["fixed"]) in [(0.8, 2), (0.9, 2), (1.0, 2)]
        assert p["kind"] in ("p", None, (64, 32))
        if method != "bandit":
            assert 1e-4 <= p["rate"] <= 0.1 and type(p["width"]) is int and 8 <= p["width"] <= 4096
            assert p["mix"]["a"] >= 0.2 and sum(p["mix"].values()) == pytest.approx(1)


@pytest.mark.parametrize("method", CONTINUOUS)
@pytest.mark.parametrize("told", [0, 2])
def test_batches_differ_from_each_other_and_from_pending_trials(method, told):
    study = play(study_of(method), hill, told, rounds=False)
    asked = [*study.ask(4), *study.ask(3), study.ask()]
    assert [trial.id for trial in asked] == list(range(6 * told + 1, 6 * told + 9))
    assert pdist(points(asked)).min() > 1e-3


@every_method
def test_results_may_be_late_shuffled_failed_or_abandoned(method):
    study, rng = study_of(method), np.random.default_rng(0)
    running = study.ask(5)
    for step in range(16):
        trial = running.pop(rng.integers(5))
        if step % 7 == 3:
            study.abandon(trial.id)
        else:
            study.tell(trial.id, math.nan if step % 5 == 2 else hill(trial.params))
        running.append(study.ask())
    assert_sound(study, study.trials)
    assert study.trials[study.recommend().trial - 1].state == "done"


@pytest.mark.parametrize("method", SEARCHERS)
def test_it_does_better_than_random(method):
    study = play(study_of(method), noisy(hill, error=0.01), budget(method), rounds=False)
    last = [104 - hill(trial.params) for trial in study.trials[-12:]]
    assert np.median(last) < 1  # at random it is 2.4
    assert hill(study.recommend().params) > 103.9


@every_method
def test_the_recommendation_holds_a_guardrail_that_binds(method):
    study = study_of(method, guardrails=["cost <= 0.5"])
    play(study, lambda p: {"gain": hill(p), "cost": p["x"]}, budget(method), rounds=False)
    best = study.recommend()
    assert best.params["x"] <= 0.5
    assert hill(best.params) > (102.5 if method in SEARCHERS else 100)  # 103 at the bound


@every_method
def test_a_campaign_ends_with_a_true_lift(method):
    study = study_of(method, control=CONTROL, guardrails=["likes >= -1%"])
    play(study, noisy(lambda p: {"gain": hill(p), "likes": 101.5 - 5 * p["x"]}, error=0.1), 12, 8)
    assert_sound(study, study.trials)
    best = study.recommend()
    assert best.verdict == "ship"
    assert sum(trial.params == best.params for trial in study.trials) >= 4
    assert 0.3 < best.params["x"] < 0.52  # likes are down 1% at 0.5
    assert best.lifts["gain"].mean == pytest.approx(hill(best.params) - 100, abs=0.4)


@every_method
@pytest.mark.parametrize("control", [None, CONTROL])
def test_minimising_mirrors_maximising(method, control):
    up = play(study_of(method, control=control), hill, 3, rounds=bool(control))
    down = study_of(method, control=control, minimize="loss")
    play(down, lambda params: -hill(params), 3, rounds=bool(control))
    if method == "bandit":  # its draws are mirrored in law, not one by one
        assert hill(down.recommend().params) > 102
    else:
        assert points(down.trials) == pytest.approx(points(up.trials))


@every_method
@pytest.mark.parametrize("control", [None, CONTROL])
def test_resuming_equals_never_stopping(method, control, tmp_path):
    steps, size = (3, 5) if control else (6, 7) if method in POPULATIONS else (12, 1)
    states = random.getstate(), repr(np.random.get_state())  # noqa: NPY002
    whole = play(study_of(method, control=control), hill, steps, size, rounds=bool(control))
    study_of(method, control=control, path=tmp_path / "study.db")
    for _ in range(steps):
        reopened = Study.open(tmp_path / "study.db", method=whole.method)
        play(reopened, hill, 1, size, rounds=bool(control))
    assert (points(reopened.trials) == points(whole.trials)).all()
    assert len(json.dumps(whole.history.memo, allow_nan=False)) < 1500
    assert states == (random.getstate(), repr(np.random.get_state()))  # noqa: NPY002


@every_method
def test_looking_changes_nothing(method):
    left_alone, watched = (study_of(method, control=CONTROL) for _ in range(2))
    play(left_alone, hill, 3, 4)
    for _ in range(3):
        play(watched, hill, 1, 4)
        assert watched.recommend() == watched.recommend()
        watched.predict(CONTROL)
    assert (points(watched.trials) == points(left_alone.trials)).all()


@pytest.mark.parametrize("method", [name for name in EVERY if name != "grid"])
def test_another_seed_gives_other_trials(method):
    first, second = (points(study_of(method, seed=seed).ask(4)) for seed in (1, 2))
    assert (first != second).any()


class Gives:
    def __init__(self, points):
        self.points = points

    def propose(self, history, count, rng, memo):
        return self.points, {}


def test_a_method_that_gives_the_wrong_shape_is_refused():
    study = study_of(Gives([[0.5]]))
    with pytest.raises(TunerError, match=r"Gives\.propose"):
        study.ask()
    assert not study.trials


def test_a_method_that_breaks_down_is_replaced_and_the_trial_says_so():
    trial = study_of(Gives([[0.5, math.nan]])).ask()
    assert 0 <= trial.params["y"] <= 1
    assert "chosen at random" in trial.note


def test_a_study_of_an_own_method_opens_without_it_but_cannot_ask(tmp_path):
    Study(square(), maximize="gain", method=resolve("own"), path=tmp_path / "own.db")
    with pytest.raises(TunerError, match="Climber"):
        Study.open(tmp_path / "own.db").ask()


@pytest.mark.parametrize("method", MODELS)
def test_a_batch_stays_spread_out_after_the_search_has_converged(method):
    study = study_of(method)
    study.optimize(hill, 30)
    assert pdist(points(study.ask(4) + study.ask(4))).min() >= 0.02
