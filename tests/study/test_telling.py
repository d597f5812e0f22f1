"""Labels, repeats, corrections, and rounds that come late or in parts."""

import math
from decimal import Decimal

import pandas as pd
import pytest
from studies import CONTROL, hill, noisy, play, study_of

from tuners import Choice, Rate, Round, Simplex, Study, TunerError


@pytest.fixture
def campaign():
    study = study_of(control=CONTROL, guardrails=["likes >= -1%"])
    study.ask(3)
    return study


def states(study):
    return [trial.state for trial in study.trials]


def test_a_label_returns_the_same_trials_even_after_their_results():
    study = study_of()
    first = study.ask(3, label=20270104)
    study.tell(1, 0.5)
    assert [t.params for t in study.ask(3, label=" 20270104 ")] == [t.params for t in first]
    with pytest.raises(TunerError, match="already has 3 trials"):
        study.ask(4, label=20270104)
    assert study.ask(label="next").id == 4


def test_a_repeat_changes_nothing_and_a_correction_keeps_the_old_value():
    study = study_of()
    study.add(CONTROL, 0.31)
    before = study.events
    study.tell(1, 0.31)
    with pytest.raises(TunerError, match=r"is 0\.31, not 0\.4.*replace=True"):
        study.tell(1, 0.4)
    assert study.events == before
    study.tell(1, 0.4, replace=True)
    assert study.events[:-1] == before
    assert study.recommend().estimates["gain"].mean == pytest.approx(0.4)


def test_the_ends_of_a_trial():
    study = study_of()
    study.ask(3)
    study.tell(1, 1)
    study.fail(2, "out of memory")
    study.abandon(3)
    assert states(study) == ["done", "failed", "abandoned"]
    for refused in (lambda: study.fail(1), lambda: study.tell(2, 1), lambda: study.abandon(1)):
        with pytest.raises(TunerError, match=r"Trial [12]"):
            refused()
    study.fail(1, replace=True)
    study.tell(2, 1, replace=True)
    study.tell(3, 1)
    assert states(study) == ["failed", "done", "done"]


@pytest.mark.parametrize(
    ("result", "readings"),
    [
        (Decimal("0.5"), {"gain": 0.5}),
        ([0.5, None], {"gain": 0.5}),
        ((0.5, math.nan), {"gain": 0.5}),
        (Rate(3.0, 10), {"gain": Rate(3, 10)}),
        (pd.Series({"cost": 80, "gain": 0.5}), {"cost": 80, "gain": 0.5}),
    ],
)
def test_results_as_other_libraries_give_them(result, readings):
    assert study_of().add(CONTROL, result).readings == readings


@pytest.mark.parametrize(
    ("trial", "result", "named"),
    [
        (2, 0.5, "no trial 2"),
        (True, 0.5, "no trial True"),
        ("control", 0.5, "no control"),
        (1, "0.5", "gain of trial 1"),
        (1, None, "must be a number"),
        (1, (0.5, -0.1), "standard error"),
        (1, (1, 2, 3), "standard_error"),
        (1, 10**400, "too large"),
        (1, {"gian": 0.5}, "'gain' is missing"),
        (1, {"gain": pd.Series({"mean": 1, "sd": 2})}, "standard_error"),
    ],
)
def test_a_bad_result_is_refused_and_changes_nothing(trial, result, named):
    study = study_of()
    study.ask()
    with pytest.raises(TunerError, match=named):
        study.tell(trial, result)
    assert len(study.events) == 2


@pytest.mark.parametrize("counts", [(7, 5), (-1, 5), (0.5, 5), (0, -1), (1, 10**400)])
def test_impossible_counts_are_refused(counts):
    with pytest.raises(TunerError, match="Rate"):
        Rate(*counts)


def test_rounds_in_parts_or_out_of_order_equal_rounds_told_whole():
    objective = noisy(lambda params: {"gain": hill(params), "likes": 100 - params["y"]})
    whole, late = (study_of(control=CONTROL, guardrails=["likes >= -1%"]) for _ in range(2))
    served = {"control": CONTROL} | {trial.id: trial.params for trial in whole.ask(6)}
    late.ask(6)
    a, b, c = dates = ["2027-01-04", "2027-01-05", "2027-01-06"]
    days = {day: {bucket: objective(p) for bucket, p in served.items()} for day in dates}
    whole.tell_rounds(Round(readings, day) for day, readings in days.items())
    for metric in ("likes", "gain"):
        for day in (c, a, b):
            for buckets in (["control", 4, 5, 6], [1, 2, 3]):
                late.tell_round({k: {metric: days[day][k][metric]} for k in buckets}, day)
    for metric, lift in whole.predict(served[1]).lifts.items():
        assert late.predict(served[1]).lifts[metric] == pytest.approx(lift, abs=1e-3)


@pytest.mark.parametrize("label", ["monday", None])
def test_a_round_told_twice_counts_once(campaign, label):
    for _ in range(2):
        campaign.tell_round({"control": 100, 1: 101, "2": 99}, label)
    assert len(campaign.history.observations) == 3


def test_a_round_is_all_or_nothing(campaign):
    with pytest.raises(TunerError, match="no trial 9"):
        campaign.tell_rounds([Round({"control": 100, 1: 101}), Round({"control": 100, 9: 99})])
    assert states(campaign) == ["pending"] * 3


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("gains", [(101, math.nan), (math.nan, 101)])
def test_one_bad_day_does_not_fail_an_arm(campaign, gains, together):
    rounds = [Round({"control": 100, 1: gain, 2: math.nan}, day) for day, gain in enumerate(gains)]
    for told in [rounds] if together else [rounds[:1], rounds[1:]]:
        campaign.tell_rounds(told)
    assert states(campaign) == ["done", "failed", "pending"]
    assert Study.from_events(campaign.events).trials[0].readings == {"gain": 101}


def test_only_a_correction_revives_an_arm_that_was_failed_by_hand(campaign):
    campaign.fail(1, "crashed the ranker")
    campaign.tell_round({"control": 100, 1: 105, 2: 101}, "monday")
    assert campaign.best_trial.id == 2
    campaign.tell_round({1: 106}, "monday", replace=True)
    assert campaign.best_trial.id == 1


def test_a_retracted_round_is_as_if_never_told():
    study = play(study_of(control=CONTROL), noisy(hill), 2)
    before, trials = study.recommend(), study.trials
    wrong = study.ask()
    study.tell_round({"control": 100, 1: 50, wrong.id: 300}, "wrong")
    study.retract("wrong")
    assert study.trials == [*trials, wrong]
    assert study.recommend() == before
    with pytest.raises(TunerError, match="The rounds: 1, 2"):
        study.retract("wrong")


def spoil(value):
    """Empty every dict and list within it."""
    if isinstance(value, dict | list | tuple):
        for item in list(value.values() if isinstance(value, dict) else value):
            spoil(item)
    if isinstance(value, dict | list):
        value.clear()


def test_nothing_handed_in_or_out_shares_the_studys_state():
    given = {
        "space": {"mix": Simplex(["a", "b"]), "c": Choice([1, 2])},
        "control": {"mix": {"a": 0.5, "b": 0.5}, "c": 1},
        "maximize": {"gain": 1},
        "split": {"control": 0.2, "bucket": 0.1},
        "columns": {"trial": "bucket"},
    }
    study = play(Study(**given, seed=0), noisy(lambda params: 100 + params["mix"]["a"]), 2)
    params = {"mix": {"a": 0.1, "b": 0.9}, "c": 2}
    trials = [study.ask(), study.add(params), study.best_trial, *study.trials]

    def state():
        return repr([study.events, study.trials, study.recommend(), study.split, study.columns])

    before = state()
    results = [*trials, study.recommend(), study.predict(params)]
    spoil([given, params, study.events, study.split, study.columns, study.allocate()])
    spoil([result.params for result in results])
    spoil([trial.readings for trial in trials])
    assert state() == before
