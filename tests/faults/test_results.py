"""Faults of the results: degenerate, failed, flat, in odd units, wild or from out of bounds."""

import math

import numpy as np
import pytest
from studies import (
    CONTINUOUS,
    CONTROL,
    MODELS,
    POPULATIONS,
    assert_sound,
    every_method,
    hill,
    noisy,
    play,
    points,
    study_of,
)
from threadpoolctl import threadpool_info, threadpool_limits

from tuners import Float, Rate, TunerError

LINE = {"x": Float(0, 1)}


def with_results(method, results, **definition):
    """A study that holds these results, at points spread along x."""
    study = study_of(method, **definition)
    for index, result in enumerate(results, 1):
        study.add({"x": index / 10, "y": 0.5}, result)
    return study


@pytest.mark.parametrize("method", CONTINUOUS)
@pytest.mark.parametrize("reading", [float, lambda y: (y, 0)])
def test_contradictory_results_at_one_point(method, reading):
    study = study_of(method)
    for index in range(30):
        study.add({"x": 0.5 + index * 3e-14, "y": 0.5}, reading(1 + index % 2))
    assert_sound(study, study.ask(2))
    assert 1 <= study.recommend().estimates["gain"].mean <= 2


@pytest.mark.parametrize("method", ["auto", *POPULATIONS])
def test_a_hundred_trials_of_a_straight_line(method):
    study = study_of(method, LINE)
    study.optimize(lambda params: params["x"], 100)
    assert_sound(study, study.trials)
    assert study.recommend().params["x"] > 0.999


@every_method
def test_results_that_are_not_finite_fail_their_trials(method):
    study = with_results(method, [math.nan, math.inf, -math.inf, (math.inf, 1)])
    assert [trial.note for trial in study.trials][:2] == ["gain was nan", "gain was inf"]
    assert {trial.state for trial in study.trials} == {"failed"}
    assert study.best_trial is None
    with pytest.raises(TunerError, match="no result"):
        study.recommend()
    trial = study.ask()
    study.tell(trial.id, -5)
    assert study.recommend().trial == trial.id


@pytest.mark.parametrize("method", [*MODELS, *POPULATIONS])
def test_the_search_leaves_a_region_that_raises(method):
    def objective(params):
        if params["x"] > 0.6:
            raise MemoryError("too large")
        return -((params["x"] - 0.45) ** 2) - (params["y"] - 0.5) ** 2

    study = study_of(method)
    study.optimize(objective, 30 if method in MODELS else 200)
    assert all("too large" in trial.note for trial in study.trials if trial.params["x"] > 0.6)
    assert sum(trial.state == "failed" for trial in study.trials[-15:]) <= 3  # at random, 6
    assert study.recommend().params["x"] <= 0.6


@every_method
@pytest.mark.parametrize("control", [None, CONTROL])
def test_a_best_result_that_is_withdrawn_is_not_recommended(method, control):
    study = play(study_of(method, control=control), noisy(hill), 2)
    best = study.best_trial
    for trial in study.trials:
        if trial.params == best.params:
            study.fail(trial.id, "the logs were wrong", replace=True)
    assert study.recommend().params != best.params
    assert_sound(study, study.ask(2))


@every_method
@pytest.mark.parametrize("results", [[], [0.1], [0.1] * 3, [0.0] * 9, [Rate(0, 0), Rate(0, 50)]])
def test_flat_results_keep_the_search_wide(method, results):
    study = with_results(method, results)
    trials = study.ask(8)
    assert_sound(study, trials)
    assert np.ptp(points(trials), axis=0).min() > 0.2


@pytest.mark.parametrize("method", CONTINUOUS)
def test_units_do_not_change_the_next_point(method):
    def next_point(scale=1.0, shift=0.0):
        study = study_of(method, guardrails=[f"cost <= {0.55 * scale + shift}"])
        for x, y in np.random.default_rng(0).random((9, 2)).round(3).tolist():
            values = {"gain": hill({"x": x, "y": y}), "cost": x}
            study.add({"x": x, "y": y}, {m: value * scale + shift for m, value in values.items()})
        return points([study.ask()])

    expected = pytest.approx(next_point(), abs=1e-4)
    for scale in (1e-300, 1e-12, 1e12, 1e300):
        assert next_point(scale) == expected
    assert next_point(shift=1e6) == expected


@pytest.mark.parametrize("method", CONTINUOUS)
def test_the_unit_of_a_log_range_does_not_matter(method):
    def exponents(unit):
        study = study_of(method, {"x": Float(unit, 1e5 * unit, log=True)})
        study.optimize(lambda params: -((math.log10(params["x"] / unit) - 2) ** 2), 5)
        return np.log10(points(study.trials) / unit)

    assert exponents(1e-19) == pytest.approx(exponents(1), abs=1e-4)


@pytest.mark.parametrize("outliers", [[1e50], [1e300, 1.7e308], [1e9, 1e20, 1e50, 1e50]])
@pytest.mark.parametrize("reading", [float, lambda y: (y, y / 1000)])
@pytest.mark.parametrize("control", [None, {"x": 0, "y": 0.5}])
def test_ordinary_results_are_told_apart_beside_outliers(outliers, reading, control):
    study = study_of(minimize="loss", control=control)
    if control:
        study.tell("control", reading(0.33))
    for index, loss in enumerate([0.31, 0.29, 0.35, 0.30, *outliers], 1):
        study.add({"x": index / 10, "y": 0.5}, reading(loss))
    losses = [study.predict(trial.params).estimates["loss"].mean for trial in study.trials[:4]]
    assert losses[:3] == pytest.approx([0.31, 0.29, 0.35], abs=0.05)
    assert study.recommend().trial == 2
    assert_sound(study, study.ask(2))


@every_method
def test_an_outlier_on_the_good_side_is_the_best(method):
    study = with_results(method, [0.31, 0.29, 1e50, 0.35, 0.30, 0.2])
    assert study.recommend().trial == 3
    assert_sound(study, study.ask(2))


@every_method
@pytest.mark.parametrize("reading", [float, lambda y: (y, 0.01)])
def test_a_result_from_outside_the_bounds_is_kept_but_not_recommended(method, reading):
    study = with_results(method, [reading(gain) for gain in (1, 2, 3, 4, 5)])
    outside = study.add({"x": 1.4, "y": 0.5}, reading(14))
    study.add({"x": -1e300, "y": 0.5}, reading(0))
    assert outside.params["x"] == 1.4
    assert study.recommend().trial == study.best_trial.id == 5
    if method != "bandit":  # which learns each arm on its own
        assert study.predict({"x": 1.0, "y": 0.5}).estimates["gain"].mean > 6
    assert_sound(study, study.ask(2))


@pytest.mark.parametrize("reading", [lambda y, e: (y, e), lambda y, e: (y, e) if y > 0.046 else y])
@pytest.mark.parametrize("method", ["auto", "cem", "bandit"])
def test_a_vague_lucky_reading_loses_to_a_precise_one(method, reading):
    told = [(0.045, 0.001), (0.050, 0.001), (0.0452, 0.001), (0.0448, 0.001), (0.056, 0.020)]
    told += [(0.045, 0.001), (0.0451, 0.001)]
    study = with_results(method, [reading(*each) for each in told])
    assert study.best_trial.id == 5
    assert study.recommend().trial == 2


@pytest.mark.parametrize("method", ["auto", "thompson", "cem"])
def test_five_thousand_results_are_added_without_a_fit(method, monkeypatch):
    study = study_of(method)
    with monkeypatch.context() as patch:
        patch.delattr("bayesopt.fitting.descend")
        for x, y in np.random.default_rng(0).random((5000, 2)).tolist():
            study.add({"x": x, "y": y}, hill({"x": x, "y": y}))
    assert np.median([hill(trial.params) for trial in study.ask(4)]) > 102


def test_the_objective_runs_under_the_callers_own_settings():
    def settings():
        return [pool["num_threads"] for pool in threadpool_info()], np.geterr()

    study, seen = study_of(), []
    with threadpool_limits(2):
        before = settings()
        study.optimize(lambda params: seen.append(settings()) or hill(params), 8)
    assert seen == [before] * 8
