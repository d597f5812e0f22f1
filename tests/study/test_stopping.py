"""Reports of a trial's progress, and who is stopped."""

import math
import pickle

import numpy as np
import pytest

from tuners import Float, Study, TunerError
from tuners.models.projection import search_table

STEPS = 32


def new_study(**settings):
    defaults = {"minimize": "loss", "method": "random", "seed": 0, "steps": STEPS}
    return Study({"x": Float(0, 1)}, **defaults | settings)


def play(study, curve, steps=range(1, STEPS + 1), x=0.5):
    trial = study.add({"x": x})
    all(trial.report(curve(step), step) for step in steps)
    return study.trials[-1]


def falling(level):
    return lambda step: level + 1 / step


def crowded(**settings):
    """Nine trials, so that the next six are not spared."""
    study = new_study(**settings)
    for level in np.linspace(0.1, 0.9, 9):
        play(study, falling(level), x=level)
    return study


@pytest.mark.parametrize("sign", [1, -1])
def test_the_result_is_the_best_of_a_curve_that_overfits(sign, tmp_path):
    goal = {"minimize": None, "maximize": "loss"} if sign < 0 else {}
    trial = play(new_study(path=tmp_path / "s.db", **goal), lambda step: sign * abs(step - 9.5))
    assert (trial.state, trial.readings, len(trial.curve)) == ("done", {"loss": sign / 2}, STEPS)
    assert Study.open(tmp_path / "s.db").trials == [trial]


@pytest.mark.parametrize("steps", [range(1, STEPS + 1), [3, 11, 12, STEPS], [20, STEPS]])
def test_a_poor_trial_is_stopped_and_a_good_one_is_not(steps):
    study = crowded()
    poor, good = (play(study, falling(level), steps) for level in (0.95, 0.05))
    assert (poor.state, poor.readings, good.state) == ("stopped", {}, "done")
    assert max(poor.curve) == max(2, steps[0])
    assert study.report(poor.id, 0.0, STEPS) is False
    assert study.trials[poor.id - 1] == poor


def test_one_bad_reading_does_not_stop_a_good_trial():
    assert play(crowded(), lambda step: 9.0 if step in (2, 4, 8) else 0.05).state == "done"


def test_a_trial_that_is_catching_up_goes_on_and_teaches_patience():
    study = crowded()
    assert play(study, lambda step: 3 / step**1.5).state == "done"
    assert study.best_trial.id == 10
    assert max(play(study, lambda step: 1.0).curve) >= 4


def test_some_trials_run_half_way_whatever_they_show():
    study = crowded()
    late = [play(study, lambda step: 5.0 if step < 12 else 0.0).state for _ in range(9)]
    assert late == ["stopped"] * 6 + ["done"] * 3  # once one has won, its like go on


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_curve_that_turns_bad_ends_its_trial(bad):
    study = new_study()
    trials = [
        play(study, lambda step, at=at: 1 / step if step < at else bad) for at in (1, 5, STEPS)
    ]
    assert [trial.state for trial in trials] == ["failed", "stopped", "done"]
    assert trials[1].note == f"loss was {bad} at step 5"
    assert repr(Study.from_events(study.events).trials) == repr(trials)


def test_a_trial_that_breaks_a_guardrail_stops_no_other():
    study = new_study(guardrails=["size <= 1"])
    for _ in range(9):
        play(study, lambda step: {"loss": 0.1, "size": 5})
    assert play(study, lambda step: {"loss": 0.5, "size": 1}).readings == {"loss": 0.5, "size": 1}


@pytest.mark.parametrize(
    ("value", "step", "message"),
    [
        (0.5, 2, "out of order"),
        (0.6, 3, "out of order"),
        (0.5, 0, "count from 1"),
        (0.5, STEPS + 1, "count from 1"),
        (0.5, 4.5, "whole"),
        ("low", 4, "number"),
        ({"lost": 0.5}, 4, "missing"),
    ],
)
def test_a_bad_report_is_refused_with_nothing_lost(value, step, message):
    study = new_study()
    trial = study.ask()
    assert trial.report(0.5, step=3) and trial.report(0.5, step=3)
    with pytest.raises(TunerError, match=message):
        trial.report(value, step=step)
    assert trial.report(np.float32(0.25))
    assert study.trials[0].curve == {3: 0.5, 4: 0.25}


@pytest.mark.parametrize(
    "settings", [{"steps": 0}, {"minimize": ["a", "b"]}, {"control": {"x": 0.5}}]
)
def test_steps_are_refused_where_they_mean_nothing(settings):
    with pytest.raises(TunerError, match="steps"):
        new_study(**settings)


def test_reports_need_steps_and_a_trial_can_still_be_pickled(tmp_path):
    study = new_study(steps=None)
    with pytest.raises(TunerError, match="steps="):
        study.report(study.ask().id, 1.0, step=1)
    trial = new_study(path=tmp_path / "s.db").ask()
    assert pickle.loads(pickle.dumps(trial)) == trial


def test_a_partial_value_reaches_the_search_and_no_advice():
    study, finished = crowded(), new_study()
    stopped = [trial for trial in study.trials if trial.state == "stopped"]
    for trial in study.trials:
        if trial.state == "done":
            finished.add(trial.params, trial.readings)
    assert len(stopped) > 4
    assert str(study.predict({"x": 0.8})) == str(finished.predict({"x": 0.8}))
    assert study.recommend().params == {"x": 0.1}
    projected = search_table(study.history).column("loss").means
    assert projected == pytest.approx(np.linspace(0.1, 0.9, 9) + 1 / STEPS)
    with pytest.raises(TunerError, match="has stopped"):
        study.tell(stopped[0].id, 0.0)


def test_a_new_goal_is_not_compared_with_the_old_curves():
    study = crowded()
    study.update(maximize="accuracy")
    assert play(study, lambda step: -100.0).readings == {"accuracy": -100}
    assert len(study.trials[0].curve) == STEPS


@pytest.mark.parametrize("method", ["auto", "cem"])
def test_the_search_learns_from_stopped_trials(method):
    study = new_study(method=method)
    play(study, falling(0.5), x=0.0)
    for x in np.linspace(0.1, 1, 12):  # each diverges, so only the partial curves show the valley
        play(study, lambda step, x=x: 0.5 + abs(x - 0.7) if step < 2 else math.nan, x=x)
    assert [trial.state for trial in study.trials].count("done") == 1
    assert min(abs(trial.params["x"] - 0.7) for trial in study.ask(12)) < 0.05
