"""Faults of lifts: their sign, a control near zero, day effects and broken buckets."""

import pytest
from studies import CONTROL, every_form, every_method, hill, noisy, play, points, study_of

from tuners import Rate, TunerError

TOP = {"x": 0.7, "y": 0.5}


@pytest.mark.parametrize("rounds", [True, False])
@pytest.mark.parametrize("goal", ["maximize", "minimize"])
@pytest.mark.parametrize("level", [100, -100, 1e300, -1e-300])
def test_a_lift_has_the_sign_of_the_change(level, goal, rounds):
    sign, gain = 1 if goal == "maximize" else -1, noisy(hill, "number", 0.1)
    study = study_of(control=CONTROL, proof_days=0, **{goal: "m"})
    play(study, lambda p: level + sign * abs(level) * (gain(p) / 100 - 1), 3, rounds=rounds)
    best = study.recommend()
    assert best.verdict in ("ship", "confirm")
    assert best.lifts["m"].mean == pytest.approx(sign * (hill(best.params) - 100), abs=0.5)
    assert best.lifts["m"].low < best.lifts["m"].mean < best.lifts["m"].high


@pytest.mark.parametrize(
    ("control", "arms"),
    [
        (0.0, [1, 2, 3]),
        (1e-9, [-1, 2, 3]),
        ((0.01, 0.1), [(1, 0.1), (2, 0.1), (3, 0.1)]),
        (Rate(0, 1000), [Rate(10, 1000), Rate(20, 1000), Rate(40, 1000)]),
    ],
)
def test_there_is_no_percentage_of_nothing(control, arms):
    study = study_of(control=CONTROL)
    study.tell_round(
        {"control": control} | dict(zip([t.id for t in study.ask(3)], arms, strict=True))
    )
    best = study.recommend()
    assert best.estimates["gain"].mean > 0
    with pytest.raises(TunerError, match="estimates"):
        best.lifts["gain"]


@pytest.mark.parametrize(
    "definition", [{"guardrails": ["net >= -1%"]}, {"maximize": {"gain": 1, "net": 1}}]
)
def test_a_definition_that_needs_such_a_percentage_is_refused(definition):
    study, reading = study_of(control=CONTROL, **definition), {"gain": 100, "net": (0.01, 0.1)}
    for tell in (study.tell_round, lambda told: study.tell("control", told["control"])):
        with pytest.raises(TunerError, match=r"net .* too near zero .*study\.update"):
            tell({"control": reading})


def campaign(method, levels, control=CONTROL):
    study = study_of(method, control=control)
    for level in levels:
        play(study, lambda params, level=level: (level * hill(params), level * 0.2), 1)
    return study


@every_method
def test_good_and_bad_days_give_the_same_advice(method):
    level, swinging = campaign(method, [1, 1, 1]), campaign(method, [1, 1.08, 0.97])
    if method != "bandit":  # it weighs a day by its errors as told
        assert points(swinging.trials) == pytest.approx(points(level.trials), abs=1e-3)
    assert swinging.recommend().verdict == level.recommend().verdict
    lifts = (study.predict(TOP).lifts["gain"] for study in (level, swinging))
    assert next(lifts) == pytest.approx(next(lifts), abs=0.01 if method != "bandit" else 0.5)


def test_a_good_day_is_no_effect_of_the_weights_without_a_control():
    assert hill(campaign("random", [1, 1.5, 0.7, 1], None).recommend().params) > 103.3


def test_arms_with_no_control_are_refused_and_if_forced_never_ship():
    study = study_of(control=CONTROL)
    for day in range(3):
        readings = {trial.id: (hill(trial.params), 0.05) for trial in study.ask(6)}
        with pytest.raises(TunerError, match="no control reading"):
            study.tell_round(readings, day)
        study.tell_round(readings, day, force=True)
    with pytest.raises(TunerError, match="tell_round"):
        study.tell(study.ask().id, 104)
    assert study.recommend().verdict == "continue"


@every_form
@pytest.mark.parametrize("factor", [0.5, 0.01, 3])
def test_one_broken_control_bucket_is_no_lift(form, factor):
    study = play(study_of(control=CONTROL), noisy(hill, form), 3)
    broken = noisy(lambda p: hill(p) * (factor if p == CONTROL else 1), form, seed=1)
    assert play(study, broken, 1).predict(TOP).lifts["gain"].mean == pytest.approx(4, abs=0.8)


@every_form
def test_buckets_that_fall_off_a_cliff_do_not_hide_the_gain(form):
    study = study_of(control=CONTROL)
    best = play(study, noisy(lambda p: 2 if p["x"] < 0.3 else hill(p), form), 5).recommend()
    assert best.verdict != "keep control"
    assert hill(best.params) > 100 and best.params["x"] > 0.3


@pytest.mark.parametrize("reading", [float, lambda value: (value, abs(value) / 1000)])
@pytest.mark.parametrize("ruined", [lambda p: p["x"] > 0.45, lambda p: int(p["x"] * 1e6) % 2])
def test_ruined_buckets_neither_ship_nor_end_the_campaign(reading, ruined):
    study, gain = study_of(control=CONTROL), noisy(hill, "number", 0.1)
    for _ in range(5):
        best = play(study, lambda p: reading(-1e50 if ruined(p) else gain(p)), 1).recommend()
        assert best.verdict != "keep control"
        assert best.trial is None or not ruined(best.params)
    assert 0.5 < best.lifts["gain"].mean < 5
