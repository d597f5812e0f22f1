"""One posterior: all advice agrees, and agrees with what was measured."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tuners import Choice, Float, Int, Rate, Study, TunerError, analysis
from tuners.advice.allocation import standings
from tuners.models import evidence

SPACES = [
    ({"w": Float(0, 3)}, {"w": 1.0}),
    ({"w": Float(0, 3), "k": Int(1, 4)}, {"w": 1.0, "k": 2}),
    ({"w": Choice([0.5, 1.0, 1.5, 2.5])}, {"w": 1.0}),
]
CALLS = ["round"] * 4 + ["add", "fail", "bad day", "mistake"]


def reading(form, mean, rng):
    value = rng.normal(mean, 0.3)
    return {"bare": value, "pair": (value, 0.3), "rate": Rate(round(1e3 * value), 10**6)}[form]


@settings(derandomize=True, deadline=None, max_examples=12, phases=[Phase.generate])
@given(
    st.integers(0, 10**6),
    st.sampled_from(SPACES),
    st.sampled_from(["auto", "random", "cem"]),
    st.sampled_from(["bare", "pair", "rate"]),
    st.sampled_from(["likes >= -1%", "likes >= 98"]),
    st.lists(st.sampled_from(CALLS), min_size=2, max_size=7),
)
def test_all_advice_agrees_and_a_retracted_round_was_never_told(
    seed, space, method, form, rail, calls
):
    definition = {"control": space[1], "guardrails": [rail], "method": method, "period": "3d"}
    study, twin = (Study(space[0], maximize="g", seed=seed, **definition) for _ in range(2))
    rng = np.random.default_rng(seed)
    for day, call in enumerate(["round", *calls]):
        if call == "fail":
            for each in (study, twin):
                each.fail(each.ask().id)
            continue
        trials, twins = (
            [s.add(space[1] | {"w": 2.5})] if call == "add" else s.ask(3) for s in (study, twin)
        )
        assert [t.params for t in trials] == [t.params for t in twins]
        served = {"control": 1.0} | {trial.id: trial.params["w"] for trial in trials}
        if call == "mistake":
            study.tell_round(
                {b: {"g": 100 if b == "control" else np.nan, "likes": 1, "odd": 2} for b in served},
                "oops",
            )
            study.recommend()
            study.retract("oops")
        cliff = 1.2 if call == "bad day" else 2.2
        readings = {
            bucket: {
                "g": reading(form, 98 + 2 * w, rng),
                "likes": reading(form, 100 - 10 * (w > cliff), rng),
            }
            for bucket, w in served.items()
        }
        for each in (study, twin):
            each.tell_round(readings, day)

    best = study.recommend()
    assert best == twin.recommend()
    assert study.allocate() == twin.allocate()
    predicted = study.predict(best.params)
    assert vars(predicted).items() <= vars(best).items()
    stopped = [study.trials[f.trial - 1].params for f in best.findings if f.severity == "stop"]
    assert best.params not in stopped
    if best.verdict == "ship":
        assert best.chance_better >= 0.7 and best.guardrails[rail] >= 0.5
    for arm in standings(study.history):
        chance = study.predict(arm.params).guardrails[rail]
        assert arm.chance_safe <= chance + 1e-9
        assert arm.share == 0 or chance >= 0.01 or arm.is_control
        assert arm.share == 0 or arm.params not in stopped
    for point in study.frontier(tried_only=True):
        assert point.goal == pytest.approx(study.predict(point.params).lifts["g"], abs=1e-6)
    for arm in analysis.arms(study):
        if arm.readings:
            assert arm.estimates["g"] == pytest.approx(
                study.predict(arm.params).lifts["g"], abs=1e-6
            )


def hand_held(weights, likes, days, **definition):
    """`likes(day, w)` is that metric's true mean, and the goal rises with w."""
    study = Study({"w": Float(0, 3)}, maximize="g", control={"w": 1.0}, seed=0, **definition)
    served, rng = (
        {"control": 1.0} | {study.add({"w": w}).id: w for w in weights},
        np.random.default_rng(1),
    )
    for day in range(days):
        means = {b: {"g": 100 + w, "likes": likes(day, w)} for b, w in served.items()}
        study.tell_round(
            {b: {m: (rng.normal(x, 0.1), 0.1) for m, x in row.items()} for b, row in means.items()},
            day,
        )
    return study


@pytest.mark.parametrize("weights", [[2.0], [0.5, 1.5, 1.9, 2.0, 2.1, 2.6]])
@pytest.mark.parametrize("bad_days", [{0, 1}, {3, 7}, {8}])
def test_an_arms_bad_days_count_in_full(weights, bad_days):
    study = hand_held(
        weights,
        lambda day, w: 100 - 20 * (day in bad_days and w == 2),
        9,
        guardrails=["likes >= -1%"],
    )
    assert study.predict({"w": 2.0}).guardrails["likes >= -1%"] < 0.6
    assert (study.recommend().verdict, study.recommend().params) != ("ship", {"w": 2.0})


def test_a_breach_is_remembered_after_the_model_has_run_out_of_room(monkeypatch):
    monkeypatch.setattr(evidence, "MOST_ROWS", 20)
    study, rng = (
        hand_held([1.7, 2.0], lambda _, w: 100 - 8 * (w == 2), 1, guardrails=["likes >= -1%"]),
        np.random.default_rng(0),
    )
    for day in range(1, 16):
        served = {"control": 1.0} | {
            study.add({"w": w}).id: w for w in rng.uniform(0, 3, 4).tolist()
        }
        study.tell_round(
            {b: {"g": (100 + w, 0.1), "likes": (100, 0.1)} for b, w in served.items()}, day
        )
    assert study.predict({"w": 2.0}).guardrails["likes >= -1%"] < 0.01
    assert study.predict({"w": 2.0}).lifts["likes"].mean == pytest.approx(-8, abs=1)
    assert {params["w"]: share for params, share in study.allocate()}[2.0] == 0


@pytest.mark.parametrize("with_control", [True, False])
def test_an_absolute_guardrail_must_hold_on_the_busiest_day(with_control):
    control = {"control": {"w": 1.0}} if with_control else {}
    study = Study({"w": Float(0, 3)}, maximize="g", guardrails=["ms <= 100"], seed=0, **control)
    served = dict.fromkeys(control, 1.0) | {study.add({"w": w}).id: w for w in (0.6, 1.1, 2.0, 2.5)}
    for day, load in enumerate([60, 61, 59, 92, 93, 60, 62]):
        study.tell_round(
            {
                b: {"g": (100 + w, 0.1), "ms": (load * (0.8 + w / 5), 0.3)}
                for b, w in served.items()
            },
            day,
        )
    assert study.predict({"w": 2.5}).guardrails["ms <= 100"] < 0.1  # on average, 90
    assert study.predict({"w": 0.6}).guardrails["ms <= 100"] > 0.9


@pytest.mark.parametrize("levels", [(0, 0, 0), (-5, 2, 3.1), (0.02, 6, 3)])
def test_a_control_at_or_across_zero_gives_the_gain_in_its_own_units(levels):
    study = Study({"w": Float(0, 3)}, maximize="g", control={"w": 1.0}, seed=0)
    arm = study.add({"w": 2.0})
    for day, level in enumerate(levels):
        study.tell_round({"control": (level, 0.001), arm.id: (level + 0.7, 0.001)}, day)
    means = [study.predict({"w": w}).estimates["g"].mean for w in (1.0, 2.0)]
    assert means == pytest.approx([np.mean(levels), np.mean(levels) + 0.7], abs=0.05)


@pytest.mark.parametrize("loss", [lambda x: np.exp(-20 * x), lambda x: (x - 0.3) ** 2 + (x > 0.8)])
def test_a_search_predicts_what_it_measured(loss):
    study = Study({"x": Float(0, 1)}, minimize="loss", seed=0)
    study.optimize(lambda params: float(loss(params["x"])), 30)
    inside = [
        (e := study.predict(t.params).estimates["loss"]).low - 0.01
        <= t.readings["loss"]
        <= e.high + 0.01
        for t in study.trials
    ]
    assert np.mean(inside) >= 0.9


def test_a_weighted_goal_allows_for_errors_that_go_together():
    widths = []
    for goal in ("a", {"a": 0.5, "b": 0.5}):
        study = Study({"w": Float(0, 3)}, maximize=goal, control={"w": 1.0})
        rows = {"control": (100, 1.0), study.add({"w": 2.0}).id: (103, 1.0)}
        study.tell_round({bucket: {"a": each, "b": each} for bucket, each in rows.items()})
        widths.append(study.predict({"w": 2.0}).chance_better)
    assert widths[1] == pytest.approx(widths[0], abs=0.01)


def test_a_frontier_needs_to_know_which_way_is_better():
    study = Study({"x": Float(0, 1)}, maximize="y", seed=0)
    study.optimize(lambda p: {"y": p["x"], "bytes": 1 + p["x"] ** 2}, 8)
    with pytest.raises(TunerError, match="less_is_better"):
        study.frontier("bytes")
    assert len(study.frontier("bytes", less_is_better=True)) > 1


def test_a_long_good_record_does_not_hide_a_plain_breach():
    def likes(day, w):
        return 100 - 4 * (day >= 25 and w == 2)

    rails = {"guardrails": ["likes >= -1%"]}
    assert hand_held([0.5, 1.5, 2.0], likes, 25, **rails).recommend().params == {"w": 2.0}
    study = hand_held([0.5, 1.5, 2.0], likes, 27, **rails)
    assert study.recommend().findings[0].severity == "stop"
    assert study.recommend().params["w"] < 1.75


def test_an_arm_that_breaks_an_absolute_bound_only_on_busy_days_is_in_breach():
    def likes(day, w):
        return 110 + 25 * (w == 2) if day % 7 >= 5 else 80

    study = hand_held([1.4, 2.0], likes, 10, guardrails=["likes <= 120"])
    assert study.predict({"w": 2.0}).guardrails["likes <= 120"] < 0.01
    assert study.predict({"w": 1.4}).guardrails["likes <= 120"] > 0.5


def test_a_promotion_moves_the_level_that_absolute_bounds_are_judged_at():
    study = hand_held([1.5, 2.0, 2.6], lambda _, w: 80 + 20 * w, 4, guardrails=["likes <= 125"])
    study.promote({"w": 2.0})
    assert study.predict({"w": 2.0}).estimates["likes"].mean == pytest.approx(120, abs=1)
    assert study.predict({"w": 2.6}).guardrails["likes <= 125"] < 0.05
