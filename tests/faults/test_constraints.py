"""Constraints are read as written, and the space gives nothing that breaks one."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from studies import hill, play, square, study_of

from tuners import Choice, Float, Int, Simplex, Study, TunerError
from tuners.core.study_file import parse_study_file
from tuners.space import Space

UNIT = dict.fromkeys("abc", Float(0, 1))
TEN = {f"w{i}": Float(0, 1) for i in range(10)}
THIN = {
    "corner": (UNIT, ["a + b + c <= 0.018"], lambda p: sum(p.values()) <= 0.018),
    "slab": (UNIT, ["0 <= a - b <= 1e-6"], lambda p: 0 <= p["a"] - p["b"] <= 1e-6),
    "order": (
        TEN,
        [f"w{i} >= w{i + 1}" for i in range(9)],
        lambda p: sorted(p.values(), reverse=True) == list(p.values()),
    ),
    "plane": (UNIT, ["a + b + c == 1"], lambda p: abs(sum(p.values()) - 1) < 1e-12),
    "whole": (
        dict.fromkeys("abc", Int(0, 1000)),
        ["a + b + c == 1000", "a < b"],
        lambda p: sum(p.values()) == 1000 and p["a"] < p["b"],
    ),
    "pinned": (
        {"a": Int(1, 500, log=True), "b": Int(1, 500), "c": Float(0, 1)},
        ["a == 5", "3 * a + b + c <= 33", "-2 * b <= -9.999"],
        lambda p: p["a"] == 5 and p["b"] >= 5 and p["b"] + p["c"] <= 18,
    ),
    "mixed": (
        {"a": Float(0, 1, step=0.01), "b": Float(0, 1), "c": Float(0, 1)},
        ["0 <= a - b <= 1e-6"],
        lambda p: 0 <= p["a"] - p["b"] <= 1e-6,
    ),
    "log": (
        {"a": Float(1e-8, 1, log=True), "b": Float(1e-8, 1, log=True), "n": Int(1, 999, log=True)},
        ["a > 100 * b", "n + 1000 * a <= 50"],
        lambda p: p["a"] > 100 * p["b"] and p["n"] + 1000 * p["a"] <= 50,
    ),
    "shares": (
        {"mix": Simplex(["p", "q", "r"], low={"r": 0.1}), "a": Float(0, 1)},
        ["mix.p >= 4 * mix.q", "mix.r + a <= 0.15"],
        lambda p: (
            p["mix"]["p"] >= 4 * p["mix"]["q"]
            and 0.1 <= p["mix"]["r"] <= 0.15 - p["a"] + 1e-15
            and abs(sum(p["mix"].values()) - 1) < 1e-12
        ),
    ),
}


@pytest.mark.parametrize("name", THIN)
def test_any_point_of_the_cube_stands_for_legal_and_varied_parameters(name):
    parameters, constraints, holds = THIN[name]
    space = Space(parameters, None, constraints)
    points = np.random.default_rng(0).uniform(-0.1, 1.1, (200, space.dims))
    snapped = space.snap(points)
    for params in map(space.decode, np.vstack([points[:30], snapped])):
        assert holds(params) and space.allows(params), params
    assert space.snap(snapped) == pytest.approx(snapped, abs=1e-7)
    assert len(np.unique(snapped.round(3), axis=0)) > 150


@pytest.mark.parametrize("seed", range(25))
def test_a_finite_space_agrees_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    rows, bounds = rng.integers(-3, 4, (3, 3)) | 1, rng.integers(-6, 8, 3)
    texts = [
        f"{p}*a + {q}*b + {r}*c <= {x / 10}" for (p, q, r), x in zip(rows, bounds, strict=True)
    ]
    tenths = [x for x in itertools.product(range(-3, 5), repeat=3) if (rows @ x <= bounds).all()]
    legal = {tuple(float(Fraction(x, 10)) for x in point) for point in tenths}
    parameters = dict.fromkeys("abc", Float(-0.3, 0.4, step=0.1))
    if not legal:
        with pytest.raises(TunerError, match="No parameters"):
            Space(parameters, None, texts)
        return
    space = Space(parameters, None, texts)
    assert space.size == len(legal)
    assert {tuple(params.values()) for params in space.every()} == legal
    points = rng.random((40, space.dims))
    assert {tuple(space.decode(x).values()) for x in [*points, *space.snap(points)]} <= legal


@pytest.mark.parametrize(
    "written",
    ["2*w-1 + größe x <= 3", "3 ≥ (w-1 + größe x / 2) * 2", "-1 <= -(2e0*w-1) - größe x + 2"],
)
def test_names_and_forms_are_read_as_written(written):
    space = Space({"w-1": Int(0, 3), "größe x": Int(0, 3), "w": Int(1, 1)}, None, [written])
    assert space.size == 6


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (["a * b <= 1"], "not linear"),
        (["a / b <= 1"], "not linear"),
        (["a ** 2 <= 1"], "not linear"),
        (["print(1) <= a"], "Unknown parameter 'print'"),
        (["a + b"], "comparison"),
        (["a != b"], "comparison"),
        (["a = b"], "comparison"),
        (["a / 0 <= 1"], "comparison"),
        (["a <= 1e999"], "comparison"),
        (["a - a <= 1"], "limits no parameter"),
        (["(" * 900 + "a" + ")" * 900 + " <= 1"], "comparison"),
        (["kind <= 1"], "is a Choice"),
        (["mix <= 1"], "name one share"),
        (["n <= 2"], "is a parent"),
        ([3], "must be some text"),
        ([f"a <= {i + 1}" for i in range(201)], "at most 200"),
        (["a <= 0.9", "a >= b + 0.6", "b >= 0.5"], r"meet 'a >= b \+ 0.6' and 'b >= 0.5'\."),
        (["a > b", "b > a"], "meet 'a > b' and 'b > a'"),
        (["0.2 <= deep <= 0.8"], "on their steps meet '0.2 <= deep <= 0.8'"),
        (["mix.p + mix.q <= 0.9"], "No parameters"),
    ],
)
def test_a_bad_constraint_is_refused_by_name(constraints, message):
    others = {"kind": Choice([1, 2]), "mix": Simplex(["p", "q"]), "n": Int(1, 3)}
    with pytest.raises(TunerError, match=message):
        Space(UNIT | others | {"deep": Int(0, 3, when={"n": 3})}, None, constraints)


def test_a_constraint_applies_only_where_all_that_it_names_are_active():
    space = {"k": Choice(["p", "q"]), "a": Int(0, 3)}
    space |= {"b": Int(0, 1, when={"k": "p"}), "c": Int(2, 3, when={"k": "q"})}
    study = study_of("random", space, constraints=["a <= b", "a >= c"])
    assert study.optimize(lambda params: params["a"], 50) and study.exhausted
    found = sorted(tuple(trial.params.values()) for trial in study.trials)
    assert found == [("p", 0, 0), ("p", 0, 1), ("p", 1, 1), ("q", 2, 2), ("q", 3, 2), ("q", 3, 3)]


def test_nothing_that_breaks_a_constraint_is_served():
    breaking, limit = {"x": 0.9, "y": 0.5}, ["x <= y"]
    with pytest.raises(TunerError, match="control breaks the constraint 'x <= y'"):
        study_of(control=breaking, constraints=limit)
    study = study_of(control={"x": 0.3, "y": 0.5}, constraints=limit)
    for refused in (study.add, study.promote, lambda p: study.update(control=p)):
        with pytest.raises(TunerError, match="'x <= y'"):
            refused(breaking)
    with pytest.raises(TunerError, match="'x >= y'"):
        study.update(constraints=["x >= y"])


def test_a_constraint_added_later_keeps_the_results_and_is_stored(tmp_path):
    study = play(study_of(path=tmp_path / "s.db"), hill, 2, rounds=False)
    study.add({"x": 0.7, "y": 0.5}, 104.0)
    study.update(constraints=["x + y <= 0.8"])
    reopened = Study.open(tmp_path / "s.db")
    for params in (reopened.ask().params, reopened.recommend().params, reopened.best_trial.params):
        assert params["x"] + params["y"] <= 0.8
    with pytest.raises(TunerError, match="constraints: stored"):
        Study(square(), maximize="gain", path=tmp_path / "s.db")


def test_the_study_file_has_every_keyword():
    settings, _ = parse_study_file("""
        maximize = "gain"
        constraints = ["a <= 2 * b"]
        [parameters]
        kind = { choices = ["p", "q"], control = "p" }
        a = { low = 0, high = 3, max_step = 0.5, control = 1 }
        b = { low = 0, high = 3, when = { kind = ["q"] } }
    """)
    space = Study(**settings).history.space
    assert space.constraints == ("a <= 2 * b",)
    assert space.parameters["a"] == Float(0, 3, max_step=0.5)
    assert space.parameters["b"] == Float(0, 3, when={"kind": "q"})


def test_with_no_legal_step_from_the_control_it_is_served_itself():
    space = dict.fromkeys("xy", Float(0, 1, step=0.1, max_step=0.1))
    control = {"x": 0.35, "y": 0.05}
    trial = study_of("random", space, control=control, constraints=["x == 7 * y"]).ask()
    assert trial.params == control and "no new point" in trial.note
