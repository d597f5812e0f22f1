"""The search of several goals, and of an edge beyond which trials fail."""

import math

import numpy as np
import pytest
from studies import CONTINUOUS, MODELS

from tuners import Choice, Float, Study

SPACE = dict.fromkeys("xyz", Float(0, 1))


def concave(params):
    """The front has y = 0.3 and z = 0.8, and no weighted sum favours its middle."""
    off = (params["y"] - 0.3) ** 2 + (params["z"] - 0.8) ** 2
    return {"cost": 1000 * (params["x"] + off), "error": 1 - params["x"] ** 2 + off}


def widest_gap(trials, high=1.0):
    """By how much the true front can beat all these trials, in both goals at once."""
    x = np.linspace(0, high, 101)
    front = np.column_stack([x, 1 - x**2])
    found = np.array([list(concave(trial.params).values()) for trial in trials]) / [1000, 1]
    return (found[:, None] - front).max(axis=2).min(axis=0).max()


@pytest.mark.parametrize(
    ("method", "trials"), [("ei", 36), ("ucb", 36), ("thompson", 48), ("ga", 300)]
)
def test_a_concave_front_is_covered_in_batches(method, trials):
    study = Study(SPACE, minimize=["cost", "error"], method=method, seed=0)
    for _ in range(trials // 4):
        for trial in study.ask(4):
            study.tell(trial.id, concave(trial.params))
    assert widest_gap(study.pareto_trials) < 0.08  # its two ends alone leave 0.38


def test_a_noisy_front_is_searched_within_its_guardrail():
    rng = np.random.default_rng(0)

    def read(params):
        cost, error = concave(params).values()
        noisy = {"cost": (rng.normal(cost, 10), 10), "error": (rng.normal(error, 0.01), 0.01)}
        return noisy | {"size": params["x"]}

    study = Study(SPACE, minimize=["cost", "error"], guardrails="size <= 0.6", seed=0)
    study.optimize(read, 36)
    assert np.mean([trial.params["x"] <= 0.61 for trial in study.trials[12:]]) > 0.85
    assert widest_gap(study.trials, high=0.6) < 0.08


@pytest.mark.parametrize("method", [name for name in CONTINUOUS if name != "own"])
def test_every_method_takes_four_goals(method):
    corners = np.vstack([np.zeros(3), np.eye(3)]) / 2
    study = Study(SPACE, minimize=list("abcd"), method=method, seed=0)
    study.optimize(lambda p: ((corners - list(p.values())) ** 2).sum(axis=1).tolist(), 22)
    assert not any(trial.note for trial in study.trials)
    assert study.recommend().trial in [trial.id for trial in study.pareto_trials]


def test_a_bandit_serves_the_whole_front_and_leaves_the_rest():
    arms = {"fast": (0, 1), "between": (0.4, 0.4), "good": (1, 0), "poor": (0.1, 0.1)}
    study, rng = (
        Study({"arm": Choice(list(arms))}, maximize=["a", "b"], seed=0),
        np.random.default_rng(0),
    )
    study.optimize(lambda p: [(rng.normal(mean, 0.05), 0.05) for mean in arms[p["arm"]]], 120)
    assert {trial.params["arm"] for trial in study.trials[60:]} == {"fast", "between", "good"}
    assert study.recommend().params == {"arm": "between"}


@pytest.mark.parametrize("method", MODELS)
def test_the_edge_of_a_failing_region_is_found_with_few_failures(method):
    def loss(params):  # half of the space fails, and the best of the rest is 0.08
        x, y, z = params.values()
        return math.nan if x + y > 1.001 else (x - 0.8) ** 2 + (y - 0.6) ** 2 + (z - 0.2) ** 2

    study = Study(SPACE, minimize="loss", method=method, seed=0)
    study.optimize(loss, 50)
    assert np.mean([trial.state == "failed" for trial in study.trials[20:]]) < 0.25
    assert study.best_trial.readings["loss"] < 0.105


def test_failures_by_chance_do_not_keep_the_search_from_the_best():
    rng = np.random.default_rng(0)
    study = Study(SPACE, minimize="loss", seed=0)
    study.optimize(
        lambda p: math.nan if rng.random() < 0.3 else sum((x - 0.3) ** 2 for x in p.values()), 50
    )
    assert study.best_trial.readings["loss"] < 1e-4
