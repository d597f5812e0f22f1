"""Tables of named buckets, of ramps and of segments."""

import numpy as np
import pandas as pd
import pytest

from tuners import Float, Study, TunerError
from tuners.ab import findings, tell_table

NAMES = ["control", "b1", "b2", "h1"]


def named(**settings):
    settings |= {"control": {"w": 1}, "method": "random", "seed": 0, "holdback": "h1"}
    return Study({"w": Float(0, 3)}, maximize="y", buckets=["b1", "b2"], **settings)


def day(number, users=(9000,) * 4, names=NAMES):
    means = np.random.default_rng(number).normal(10, 0.1, len(names))
    columns = {"bucket": names, "users": users, "mean": means, "sd": 9}
    return pd.DataFrame({"date": f"2027-03-{number:02}", **columns})


def trials(told):
    return [list(period.readings) for period in told.rounds]


def test_each_round_meets_the_trials_of_its_own_day():
    study = named()
    assert trials(tell_table(study, day(1))) == [[0, -1, -2, -3]]
    study.ask(2, label="2027-03-03")
    study.ask(2, label="2027-03-05")
    told = tell_table(study, pd.concat([day(5), day(2), day(4)]))
    assert trials(told) == [[0, -1, -2, -3], [0, 1, 2, -3], [0, 3, 4, -3]]
    assert not told.findings
    study.update(guardrails=["likes >= -1%"])
    assert trials(tell_table(study, day(4).assign(date=20270304), metric="likes")) == [
        [0, 1, 2, -3]
    ]


def test_buckets_by_other_names():
    study = named()
    study.ask(2, label="2027-03-01")
    with pytest.raises(TunerError, match=r"row 3.*'b3' is none of .*: control, b1, b2, h1"):
        tell_table(study, day(1, names=["control", "b1", "b3", "h1"]))
    names = ["Control", "B1", "green", "holdback"]
    assert trials(tell_table(study, day(1, names=names), columns={"b2": "green"})) == [
        [0, 1, 2, -3]
    ]
    assert trials(tell_table(study, day(2, names=names))) == [[0, 1, 2, -3]]
    for number, ids in ((3, ["control", 1, 2, -3]), (4, [None, 1, 2, None])):
        assert trials(tell_table(study, day(number).assign(trial=ids))) == [[0, 1, 2, -3]]


def test_a_stale_export_does_not_land_on_new_trials():
    study = named()
    for number in (1, 2):
        study.ask(2, label=f"2027-03-0{number}")
    tell_table(study, day(1))
    with pytest.raises(TunerError, match="stale"):
        tell_table(study, day(1).assign(date="2027-03-02"))


def test_a_ramp_is_no_mismatch():
    study = named(split={"control": 0.7, "bucket": 0.1})
    study.ask(2, label="2027-03-01")
    study.ask(2, label="2027-03-02", split={"control": 0.4, "b1": 0.3, "b2": 0.2, "h1": 0.1})
    before, after = [7000, 1000, 1000, 1000], [4000, 3000, 2000, 1000]
    with pytest.raises(TunerError, match="Sample-ratio"):
        tell_table(study, day(2, before))
    tell_table(study, pd.concat([day(1, before), day(2, after)]))
    assert findings(study) == []


def test_a_planned_bucket_that_has_no_row():
    study = named(split={"control": 0.25, "bucket": 0.25})
    tell_table(study, day(1)[:3])
    (finding,) = findings(study)
    assert (finding.kind, "bucket 'h1'" in finding.message) == ("split", True)
    tell_table(study, day(1))
    assert findings(study) == []


def test_totals_of_held_buckets_are_one_round_although_each_ask_gives_new_ids():
    study = named()
    for number in range(1, 8):
        for name, w in (("b1", 2), ("b2", 3)):
            study.add({"w": w}, bucket=name, label=f"2027-03-0{number}")
        tell_table(study, day(number, [9000 * number] * 4), cumulative="latest")
    assert study.history.timeline().lengths.tolist() == [7]
    study.ask(2, label="2027-03-08")
    with pytest.raises(TunerError, match="run on from"):
        tell_table(study, day(8, [72_000] * 4))
    assert tell_table(study, day(8)).rounds


def test_a_buckets_totals_are_subtracted_across_its_trials():
    study = named()
    for number in (1, 2):
        study.ask(2, label=f"2027-03-0{number}")
    tell_table(study, day(1))
    with pytest.raises(TunerError, match="--cumulative"):
        tell_table(study, day(2, [19_000] * 4))
    (told,) = tell_table(study, day(2, [19_000] * 4), cumulative="subtract").rounds
    assert told.users == {0: 10_000, 3: 10_000, 4: 10_000, -3: 10_000}


def segmented(segments):
    rows = [
        (trial, segment, 9000 // (1 + place), 5 + place + trial / 10, 0.1)
        for place, segment in enumerate(segments)
        for trial in (0, 1)
    ]
    return pd.DataFrame(rows, columns=["trial", "segment", "users", "mean", "se"])


@pytest.mark.parametrize("overall", [None, "", "All", "overall", "(all)"])
def test_segments_are_metrics_of_their_own(study, overall):
    (told,) = tell_table(study, segmented([overall, "new", "NA", "18+"])).rounds
    names = ["watch_time", "watch_time[new]", "watch_time[NA]", "watch_time[18+]"]
    assert told.readings[0] == {name: (5 + place, 0.1) for place, name in enumerate(names)}
    assert told.users == {0: 9000, 1: 9000}


def test_a_segment_takes_the_studys_spelling_in_any_layout(new_study):
    wide = {"trial": [0, 1], "watch_time": [5, 6], "Likes[NEW]": [1, 2], "likes[new]_se": 0.1}
    long = pd.concat([segmented([""]), segmented(["New"])]).assign(
        metric=["watch_time"] * 2 + ["likes"] * 2
    )
    for table in (wide, long):
        told = tell_table(new_study(guardrails=["likes[new] >= -1%"]), table)
        assert told.rounds[0].readings[1].keys() == {"watch_time", "likes[new]"}


def test_a_study_without_segments_may_choose_one(study):
    with pytest.raises(TunerError, match="--where segment=NAME"):
        tell_table(study, segmented(["new", "old"]))
    told = tell_table(study, segmented(["new", "old"]), where={"segment": "old"})
    assert told.rounds[0].readings[0] == {"watch_time": (6, 0.1)}


@pytest.mark.parametrize("ours", ["likes[us]", "likes_us"])
def test_a_mapping_for_one_segment_is_not_kept(new_study, ours):
    study = new_study(guardrails=[f"{ours} >= -1%"])
    table = segmented(["us", "fr"]).rename(columns={"segment": "country"}).assign(metric="likes")
    tell_table(study, table, where={"country": "us"}, columns={ours: "likes"}, label="mon")
    assert study.columns == {}
    with pytest.raises(TunerError, match="readings of likes,"):
        tell_table(study, table, where={"country": "fr"}, label="tue")
