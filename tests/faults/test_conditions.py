"""Inactive parameters are absent, and everything that reads params copes."""

import csv
import io
import itertools

import numpy as np
import pytest
from studies import noisy, play, study_of
from typer.testing import CliRunner

from tuners import Choice, Float, Int, Simplex, TunerError
from tuners.analysis import effects, importance
from tuners.cli import app
from tuners.space import Space

TREE = {
    "model": Choice(["svc", "forest"]),
    "c": Float(0, 1, when={"model": ["svc"]}),
    "depth": Int(1, 9, when={"model": ["forest"]}),
    "mix": Simplex(["a", "b"], when={"depth": range(5, 10)}),
}


def score(params):
    return 10 + params.get("c", 0) + params.get("depth", 0) / 20


@pytest.mark.parametrize("seed", range(20))
def test_a_finite_space_agrees_with_brute_force(seed):
    rng, names = np.random.default_rng(seed), "abcde"
    when = {
        name: {p: rng.choice(3, 2, replace=False).tolist() for p in names[:i] if rng.random() < 0.4}
        for i, name in enumerate(names)
    }
    expected = set()
    for values in itertools.product(range(3), repeat=5):
        active = {}
        for name, value in zip(names, values, strict=True):
            if all(active.get(parent) in listed for parent, listed in when[name].items()):
                active[name] = value
        expected.add(frozenset(active.items()))
    kinds = [lambda when: Int(0, 2, when=when), lambda when: Choice([0, 1, 2], when=when)]
    space = Space({str(n): kinds[rng.integers(2)](when[n]) for n in rng.permutation([*names])})
    assert space.size == len(expected)
    assert {frozenset(params.items()) for params in space.every()} == expected
    points = rng.random((30, space.dims))
    for point, snapped in zip(points, space.snap(points), strict=True):
        assert frozenset(space.decode(point).items()) in expected
        assert space.encode(space.decode(point)) == pytest.approx(snapped)


def test_many_independent_switches_are_counted_at_once():
    switches = {f"s{i}": Choice([True, False]) for i in range(60)}
    assert Space(switches | {f"n{s}": Int(1, 2, when={s: True}) for s in switches}).size == 3**60


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (lambda: {"a": Int(0, 1, when={"b": 1}), "b": Int(0, 1, when={"a": 1})}, "circle"),
        (lambda: {"a": Int(0, 1, when={"a": 1})}, "circle"),
        (lambda: TREE | {"x": Int(0, 1, when={"modle": "svc"})}, "Did you mean 'model'"),
        (lambda: TREE | {"x": Int(0, 1, when={"model": "svm"})}, "lists 'svm'"),
        (lambda: TREE | {"x": Int(0, 1, when={"c": 0.5})}, "cannot be listed"),
        (lambda: {"x": Int(0, 1, when={"model": []})}, "at least one"),
        (lambda: {"x": Int(0, 1, when="model")}, "mapping"),
        (lambda: {"x": Float(0, 1, max_step=0)}, "above 0"),
        (lambda: {"x": Float(0, 1, step=0.2, max_step=0.1)}, "at least step"),
        (lambda: {"x": Float(0, 1, max_step=0.1, when={"model": "svc"})}, "cannot go with when"),
    ],
)
def test_a_bad_condition_or_step_is_refused(space, message):
    with pytest.raises(TunerError, match=message):
        Space(space())


def test_inactive_values_make_no_difference():
    study = play(study_of(space=TREE), score, 2, rounds=False)
    plain = {"model": "svc", "c": 0.5}
    for idle in (3, None, "", float("nan")):
        assert study.predict(plain | {"depth": idle}) == study.predict(plain)
    assert study.add(plain | {"depth": 3}, 10.5).params == plain
    with pytest.raises(TunerError, match="no value for depth"):
        study.add({"model": "forest", "c": 0.5})


def test_update_asks_only_for_values_that_were_active():
    study = study_of(space={"model": Choice(["svc"]), "c": Float(0, 1)})
    study.add({"model": "svc", "c": 0.5}, 1.0)
    study.update(space=TREE)
    study.add({"model": "forest", "depth": 2}, 2.0)
    always = TREE | {"c": Float(0, 1)}
    with pytest.raises(TunerError, match="Say what 'c' was"):
        study.update(space=always)
    study.update(space=always, previously={"c": 0.1})
    assert [trial.params["c"] for trial in study.trials] == [0.5, 0.1]
    study.update(space={name: TREE[name] for name in ("model", "c", "depth")})
    assert study.trials[1].params == {"model": "forest", "depth": 2}


@pytest.mark.parametrize("control", [None, {"model": "forest", "depth": 2}])
def test_tables_pictures_and_the_report_show_every_branch(control, tmp_path):
    path = str(tmp_path / "study.db")
    study = study_of("random", TREE, control=control, path=path, guardrails=["cost <= 12"])
    read = noisy(lambda p: {"gain": score(p), "cost": score(p)}, error=0.01)
    play(study, read, 3, 8, rounds=bool(control))
    for frame in (study.to_frame(), study.frontier().to_frame()):
        assert (frame["c"].isna() == (frame["model"] == "forest")).all()

    by_name = {effect.name: effect for effect in effects(study)}
    assert np.ptp(by_name["c"].interval[0]) > np.ptp(by_name["depth"].interval[0]) > 0
    assert importance(study)["c"].share > importance(study)["mix"].share

    def run(*arguments):
        result = CliRunner().invoke(app, [arguments[0], path, *arguments[1:]])
        assert result.exit_code == 0, result.output
        return result.stdout

    run("report", "-o", str(tmp_path / "report.html"))
    assert "could not" not in (tmp_path / "report.html").read_text()
    assert "only if model is svc" in (tmp_path / "report.html").read_text()
    for command in (["ask", "-n", "9"], ["allocate"]):
        for row in csv.DictReader(io.StringIO(run(*command, "--format", "csv"))):
            assert bool(row["c"]) != bool(row["depth"]) == (row["model"] == "forest")
    assert "model=svc, c=0.25." in run("add", "model=svc", "c=0.25")


@pytest.mark.parametrize(
    ("choices", "written", "meant"),
    [
        ([True, False], "FALSE", False),
        ([16, 64], "64.0", 64),
        ([0.001, 0.1], "1e-3", 0.001),
        ([1, 1.0, True], "1.0", 1.0),
        ([1, "1"], "1", "1"),
        ([None, "l2"], "None", None),
        ([(64,), (64, 32)], "[64,32]", (64, 32)),
        ([(64,), (64, 32)], "(64,)", (64,)),
        (["a", "b"], " b", "b"),
    ],
)
def test_a_choice_as_text_is_converted_or_refused(choices, written, meant):
    study = study_of(space={"c": Choice(choices)})
    assert repr(study.add({"c": written}, 1.0).params["c"]) == repr(meant)
    with pytest.raises(TunerError, match="Unknown choice of c 'other'"):
        study.add({"c": "other"}, 1.0)


def test_partial_parameters_are_completed_within_conditions_and_constraints():
    space = Space(TREE | {"n": Int(0, 20)}, None, ["n + mix.a <= 10", "n >= 5 * c"])
    point, proposed = np.full(space.dims, 0.9), {"model": "svc", "c": 0.9, "n": 15}
    filled = space.completed({"mix": {"a": 0.5, "b": 0.5}}, proposed, point)
    assert (filled["model"], filled["mix"]["a"]) == ("forest", 0.5) and space.allows(filled)
    filled = space.completed({"n": 1}, proposed, point)
    assert filled["n"] == 1 and filled["c"] <= 0.2
    with pytest.raises(TunerError, match="'c' is active only where 'model'"):
        space.completed({"model": "forest", "c": 0.1}, proposed, point)
    with pytest.raises(TunerError, match=r"n >= 5 \* c"):
        space.completed({"n": 1, "c": 0.9}, proposed, point)
