"""Buckets, time and promotions."""

import math
from datetime import date, datetime

import pytest

from tuners import Float, Round, Study, TunerError
from tuners.methods import METHODS

SPACE = {"x": Float(0, 3), "y": Float(0, 3)}
CONTROL = {"x": 1.0, "y": 1.0}
BETTER = {"x": 2.0, "y": 1.5}


def campaign(**given):
    usual = {"maximize": "g", "control": CONTROL, "method": "random", "seed": 0}
    return Study(SPACE, **usual | {"buckets": ["a", "b"], "holdback": "h"} | given)


def tell(study, label, metric="g", **options):
    readings = {bucket: {metric: (100, 1)} for bucket in ("control", "a", "b", "h")}
    study.tell_round(readings, label, **options)


def seated(study, label):
    return study.history.round(label).buckets


def test_rounds_before_the_first_ask_serve_the_control_and_take_no_ids():
    study = campaign()
    tell(study, "quiet")
    history = study.history
    assert not (study.trials or history.pending)
    assert (history.table().points == history.points([0])).all()
    assert {name: history.trial(i).role for name, i in history.serving.items()} == {
        "a": "control",
        "b": "control",
        "h": "holdback",
    }
    assert [(t.id, t.bucket, t.role) for t in study.ask(2)] == [
        (1, "a", "search"),
        (2, "b", "search"),
    ]
    study.retract("quiet")
    assert list(history.pending) == [1, 2]


def test_a_late_round_lands_on_what_its_buckets_served():
    study = campaign()
    study.ask(2, label="2027-01-05")
    study.ask(2, label="2027-01-08")
    for day, expected in {"04": -1, "08": 3, "06": 1, "05": 1, "09": 3}.items():
        tell(study, f"2027-01-{day}")
        assert seated(study, f"2027-01-{day}")["a"] == expected


def test_without_dates_a_round_keeps_its_trials_or_takes_its_asks():
    study = campaign(guardrails=["late >= -1%"])
    study.ask(2, label="one")
    study.tell_round({"control": 100, "a": 100}, "extra")
    study.ask(2, label="two")
    for label, expected in {"extra": 2, "one": 2, "other": 4}.items():
        tell(study, label, "late")
        assert seated(study, label)["b"] == expected


def test_added_weights_take_their_bucket_from_the_first_untold_round():
    study = campaign()
    study.ask(2, label="2027-01-04")
    first = study.add(BETTER, bucket="a")
    tell(study, "2027-01-04")
    second = study.add(BETTER, bucket="b")
    tell(study, "2027-01-05")
    assert seated(study, "2027-01-04") == {"a": first.id, "b": 2, "h": -3}
    assert seated(study, "2027-01-05") == {"a": first.id, "b": second.id, "h": -3}


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda s: s.ask(), "Ask for 2"),
        (lambda s: s.ask(3), "Ask for 2"),
        (lambda s: s.ask(2, split={"control": 0.5, "a": 0.1}), "every bucket"),
        (lambda s: s.add(BETTER, bucket="h"), "Unknown bucket"),
        (lambda s: s.tell_round({"control": 1, "c": 1}, "2027-01-05"), "Unknown bucket 'c'"),
        (lambda s: s.tell_round({"control": 1, 1: 1, 3: 1}, "2027-01-05"), "one reading"),
        (lambda s: s.tell_round({3: 1}, "2027-01-04"), "one reading"),
        (lambda s: tell(s, "01/02/2027"), "either way round"),
        (lambda s: tell(s, "tuesday"), "cannot be put in order"),
        (lambda s: tell(s, "2027-01-06", through="2027-01-05"), "earlier"),
        (lambda s: s.update(period="daily"), "unit"),
        (lambda s: s.update(confidence=95), "below 1"),
        (lambda s: s.update(buckets=["a", "A"]), "repeat"),
        (lambda s: s.update(buckets=["1"]), "ids of trials"),
        (lambda s: s.update(guardrails=["x <= 2"]), "constraints"),
        (lambda s: s.promote(), "not 'ship'"),
        (lambda s: s.promote({"x": 9, "y": 1}), "outside"),
    ],
)
def test_a_refusal_changes_nothing(call, named):
    study = campaign()
    study.ask(2)
    tell(study, "2027-01-04")
    study.ask(2)
    before = study.events
    with pytest.raises(TunerError, match=named):
        call(study)
    assert study.events == before


@pytest.mark.parametrize(
    "again",
    [
        date(2027, 1, 24),
        datetime(2027, 1, 24),
        "1/24/2027",
        "24.01.2027",
        "2027/1/24",
        "Sun, 24 Jan 2027",
        "2027-01-24T01:00+01:00",
        "2027-01-24 00:00:00 UTC",
    ],
)
def test_one_instant_is_one_round_however_it_is_spelt(again):
    study = campaign()
    assert study.ask(2, label="2027-01-24") == study.ask(2, label=again)
    tell(study, "2027-01-24")
    tell(study, again)
    assert (study.history.timeline().starts % 7).tolist() == [6]
    study.retract(again)
    assert not study.history.rounds


@pytest.mark.parametrize(
    ("period", "labels", "starts", "lengths", "dated"),
    [
        ("1d", ["2027-01-06", "2027-01-04"], [2, 0], [1, 1], True),
        ("1d", ["2027-01-04 06:00", "2027-01-04 12:00"], [0.25, 0.5], [0.25, 0.25], True),
        ("1d", ["2027-03-28T00:00+01:00", "2027-03-29T00:00+02:00"], [6, 7], [1, 1], True),
        ("1d", ["2027-W01", "2027-W02"], [0, 7], [7, 7], True),
        ("12h", [20270104, "day-1", "mon", "may 2027"], [0, 0.5, 1, 1.5], [0.5] * 4, False),
    ],
)
def test_labels_place_the_rounds(period, labels, starts, lengths, dated):
    study = campaign(period=period)
    for label in labels:
        tell(study, label)
    found = study.history.timeline()
    assert found.starts - found.starts.min() // 7 * 7 == pytest.approx(starts)
    assert (found.lengths.tolist(), found.dated) == (lengths, dated)


def test_undated_rounds_follow_their_asks():
    study = campaign()
    for label in "pqr":
        study.ask(2, label=label)
    for label in "rspq":
        tell(study, label)
    assert study.history.timeline().starts.tolist() == [2, 3, 0, 1]


@pytest.mark.parametrize(
    ("label", "ends"), [("2027-01-04", ["2027-01-06", "2027-01-10"]), ("w", [3, 7])]
)
def test_running_totals_last_as_long_as_they_cover(label, ends):
    study = campaign()
    for through, days in zip(ends, (3, 7), strict=True):
        tell(study, label, through=through, replace=True)
        assert study.history.timeline().lengths.tolist() == [days]


def test_each_round_keeps_the_split_of_its_day():
    small, large = {"control": 0.9, "bucket": 0.01}, {"control": 0.4, "a": 0.2, "b": 0.3, "h": 0.1}
    study = campaign(split=small)
    study.ask(2, label="2027-01-04")
    study.ask(2, label="2027-01-05", split=large)
    study.ask(2, label="2027-01-06")
    for day in "645":
        tell(study, f"2027-01-0{day}")
    assert [record.split for record in study.history.rounds] == [large, small, large]


def test_a_promotion_keeps_the_coordinates_and_each_rounds_control(tmp_path):
    study = campaign(path=tmp_path / "s.db")
    study.ask(2, label="2027-01-04")
    history = study.history
    before = history.points([1, 2])
    for _ in range(2):
        assert study.promote(BETTER) == study.promote() == BETTER
    for day in "54":
        tell(study, f"2027-01-0{day}")
    table, encode = history.table(), history.space.encode
    assert (history.points([1, 2]) == before).all()
    assert table.points[table.trials == 0].tolist() == [encode(BETTER), encode(CONTROL)]
    assert history.params(history.serving["h"]) == CONTROL
    for control in (CONTROL, BETTER):
        again = campaign(path=tmp_path / "s.db", control=control)
        again.update(control=control, space=SPACE | {"x": Float(0, 4 + control["x"])})
        again.update(space=SPACE)
        assert again.history.space.control == BETTER
        assert [launch[:3] for launch in again.history.launches] == [(BETTER, CONTROL, 0)]


def state(study):
    history = study.history
    told = history.observations, history.rounds, history.metrics, history.noisy
    return study.trials, told, list(history.pending), history.timeline().starts.tolist()


@pytest.mark.parametrize("wrong", range(3))
def test_a_retracted_round_equals_one_never_told(wrong):
    never = Study(SPACE, maximize="g", method="cem", seed=0)
    never.ask(3)
    told = Study.from_events(never.events)
    days = [{1: 5.0, 2: math.nan}, {1: math.nan, 3: {"g": 1, "m": 2}}, {2: (4, 1), 3: math.inf}]
    for index, readings in enumerate(days):
        for study in [told] if index == wrong else [told, never]:
            study.tell_round(readings, index)
    told.retract(wrong)
    told.tell_round(days[wrong], wrong)  # the day's job runs again
    assert state(told) == state(never) == state(Study.from_events(told.events))
    assert [t.params for t in told.ask(4)] == [t.params for t in never.ask(4)]
    told.tell_round(days[wrong], wrong, replace=True)
    assert len(told.history.rounds) == 3


def test_noise_is_derived_from_the_standing_readings():
    study = Study(SPACE, minimize="loss")
    for result in (1.0, (1.0, 0.0)):
        study.add(CONTROL, result)
    assert not study.history.noisy
    other = study.add(CONTROL, 2.0)
    assert study.history.noisy
    study.tell(other.id, 1.0, replace=True)
    assert not study.history.noisy


def test_an_infinite_reading_is_kept_and_nan_is_none():
    study = Study(SPACE, minimize="loss")
    study.add(CONTROL, {"loss": 1, "time": math.inf, "size": math.nan})
    copy = Study.from_events(study.events)
    assert copy.trials[0].readings == {"loss": 1, "time": math.inf}
    assert copy.history.table().column("time").means.tolist() == [math.inf]


@pytest.mark.parametrize("space", [{"x": SPACE["x"]}, SPACE | {"y": Float(1, 1)}])
def test_rows_that_differ_in_a_lost_parameter_are_not_comparable(space):
    study = campaign(buckets=None, holdback=None)
    study.add(BETTER)
    study.add(BETTER | {"y": 1})
    study.tell_round({"control": 100, 1: 105, 2: 101})
    study.update(space=space)
    assert study.history.table().comparable.tolist() == [True, False, True]


def test_without_a_control_a_parameter_that_varied_cannot_be_dropped():
    study = Study(SPACE, minimize="loss", method="random")
    study.optimize(lambda params: params["y"], 2)
    with pytest.raises(TunerError, match="low == high"):
        study.update(space={"x": SPACE["x"]})


def test_update_keeps_a_remembered_cumulative():
    study = campaign(columns={"cumulative": "latest"})
    study.update(columns={"trial": "arm"})
    assert study.columns == {"cumulative": "latest", "trial": "arm"}


def test_the_limit_on_metrics_holds_within_one_call():
    study = Study(SPACE, maximize="g")
    study.ask()
    rows = [{"g": 1} | {f"{day}-{index}": 1 for index in range(150)} for day in "ab"]
    with pytest.raises(TunerError, match="200 metrics"):
        study.tell_rounds([Round({1: row}, day) for day, row in enumerate(rows)])


@pytest.mark.parametrize("method", METHODS)
def test_every_method_goes_on_from_a_quiet_period_and_a_promotion(method):
    space = dict.fromkeys(SPACE, Float(0, 3, step=0.5))
    study = Study(
        space, maximize="g", control=CONTROL, method=method, buckets=["a", "b"], holdback="h"
    )
    for day in range(4):
        tell(study, day)
        assert all(study.history.space.allows(t.params) for t in study.ask(2, label=day + 1))
        study.promote(BETTER if day > 1 else CONTROL)
    assert list(study.to_frame()["bucket"].unique()) == ["control", "a", "b", "h"]
