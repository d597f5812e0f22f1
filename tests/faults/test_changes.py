"""A definition that changes mid-study."""

import pytest
from studies import (
    CONTROL,
    assert_sound,
    every_method,
    hill,
    noisy,
    play,
    resolve,
    square,
    study_of,
)

from tuners import Choice, Float, Int, Simplex, Study, TunerError


def metrics(params):
    return {"gain": hill({"y": 0.5} | params), "cost": 100 + 10 * params["x"]}


@every_method
@pytest.mark.parametrize("control", [None, CONTROL])
def test_every_kind_of_change_keeps_the_history(method, control):
    study, objective = study_of(method, control=control), noisy(metrics)
    step = square(method)["x"].step
    narrow = {"x": Float(0.2, 0.5, step=step), "y": Float(0, 1, step=step)}
    changes = [
        {"space": narrow},
        {"space": narrow | {"c": Choice(["p", "q"])}, "previously": {"c": "p"}},
        {"space": {"c": Choice(["r", "p"]), "x": narrow["x"]} | ({} if control else narrow)},
        {"guardrails": ["cost <= 104"], "maximize": {"gain": 1, "cost": -0.1}, "seed": 5},
    ]
    play(study, objective, 1, 8, rounds=bool(control))
    for done, change in enumerate(changes):
        pending = study.ask()
        study.update(**change)
        study.tell_round({pending.id: objective(pending.params)}, force=True)
        play(study, objective, 1, 4, rounds=bool(control))
        assert_sound(study, study.trials[-4:])
        assert len(study.trials) == 13 + 5 * done
        best = study.recommend().params
        assert best.keys() == study.history.space.axes.keys()
        assert study.history.space.allows(best)
    assert Study.from_events(study.events).trials == study.trials


@every_method
def test_the_method_can_change(method):
    study = play(study_of("cem", square(method)), hill, 2, rounds=False)
    study.update(method=resolve(method))
    assert_sound(study, study.ask(3))
    assert study.method == study_of(method).method


def test_a_parameter_that_comes_back_has_its_old_values():
    study = play(study_of("random", control=CONTROL), hill, 1)
    before = study.trials
    study.update(space={"x": Float(0, 1)})
    newer = study.ask()
    study.update(space=square(), previously={"y": 0.25})
    assert study.trials[:6] == before
    assert study.trials[6].params == newer.params | {"y": 0.25}


def test_a_new_share_was_zero_and_whole_numbers_become_real():
    control = {"mix": {"a": 0.5, "b": 0.5}, "n": 2}
    study = study_of(space={"mix": Simplex(["a", "b"]), "n": Int(1, 5)}, control=control)
    play(study, lambda params: 1 + params["mix"]["a"], 1)
    study.update(space={"mix": Simplex(["a", "b", "c"]), "n": Float(1, 5)})
    assert {(t.params["mix"]["c"], type(t.params["n"])) for t in study.trials} == {(0, float)}
    assert list(study.recommend().params["mix"]) == ["a", "b", "c"]


def test_a_new_goal_waits_for_its_first_reading():
    study = play(study_of(control=CONTROL), hill, 2)
    study.update(minimize="cost")
    with pytest.raises(TunerError, match=r"no result .*cost"):
        study.recommend()
    assert play(study, noisy(metrics, error=0.1), 2).recommend().params["x"] < 0.3


def test_a_control_can_come_late_and_change_until_it_is_read():
    study = play(study_of(), noisy(hill), 2)
    study.update(control={"x": 0.1, "y": 0.1})
    assert study.recommend().verdict == "continue"
    play(study, noisy(hill), 1).retract(3)
    study.update(control=CONTROL)
    best = play(study, noisy(hill), 2).recommend()
    assert best.lifts["gain"].mean == pytest.approx(hill(best.params) - 100, abs=0.7)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"space": square() | {"z": Float(0, 1)}}, "previously"),
        ({"space": square() | {"x": Float(0.5, 1)}}, r"control\['x'\]"),
        ({"space": square() | {"x": Int(0, 1)}}, r"trial 1\['x'\]"),
        ({"control": {"x": 0.5, "y": 0.5}}, "cannot change"),
        ({"control": None}, "cannot change"),
        ({"guardrail": ["cost <= 1"]}, "Did you mean 'guardrails'"),
        ({"previously": 3}, "previously"),
    ],
)
def test_a_change_that_cannot_be_made_changes_nothing(change, named):
    study = play(study_of(control=CONTROL), hill, 1)
    before = study.events
    with pytest.raises(TunerError, match=named):
        study.update(**change)
    assert study.events == before


def test_opening_with_another_definition_shows_the_difference(tmp_path):
    study_of(path=tmp_path / "s.db")
    with pytest.raises(
        TunerError, match=r'parameter y: stored .*"high": 1.0.* given .*"high": 2.0'
    ):
        study_of(space=square() | {"y": Float(0, 2)}, path=tmp_path / "s.db")
