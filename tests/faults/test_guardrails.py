"""Faults of guardrails: never met, never read, met exactly, or beside outliers."""

import pytest
from studies import (
    CONTROL,
    MODELS,
    POPULATIONS,
    every_form,
    every_method,
    hill,
    noisy,
    play,
    study_of,
)

settings = pytest.mark.parametrize(
    ("control", "rounds"), [(None, False), (CONTROL, False), (CONTROL, True)]
)


@every_method
def test_it_says_that_nothing_is_feasible(method):
    study = study_of(method, guardrails=["latency <= 100"])
    study.add({"x": 0.9, "y": 0.5}, {"gain": 9, "latency": 130})
    study.add({"x": 0.6, "y": 0.5}, {"gain": 5, "latency": 120})
    best = study.recommend()
    assert (best.verdict, best.trial) == ("continue", 2)
    assert "Nothing feasible" in best.reason


@pytest.mark.parametrize("method", [*MODELS, *POPULATIONS])
def test_it_searches_for_feasibility_against_the_goal(method):
    study = study_of(method, guardrails=["latency <= 100"])
    study.optimize(
        lambda p: {"gain": p["x"] + p["y"], "latency": 97 + 30 * (p["x"] + p["y"])},
        20 if method in MODELS else 200,
    )
    assert study.best_trial.readings["latency"] <= 100


@every_method
@pytest.mark.parametrize("reading", [float, lambda gain: (gain, 0.1)])
@pytest.mark.parametrize("latency", [{}, {"latency": float("nan")}, {"latency": 100.5}])
def test_a_missing_or_barely_broken_guardrail_is_no_pass(method, reading, latency):
    study = study_of(method, guardrails=["latency <= 100"])
    for index, known in enumerate([99, 80, 95, 70, 98], 1):
        study.add({"x": index / 10, "y": 0.5}, {"gain": reading(index), "latency": known})
    study.add({"x": 0.5, "y": 0.6}, {"gain": reading(9)} | latency)
    assert study.best_trial.id == 5
    assert study.recommend().trial != 6


def test_an_arm_does_not_ship_on_its_neighbours_guardrail_readings():
    study = study_of("bandit", control=CONTROL, guardrails=["likes >= -5%"], proof_days=0)
    arms = [study.add({"x": x, "y": 0.5}) for x in (0.4, 0.5, 0.6)]
    for day in range(3):
        readings = {a.id: {"gain": (hill(a.params), 0.05), "likes": (50, 0.1)} for a in arms}
        del readings[3]["likes"]
        study.tell_round(readings | {"control": {"gain": (100, 0.05), "likes": (50, 0.1)}}, day)
    assert study.recommend().trial == 2
    study.tell_round({3: {"likes": (50, 0.1)}}, 2)
    assert (study.recommend().verdict, study.recommend().trial) == ("ship", 3)


def test_a_clear_reading_beside_a_cliff_holds_the_guardrail():
    study = study_of(guardrails=["cost <= 1000"])
    for x in (0.1, 0.3, 0.499, 0.501, 0.502, 0.503, 0.7):
        study.add({"x": x, "y": 0.5}, {"gain": (x, 0.001), "cost": (1e9 if x > 0.5 else 100, 1)})
    best = study.recommend()
    assert best.params["x"] == 0.499
    assert best.guardrails["cost <= 1000"] > 0.999


@settings
@pytest.mark.parametrize("reading", [float, lambda value: (value, abs(value) / 1000)])
@pytest.mark.parametrize(
    ("rail", "cost"),
    [
        ("cost <= 150", lambda p: 1e50 if p["y"] > 0.6 else 100 + 100 * p["x"]),
        ("cost <= 150", lambda p: -1e50 if p["x"] < 0.25 else 100 + 100 * p["x"]),
        ("cost <= 1e6", lambda p: 1e9 if p["x"] > 0.5 else 100 + 100 * p["x"]),
        ("cost <= 0", lambda p: p["x"] > 0.5),
    ],
    ids=["bad outliers", "good outliers", "cliff", "count"],
)
def test_no_unsafe_arm_is_recommended_or_shipped(control, rounds, reading, rail, cost):
    study = study_of(control=control, guardrails=[rail])
    play(study, lambda p: {"gain": reading(hill(p)), "cost": reading(cost(p))}, 4, rounds=rounds)
    best = study.recommend()
    assert best.params["x"] > 0.3
    edge = 1.002 * float(rail.split()[-1])  # an error's width
    assert cost(best.params) <= edge or (best.trial is None and best.verdict != "ship")


@pytest.mark.parametrize(("rail", "value"), [("z <= 0", 0), ("z >= 1", 1), ("z >= 0%", 7)])
def test_a_metric_that_sits_on_its_bound_holds_it(rail, value):
    study, gain = study_of(control=CONTROL, guardrails=[rail], proof_days=0), noisy(hill, error=0.1)
    play(study, lambda params: {"gain": gain(params), "z": value}, 4)
    assert study.recommend().verdict in ("ship", "confirm")


@every_form
def test_a_gain_that_always_breaks_a_guardrail_never_ships(form):
    study = study_of(control=CONTROL, guardrails=["likes >= 2%"])
    objective = noisy(lambda params: {"gain": hill(params), "likes": 100}, form)
    for _ in range(5):
        assert play(study, objective, 1).recommend().verdict in ("continue", "keep control")


def test_the_best_trial_heeds_a_percent_guardrail():
    study = study_of(control=CONTROL, guardrails=["likes >= -1%"])
    study.ask(2)
    told = {"control": (100, 50), 1: (110, 45), 2: (101, 50)}
    study.tell_round({bucket: {"gain": g, "likes": n} for bucket, (g, n) in told.items()})
    assert study.best_trial.id == 2
