"""Several goals: defining them, telling them, and the trials on their front."""

import math

import numpy as np
import pytest

from bayesopt.fronts import undominated
from tuners import Float, Study, TunerError
from tuners.core.study_file import parse_study_file

SPACE = {"x": Float(0, 1)}


def front(study):
    return [trial.id for trial in study.pareto_trials]


def test_values_come_in_the_order_in_which_the_goals_were_written(tmp_path):
    study = Study(SPACE, minimize="size", maximize="accuracy", path=tmp_path / "s.db")
    Study.open(tmp_path / "s.db").add({"x": 0.1}, (30, 0.9))
    assert study.trials[0].readings == {"size": 30, "accuracy": 0.9}
    with pytest.raises(TunerError, match="another definition"):
        Study(SPACE, maximize="accuracy", minimize="size", path=tmp_path / "s.db")
    study.update(minimize=["size", "time"], maximize="accuracy")
    assert list(study.history.goals.separate.items()) == [
        ("size", -1),
        ("time", -1),
        ("accuracy", 1),
    ]


def test_a_study_file_gives_several_goals():
    source = 'minimize = ["a", "b"]\nmaximize = "c"\n[parameters]\nx = {low = 0.0, high = 1.0}'
    goals = Study(**parse_study_file(source)[0]).history.goals
    assert str(goals) == "minimize a and minimize b and maximize c"


@pytest.mark.parametrize(
    ("goals", "message"),
    [
        ({"minimize": []}, "Name the goal"),
        ({"minimize": list("abcde")}, "limit is 4"),
        ({"minimize": "a", "maximize": "a"}, "twice"),
        ({"minimize": {"a": 1, "b": 2}, "maximize": "c"}, "one metric"),
        ({"minimize": ["a", 3]}, "text"),
    ],
)
def test_bad_goals_are_refused(goals, message):
    with pytest.raises(TunerError, match=message):
        Study(SPACE, **goals)


@pytest.mark.parametrize("result", [1.0, [1.0], (1, 2, 3), {"a": 1.0}])
def test_a_result_that_lacks_a_goal_is_refused(result):
    study = Study(SPACE, minimize=["a", "b"])
    trial = study.ask()
    with pytest.raises(TunerError, match="b"):
        study.tell(trial.id, result)
    study.tell(trial.id, np.array([1.0, 2.0]))
    assert study.trials[0].readings == {"a": 1, "b": 2}


@pytest.mark.parametrize("goals", [1, 2, 3, 4])
def test_the_front_agrees_with_comparing_every_pair(goals):
    values = np.random.default_rng(goals).integers(6, size=(80, goals)).astype(float)
    beaten = [any((u >= v).all() and (u > v).any() for u in values) for v in values]
    assert sorted(undominated(values)) == [row for row in range(80) if not beaten[row]]


def test_the_front_keeps_within_the_guardrails():
    study = Study(SPACE, maximize="a", minimize="b", guardrails=["c <= 1"])
    assert front(study) == []
    for a, b, c in [(1, 1, 0), (9, 0, 2), (2, 2, 1), (1, 2, 0), (math.nan, 0, 0), (9, 0, math.nan)]:
        study.add({"x": 0.5}, {"a": a, "b": b, "c": c})
    assert front(study) == [3, 1]


def test_a_campaign_compares_lifts_and_may_later_choose_one_goal():
    study = Study(SPACE, maximize=["a", "b"], control={"x": 0.5})
    for level, arms in [(100, [(110, 90), (90, 110)]), (120, [(125, 100)])]:
        told = {study.add({"x": 0.1}).id: values for values in arms}
        study.tell_round({"control": (level, level)} | told)
    assert front(study) == [1, 2]
    study.update(maximize="b")
    assert (study.history.goals.separate, front(study)) == ({}, [2])


@pytest.mark.parametrize("method", ["auto", "thompson", "ucb", "ga"])
def test_methods_run_with_several_goals(method):
    study = Study(SPACE, minimize=["a", "b"], method=method, seed=0)
    study.optimize(lambda params: (params["x"], (1 - params["x"]) ** 2), 12)
    assert len(study.pareto_trials) == 12


def concave(x):
    """A front that bulges the wrong way, where no weighted sum finds the middle."""
    return {"cost": 1000 * x, "error": 1 - x**2}


def test_the_recommendation_is_balanced_whatever_the_units():
    study = Study(SPACE, minimize=["cost", "error"])
    for x in np.linspace(0, 1, 11).tolist():
        study.add({"x": x}, concave(x))
    study.add({"x": 0.65}, {"cost": 990, "error": 0.99})
    advice = study.recommend()
    assert advice.params["x"] == pytest.approx(0.6) and advice.trial in front(study)
    assert "balanced" in advice.reason and advice.estimates.keys() == {"cost", "error"}
    with pytest.raises(TunerError, match="single goal"):
        study.allocate()


def test_the_balance_is_struck_within_the_guardrails():
    study = Study(SPACE, minimize=["cost", "error"], guardrails="size <= 0.45")
    for x in np.linspace(0, 1, 11).tolist():
        study.add({"x": x}, concave(x) | {"size": x})
    assert 0.15 < study.recommend().params["x"] < 0.35


def test_a_campaign_proves_nothing_until_it_has_one_goal():
    study = Study({"x": Float(0, 1)}, maximize=["a", "b"], control={"x": 0.1}, seed=0)
    rng = np.random.default_rng(0)

    def read(x):
        means = {"a": 100 + 20 * x, "b": 100 + 40 * x * (1 - x)}
        return {metric: (rng.normal(mean, 0.1), 0.1) for metric, mean in means.items()}

    def play(days):
        for _ in range(days):
            trials = study.ask(3)
            study.tell_round({"control": read(0.1)} | {t.id: read(t.params["x"]) for t in trials})

    play(12)
    advice = study.recommend()
    assert {trial.role for trial in study.trials} == {"search"}
    assert advice.verdict == "continue" and "single goal" in advice.reason
    assert advice.lifts["a"].low > 0 and advice.lifts["b"].low > 0
    study.update(maximize="a")
    play(6)
    assert study.recommend().verdict == "ship"
