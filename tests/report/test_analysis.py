"""The report's numbers, against answers known by hand."""

from dataclasses import replace

import numpy as np
import pytest

from tuners import Float, Round, Study, analysis
from tuners.models.posterior import Posterior


@pytest.fixture(scope="module")
def linear():
    """y = 3 a + b, with c idle: Sobol's total effects are 0.9, 0.1 and 0."""
    study, rng = (
        Study({name: Float(0, 1) for name in "abc"}, maximize="y"),
        np.random.default_rng(0),
    )
    for a, b, c in rng.random((80, 3)):
        study.add({"a": a, "b": b, "c": c}, (rng.normal(3 * a + b, 0.05), 0.05))
    return study


def test_importance_is_the_total_effect(linear):
    found = analysis.importance(linear)
    assert list(found) == ["a", "b", "c"]
    assert [each.share for each in found.values()] == pytest.approx([0.9, 0.1, 0], abs=0.04)
    assert [each.clear for each in found.values()] == [True, True, False]


def test_an_effect_is_the_slice_through_the_point_held(linear):
    effect = analysis.effects(linear, at={"a": 0.1, "b": 0.5, "c": 0.5})[0]
    assert effect.interval[0] == pytest.approx(3 * np.array(effect.values) + 0.5, abs=0.1)


def test_effects_cover_every_kind_of_parameter(studies):
    found = {effect.name: effect for effect in analysis.effects(studies["hyperparameters"])}
    assert list(found) == ["lr", "depth", "optimiser", "mix.web", "mix.code", "mix.books"]
    assert found["optimiser"].values[found["optimiser"].interval[0].argmin()] == "adam"
    assert min(found["mix.web"].values) >= 0.1
    depths = np.array(found["depth"].values)
    assert found["depth"].breaks[depths > 8].all()
    assert not found["depth"].breaks[depths < 8].any()


def test_leave_one_out_is_a_refit_without_the_reading(linear):
    check, model = analysis.leave_one_out(linear), Posterior.of(linear.history).goal
    without = replace(model.gp, data=model.gp.data[np.arange(80) != 7])
    expected = model.warp.backward(without.mean(model.gp.data.points[[7]]))[0]
    assert check.predicted[0, 7] == pytest.approx(expected, rel=1e-5)
    assert check.observed[7] == pytest.approx(linear.trials[7].readings["y"][0], rel=1e-5)
    assert 0.8 < check.coverage < 1
    assert check.explained > 0.98
    assert not check.overconfident


def test_day_effects_are_not_credited_to_the_model():
    study, rng = Study({"x": Float(0, 1)}, maximize="y"), np.random.default_rng(1)
    for level in (10, 14, 7, 12):
        trials = [study.add({"x": x}) for x in rng.random(10)]
        study.tell_round({trial.id: (rng.normal(level, 0.3), 0.3) for trial in trials})
    assert analysis.leave_one_out(study).explained < 0.2


def test_cost_weighs_buckets_by_users_and_shares_the_controls_error():
    study = Study({"x": Float(0, 1)}, maximize="y", control={"x": 0.5})
    a, b = (study.add({"x": x}).id for x in (0.2, 0.8))
    monday = {"control": (100, 1), a: (96, 2), b: (104, 2)}
    tuesday = {"control": (200, 2), a: (188, 4)}
    study.tell_rounds(
        [
            Round(monday, "mon", {a: 300, b: 100}),
            Round(tuesday, "tue", {a: 400}),
            Round({a: (1, 0.1), b: (2, 0.1)}, "no control"),
        ],
        force=True,
    )
    cost = analysis.traffic_cost(study)
    variances = (0.75**2 + 0.25**2) * 4 + 1, 4 + 1
    assert {name: each.mean for name, each in cost.rounds} == pytest.approx({"mon": -2, "tue": -6})
    assert cost.overall.mean == pytest.approx(-4)
    assert cost.overall.high + 4 == pytest.approx(1.6449 * sum(variances) ** 0.5 / 2, rel=1e-3)
    assert (cost.worst_round[0], cost.buckets, cost.users) == ("tue", 3, 800)


def test_progress_is_the_running_best_within_the_guardrails():
    study = Study({"x": Float(0, 1)}, minimize="loss", guardrails=["ms <= 5"])
    for x, (loss, ms) in enumerate([(1, 9), (4, 1), (5, 1), (2, 5), (0, 6)]):
        study.add({"x": x / 10}, {"loss": loss, "ms": ms})
    study.fail(study.add({"x": 1}).id)
    found = analysis.progress(study)
    assert found.best[0].tolist() == [4, 4, 2, 2]
    assert [step for step, _ in found.improvements()] == [2, 4]
    assert found.holds.tolist() == [False, True, True, True, False]
    assert found.failures.tolist() == [6]
    assert [arm.trials[0].id for arm in analysis.arms(study)] == [4, 2, 3, 5, 1, 6]


def test_weights_served_twice_are_one_arm():
    study = Study({"x": Float(0, 1)}, maximize="y", control={"x": 0.5})
    for level, lift in ((100, 1.02), (50, 1.04)):
        study.tell_round({"control": (level, 0.1), study.add({"x": 0.9}).id: (level * lift, 0.1)})
    best, control = analysis.arms(study)
    assert ([trial.id for trial in best.trials], best.readings) == ([1, 2], 2)
    assert best.measured == pytest.approx(3)
    assert control.estimates["y"] == (0, 0, 0)
