"""Cumulative rows are never counted as independent days."""

import numpy as np
import pandas as pd
import pytest

from tuners import Rate, TunerError
from tuners.ab import tell_table
from tuners.core.periods import stored_periods

SUMS = ["users", "sum", "sum_squares"]


def daily(buckets_by_day, sizes=None, seed=0):
    rng = np.random.default_rng(seed)
    rows = []
    for day, buckets in enumerate(buckets_by_day):
        for bucket in buckets:
            y = rng.gamma(2, 50, rng.poisson(sizes[day] if sizes else 2000))
            rows.append([day + 1, bucket, len(y), y.sum(), y @ y])
    return pd.DataFrame(rows, columns=["day", "trial", *SUMS])


def cumulated(table):
    return table.assign(**table.groupby("trial")[SUMS].cumsum())


def by_day(table):
    return [rows for _, rows in table.groupby("day")]


def recorded(study):
    periods = stored_periods(study.history)
    return np.array(
        [[b, p.users[b], *p.readings[b]["watch_time"]] for p in periods for b in sorted(p.readings)]
    )


SAME = daily([[0, 1, 2]] * 4)
ROTATING = daily([[0, 1, 2], [0, 2, 3], [0, 4]])


@pytest.mark.parametrize("table", [SAME, ROTATING], ids=["same", "rotating"])
def test_undeclared_totals_are_refused(new_study, table):
    totals = cumulated(table)
    as_errors = totals.assign(se=70 / np.sqrt(totals.users), mean=totals["sum"] / totals.users)
    for source in (totals, totals[::-1], as_errors.drop(columns=SUMS)):
        with pytest.raises(TunerError, match="--cumulative"):
            tell_table(new_study(), source)
    study, days = new_study(), by_day(totals)
    tell_table(study, days[0])
    with pytest.raises(TunerError, match="--cumulative"):
        tell_table(study, days[1])


def test_slowly_growing_totals_are_caught_by_how_little_they_move(study):
    with pytest.raises(TunerError, match="--cumulative"):
        tell_table(study, cumulated(daily([[0, 1, 2]] * 5, [20_000, 300, 300, 300, 300])))


@pytest.mark.parametrize(
    "table",
    [
        daily([[0, 1, 2]] * 7, [2000, 2050, 2100, 2200, 2500, 2700, 2000]),
        daily([[0, 1], [0, 2], [0, 3]], [500, 2000, 8000]),
    ],
    ids=["weekend", "ramp with new trials"],
)
def test_separate_days_pass(study, table):
    assert len(tell_table(study, table).rounds) == table.day.max()


def test_growth_too_slight_to_judge_is_pointed_out(study):
    (finding,) = tell_table(study, daily([[0, 1]] * 2, [2000, 2500])).findings
    assert "running totals" in finding.message


def steady(users):
    """Lifts that hardly move, as those of running totals."""
    rows = [
        (day, trial, count, 5 + 0.1 * trial + 1e-4 * day * trial, 2.0)
        for day, count in enumerate(users)
        for trial in range(3)
    ]
    return pd.DataFrame(rows, columns=["day", "trial", "users", "mean", "sd"])


def test_totals_that_stand_still_on_some_days_are_refused(study):
    with pytest.raises(TunerError, match="--cumulative"):
        tell_table(study, steady([1000, 1000, 1300, 1300, 1600]))


def test_totals_of_a_closed_cohort_are_pointed_out(study):
    assert "running totals" in tell_table(study, steady([1000] * 5)).findings[-1].message


def test_a_ramp_passes_once_declared(study):
    days = by_day(daily([[0, 1]] * 3, [500, 2000, 8000]))
    tell_table(study, days[0], cumulative=False)
    assert all(tell_table(study, day).rounds for day in days[1:])


@pytest.mark.parametrize("pieces", [by_day, lambda table: [table]], ids=["by day", "at once"])
@pytest.mark.parametrize(
    ("mode", "table", "equivalent"),
    [
        ("subtract", SAME, SAME),
        ("subtract", ROTATING, ROTATING),
        ("latest", SAME, by_day(cumulated(SAME))[-1]),
    ],
    ids=["subtract", "subtract rotating", "latest"],
)
def test_declared_totals(new_study, pieces, mode, table, equivalent):
    study, expected = new_study(), new_study()
    tell_table(expected, equivalent)
    for piece in pieces(cumulated(table)):
        tell_table(study, piece, cumulative=mode)
    assert recorded(study) == pytest.approx(recorded(expected))
    for piece in [*by_day(cumulated(table)), cumulated(table)]:
        assert not tell_table(study, piece).rounds


def test_rates_are_subtracted(tell):
    text = "day,trial,successes,trials\n1,0,30,1000\n1,1,40,1000\n2,0,65,2100\n2,1,40,1000"
    assert tell(text, cumulative="subtract")["2"] == {0: {"watch_time": Rate(35, 1100)}}
    with pytest.raises(TunerError, match="is not the total before it"):
        tell("day,trial,successes,trials\n3,0,60,3000")


def test_latest_needs_buckets_that_started_together(new_study):
    with pytest.raises(TunerError, match="cover different days"):
        tell_table(new_study(), cumulated(ROTATING), cumulative="latest")
    phases = [cumulated(SAME), cumulated(daily([[0, 3]] * 2)).eval("day = day + 4")]
    told = tell_table(new_study(), pd.concat(phases), cumulative="latest")
    assert [period.label for period in told.rounds] == ["1", "5"]


def test_totals_already_told_as_days_must_be_retracted(study):
    days = by_day(cumulated(SAME))
    tell_table(study, pd.concat(days[:2]), force=True)
    with pytest.raises(TunerError, match="Retract them first"):
        tell_table(study, days[2], cumulative=True)
    study.retract("2")
    tell_table(study, days[2], cumulative=True)
    assert recorded(study)[:, 1].tolist() == days[2].users.tolist()


@pytest.mark.parametrize("counted", [True, False])
def test_traffic_that_rises_and_falls_is_no_total(study, counted):
    table = daily([[0, 1, 2]] * 9, [1300, 3000, 1000, 1800, 3100, 2500, 1500, 2900, 3300])
    if not counted:
        table = table.assign(se=70 / np.sqrt(table.users), mean=table["sum"] / table.users)
    assert len(tell_table(study, table.drop(columns=[] if counted else SUMS)).rounds) == 9


def test_totals_that_start_again_each_week_are_refused(study):
    with pytest.raises(TunerError, match="--cumulative"):
        tell_table(study, pd.concat([cumulated(SAME), cumulated(SAME).eval("day = day + 4")]))


def cohort(label, successes, trials=20_000):
    return {"date": label, "trial": [0, 1], "successes": successes, "trials": trials}


def test_late_conversions_cannot_be_subtracted(study):
    tell_table(study, cohort("d1", [420, 500]), cumulative="subtract")
    assert tell_table(study, cohort("d2", [420, 500])).known
    with pytest.raises(TunerError, match="convert late"):
        tell_table(study, cohort("d2", [560, 520]))


@pytest.mark.parametrize("labels", [("d1", "d2", "d3"), ("2027-03-01", "2027-03-02", "2027-03-04")])
def test_late_conversions_replace_earlier_totals(study, labels):
    days = [([420, 500], 20_000), ([560, 520], 20_000), ([600, 530], 19_990)]
    tables = [cohort(label, *day) for label, day in zip(labels, days, strict=True)]
    assert all(tell_table(study, table, cumulative="latest").rounds for table in tables)
    for table in tables[:2]:
        assert "left out the totals" in tell_table(study, table).findings[-1].message
    assert study.trials[0].readings == {"watch_time": Rate(530, 19_990)}


def test_later_totals_whose_errors_grew(study):
    for day, (mean, se) in enumerate([(5.0, 0.1), (5.2, 0.11)]):
        table = {"day": day, "trial": [0, 1], "mean": mean, "se": se}
        assert tell_table(study, table, cumulative="latest").rounds


def test_a_late_metric_keeps_its_last_totals(new_study):
    table = {"day": [1, 1, 2, 2], "trial": [0, 1] * 2, "users": [900, 900, 1800, 1800]}
    table |= {"watch_time_mean": [5, 6, 7, 8], "likes_mean": [1, 2, None, None]}
    (told,) = tell_table(new_study(guardrails=["likes >= 0"]), table, cumulative="latest").rounds
    assert told.readings[1] == {"watch_time": 8, "likes": 2}


@pytest.mark.parametrize("label", ["2027-03-0{}", "day-{}"])
@pytest.mark.parametrize(
    "pieces",
    [by_day, lambda table: [table], lambda table: [table[:end] for end in (4, 6, 6, 14)]],
    ids=["by day", "at once", "growing"],
)
def test_totals_of_a_week_last_a_week(study, label, pieces):
    table = cumulated(daily([[0, 1]] * 7))
    for piece in pieces(table.assign(day=table.day.map(label.format))):
        tell_table(study, piece, cumulative="latest")
    assert study.history.timeline().lengths.tolist() == [7]


def test_first_totals_run_from_the_date_of_their_ask(study):
    study.ask(1, label="2027-03-01")
    tell_table(study, cohort("2027-03-07", [420, 500]) | {"trial": [0, 5]}, cumulative="latest")
    assert study.history.timeline().lengths.tolist() == [7]


def test_totals_that_run_on_without_a_trial_do_not_count_twice(study):
    with pytest.raises(TunerError, match="count the same users again"):
        tell_table(study, cumulated(daily([[0, 1, 2]] * 2 + [[0, 1]])), cumulative="latest")


@pytest.mark.parametrize("mode", ["no", "latest"])
def test_a_retracted_round_is_named_and_not_revived(study, mode):
    days = by_day(cumulated(SAME))
    for day in days[:2]:
        (told,) = tell_table(study, day, cumulative=mode).rounds
    study.retract(told.label)
    again = tell_table(study, days[1])
    assert (again.rounds, "was retracted" in again.findings[-1].message) == ([], True)
    assert tell_table(study, days[1], replace=True).rounds


def test_a_late_metrics_own_table_is_ahead_of_its_last(new_study):
    study = new_study(guardrails=["likes >= -1%"])
    tell_table(study, cohort("d5", [420, 500]), metric="watch_time", cumulative="latest")
    for label, trials in (("d1", 4000), ("d2", 8000), ("d1", 4000)):
        tell_table(study, cohort(label, [40, 50], trials), metric="likes")
    assert study.trials[0].readings == {"watch_time": Rate(500, 20_000), "likes": Rate(50, 8000)}
