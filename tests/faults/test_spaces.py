"""Faults of the space: repeats, exhaustion, bounds, steps, shares, types and bad definitions."""

import json
import math
from collections import Counter

import numpy as np
import pytest
from studies import CONTINUOUS, EVERY, assert_sound, every_method, noisy, play, study_of

from tuners import Choice, Float, Int, Simplex, Study, TunerError
from tuners.methods import EI, Grid

continuous = pytest.mark.parametrize("method", CONTINUOUS)
TWELVE = Simplex([f"s{i}" for i in range(12)], low={"s0": 0.2})


@continuous
@pytest.mark.parametrize("low", [1, 10**18])
def test_the_one_untried_value_is_asked_for(method, low):
    study = study_of(method, {"n": Int(low, low + 4)})
    for n in range(4):
        study.add({"n": low + n}, -n)
    assert study.ask().params == {"n": low + 4}


def test_two_readings_of_one_point_are_both_used():
    study = study_of()
    for x, gain in [(0.5, 1.0), (0.5, 1.2), (0.1, 0.0), (0.9, 0.1)]:
        study.add({"x": x, "y": 0.5}, gain)
    assert 1.02 < study.predict({"x": 0.5, "y": 0.5}).estimates["gain"].mean < 1.18


@continuous
def test_a_small_space_is_tried_once_unless_it_is_noisy(method):
    space = {"a": Choice(["p", "q"]), "b": Choice([True, 1])}
    study, repeating = study_of(method, space), study_of(method, space)
    assert study.optimize(lambda params: float(params["a"] == "p"), 10) == "exhausted"
    assert len({repr(trial.params) for trial in study.trials}) == len(study.trials) == 4
    assert "repeat" in study.ask().note
    assert repeating.optimize(noisy(lambda params: params["a"] == "p"), 7) == "n_trials"


@every_method
@pytest.mark.parametrize("with_control", [False, True])
def test_a_space_with_nothing_to_vary(method, with_control):
    space = {"a": Float(1, 1), "b": Choice(["k"]), "c": Simplex(["z"]), "d": Int(3, 4, step=5)}
    only = {"a": 1.0, "b": "k", "c": {"z": 1.0}, "d": 3}
    study = play(study_of(method, space, control=only if with_control else None), lambda _: 1, 2, 2)
    assert [trial.params for trial in study.trials] == [only] * 4
    assert study.predict(only).estimates["gain"].mean == pytest.approx(1, abs=0.01)


@continuous
def test_extreme_ranges_stay_within_bounds(method):
    space = {
        "seed": Int(0, 2**64 - 1),
        "size": Int(1, 10**25, log=True),
        "wide": Float(-1e300, 1e300),
        "deep": Float(1e-300, 1e300, log=True),
        "tiny": Float(0, 1e-300),
    }
    study = play(study_of(method, space), lambda p: p["seed"] / 2**64, 3, rounds=False)
    assert_sound(study, study.trials)
    assert len({trial.params["seed"] for trial in study.trials}) >= 3


@pytest.mark.parametrize("method", ["ei", "ucb", "cem", "ga", "pso", "grid"])
@pytest.mark.parametrize(("goal", "end"), [("minimize", 1e-4), ("maximize", 0.1)])
def test_the_ends_of_a_log_range_are_reached_exactly(method, goal, end):
    study = study_of(method, {"lr": Float(1e-4, 0.1, log=True)}, **{goal: "y"})
    study.optimize(lambda params: math.log(params["lr"]), 8 if method in ("ei", "ucb") else 150)
    assert study.best_trial.params == {"lr": end}
    assert_sound(study, study.trials)


@pytest.mark.parametrize(
    ("parameter", "values"),
    [
        (Float(0.8, 1.0, step=0.1), "0.8 0.9 1.0"),
        (Float(-0.9, 0.3, step=0.3), "-0.9 -0.6 -0.3 0.0 0.3"),
        (Int(64, 1312, step=160), "64 224 384 544 704 864 1024 1184"),
    ],
)
def test_steps_print_cleanly_and_each_gets_a_fair_share(parameter, values):
    study = study_of("random", {"a": parameter, "free": Float(0, 1)})
    counts = Counter(repr(trial.params["a"]) for trial in study.ask(1000))
    assert counts.keys() == set(values.split())
    assert min(counts.values()) > 0.65 * max(counts.values())


@continuous
def test_shares_obey_their_least_and_sum_to_one_when_printed(method):
    study = play(study_of(method, {"mix": TWELVE}), lambda p: -p["mix"]["s0"], 4, 9, rounds=False)
    for trial in study.trials:
        millionths = [round(share * 1e6) for share in trial.params["mix"].values()]
        assert millionths[0] >= 200_000 and min(millionths) >= 0 and sum(millionths) == 10**6


def test_least_shares_that_leave_nothing_free():
    thirds = Simplex(["a", "b", "c"], low=dict.fromkeys("abc", 1 / 3))
    study = study_of(space={"mix": thirds, "x": Float(0, 1)})
    study.optimize(lambda params: params["x"], 3)
    assert list(study.recommend().params["mix"].values()) == pytest.approx([1 / 3] * 3, abs=1e-6)


@pytest.mark.parametrize(
    ("space", "levels"),
    [
        ({"mix": TWELVE}, 3),
        ({"mix": Simplex([f"s{i}" for i in range(40)])}, 50),
        ({"lr": Float(1e-5, 0.3, log=True), "x": Float(0.1, 0.7)}, 3.0),
        ({f"x{i}": Float(0, 1) for i in range(30)}, 10_000),
    ],
)
def test_a_grid_of_any_size_never_repeats(space, levels):
    study = study_of(Grid(levels), space)
    trials = [trial for _ in range(4) for trial in study.ask(25)]
    assert len({repr(trial.params) for trial in trials}) == 100


def test_a_grid_finer_than_floats_does_not_hang():
    assert len(study_of("grid", {"x": Float(1, 1 + 3e-16)}).ask(5)) == 5


@pytest.mark.parametrize("method", EVERY)
def test_choices_keep_their_types_in_storage(method):
    choices = [None, True, 1, 1.0, "1", (64, (32,))]
    study = study_of(method, {"c": Choice(choices)})
    for choice in choices:
        study.add({"c": choice}, (float(repr(choice) == "1"), 0.01))
    study = Study.from_events(json.loads(json.dumps(study.events)))
    assert repr([trial.params["c"] for trial in study.trials]) == repr(choices)
    assert (repr(study.recommend().params), study.recommend().trial) == ("{'c': 1}", 3)


def test_the_choice_1_is_not_taken_for_a_control_of_true():
    study = study_of(space={"c": Choice([True, 1])}, control={"c": True})
    play(study, noisy(lambda params: 100 if params["c"] is True else 110), 3, 2)
    assert study.recommend().lifts["gain"].mean == pytest.approx(10, abs=1)


def test_numpy_scalars_and_keys_in_another_order(tmp_path):
    space = {"x": Float(np.float32(0), np.int64(1)), "n": Int(np.int8(1), 5.0)}
    study = study_of(EI(initial=np.int64(3)), space, path=tmp_path / "s.db", seed=np.uint32(1))
    study.add({"n": np.int64(2), "x": np.float32(0.5)}, np.array([np.float32(1.5), 0.25]))
    study.tell(np.int64(study.ask().id), np.float16(2))
    first, second = Study.open(tmp_path / "s.db").trials
    assert repr((first.params, first.readings)) == "({'x': 0.5, 'n': 2}, {'gain': (1.5, 0.25)})"
    assert repr(second.readings) == "{'gain': 2.0}"


@pytest.mark.parametrize(
    ("define", "named"),
    [
        (lambda: Float(2, 1), "low"),
        (lambda: Float(0, 1, log=True), "log"),
        (lambda: Float(0, math.inf), "high"),
        (lambda: Float(0, 1, step=0), "step"),
        (lambda: Float("0", 1), "low"),
        (lambda: Int(0.5, 3), "low"),
        (lambda: Choice([]), "at least one"),
        (lambda: Choice("abc"), "list"),
        (lambda: Choice(["a", "a"]), "repeats"),
        (lambda: Choice([len]), "cannot be stored"),
        (lambda: Simplex(["a", "b"], low={"a": 0.6, "b": 0.6}), "more than 1"),
        (lambda: Simplex(["a", "b"], low={"c": 0.1}), "'c'"),
        (lambda: Study({}, maximize="gain"), "empty"),
        (lambda: study_of(space={"x": (0, 1)}), "'x'"),
        (lambda: study_of(control={"x": 2, "y": 0}), r"control\['x'\]"),
        (lambda: study_of(control={"x": 0}), "no value for y"),
        (lambda: study_of(maximize="a", minimize="a"), "twice"),
        (lambda: study_of(guardrails=["likes >= -1%"]), "no control"),
        (lambda: study_of("thomson"), "Did you mean 'thompson'"),
        (lambda: study_of(seed=-1), "seed"),
    ],
)
def test_a_bad_definition_is_refused_by_name(define, named):
    with pytest.raises(TunerError, match=named):
        define()
