"""What cannot be true never reaches the study, however many rounds repeat it."""

import contextlib

import numpy as np
import pandas as pd
import pytest

from tuners import Rate, TunerError
from tuners.ab import findings, tell_table

WEEK = [f"2027-03-0{day}" for day in range(1, 8)]


@pytest.mark.parametrize("cumulative", ["no", "latest", "subtract"])
@pytest.mark.parametrize(
    "figures",
    [
        lambda n: {"mean": [10, 10, 14], "sd": [9, 9, 0]},
        lambda n: {"mean": [10, 10, 14], "se": [9 / n[0] ** 0.5, 9 / n[1] ** 0.5, 0]},
        lambda n: {"sum": n * [10, 10, 14], "sum_squares": n * [181, 181, 196]},
        lambda n: {"successes": n * [0.05, 0.05, 1]},
    ],
)
def test_a_week_of_one_user(study, figures, cumulative):
    for place, day in enumerate(WEEK):
        users = np.array([20_000, 20_000, 1]) * (place + 1 if cumulative == "subtract" else 1)
        users[:2] += 20 * place**2
        table = {"date": day, "trial": [0, 1, 2], "users": users, **figures(users)}
        told = tell_table(study, table, cumulative=cumulative)
        assert "left out watch_time of trial 2" in str(told.findings)
    assert [trial.state for trial in study.trials[:2]] == ["done", "pending"]


def test_nothing_is_compared_with_a_control_of_three_users(study):
    with pytest.raises(TunerError, match="So few users"):
        tell_table(study, {"trial": [0, 1], "users": [3, 9000], "mean": [2.0, 10], "sd": [0.1, 9]})


def test_a_bucket_without_spread_borrows_the_largest_ones(tell):
    told = tell("trial,n,mean,sd\n0,200,10,8\n1,100,0,0\n2,25,12,1\n3,100,11,2")["results"]
    assert [row["watch_time"][1] for row in told.values()][1:] == [0.8, 1.6, 0.2]


def test_an_error_of_zero_with_no_count(tell):
    assert tell("trial,mean,se\n0,10,0.1\n1,14,0\n2,0,0")["results"].keys() == {0, 2}


def test_a_cold_arm_of_a_bandit_is_kept(new_study):
    table = {"trial": [1, 2], "successes": [300, 1], "trials": [9000, 1]}
    assert tell_table(new_study(control=None), table).rounds[0].readings[2] == {
        "watch_time": Rate(1, 1)
    }


def cuped(day, logged, rng, users=5000):
    rows = []
    for trial, share in enumerate(logged):
        before = rng.gamma(4, 1, users)
        y, x = 2 + before + rng.normal(size=users), share * before
        rows.append([day, trial, users, y.sum(), y @ y, x.sum(), x @ x, x @ y])
    header = "date trial users sum sum_squares covariate_sum covariate_sum_squares"
    return pd.DataFrame(rows, columns=[*header.split(), "main_covariate_sum_product"])


@pytest.mark.parametrize("logged", [(1, 0), (1, 1, 0.9), (0.5, 1), (1, 1.1)])
def test_a_week_of_a_covariate_that_differs_between_buckets(study, logged):
    rng = np.random.default_rng(0)
    week = pd.concat([cuped(day, logged, rng) for day in WEEK])
    with pytest.raises(TunerError, match="covariate differs"):
        tell_table(study, week)
    assert len(tell_table(study, week, force=True).rounds) == 7


def test_balanced_covariates_pass(study):
    rng = np.random.default_rng(0)
    days = pd.concat([cuped(day, [1] * 5, rng, 300) for day in range(100)])
    assert len(tell_table(study, days).rounds) >= 99


def ramp(shares, size="users"):
    """Running totals of two buckets that are alike, on days that get better."""
    rng = np.random.default_rng(0)
    users = np.array([rng.multinomial(50_000, [1 - share, share]) for share in shares])
    hits = rng.binomial(users, np.linspace(0.02, 0.05, len(shares))[:, None])
    columns = {size: users.cumsum(0).ravel(), "successes": hits.cumsum(0).ravel()}
    return pd.DataFrame({"date": np.repeat(WEEK, 2), "trial": [0, 1] * 7, **columns})


@pytest.mark.parametrize("size", ["users", "trials"])
@pytest.mark.parametrize("shares", [[0.1] * 3 + [0.5] * 4, np.linspace(0.1, 0.3, 7)])
def test_totals_across_a_change_of_split(new_study, shares, size):
    with pytest.raises(TunerError, match="split of users changed"):
        tell_table(new_study(), ramp(shares, size), cumulative="latest")
    study = new_study()
    for _, day in ramp(shares, size).groupby("date"):
        with contextlib.suppress(TunerError):
            tell_table(study, day, cumulative="latest")
    assert study.history.timeline().lengths.sum() <= 3
    assert len(tell_table(new_study(), ramp(shares, size), cumulative="subtract").rounds) == 7
    assert tell_table(new_study(), ramp([0.1] * 7, size), cumulative="latest").rounds


def test_a_planned_bucket_without_users(new_study):
    study = new_study(split={"control": 0.3, "bucket": 0.3})
    table = {"trial": range(3), "users": [9000, 9050, 0], "mean": [5, 6, None], "se": [1, 1, None]}
    with pytest.raises(TunerError, match="trial 2 has 0 users"):
        tell_table(study, table)
    tell_table(study, table, force=True)
    assert [(f.kind, f.severity, f.trial) for f in findings(study)] == [("split", "broken", 2)]


def test_blank_rows_are_named_unless_their_metric_is_always_late(new_study):
    study = new_study(guardrails=["retention >= -1%"])
    table = {"trial": [0, 1, 2], "watch_time": [5, 6, None], "watch_time_se": [1, 1, None]}
    table["retention"] = None
    (first,) = tell_table(study, table, label="mon").findings
    assert "watch_time of trial 2" in first.message
    assert "retention of the control" in first.message
    (second,) = tell_table(study, table | {"watch_time": [5.1, 5.9, None]}, label="tue").findings
    assert "retention" not in second.message


@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_an_infinite_reading_is_refused_with_its_place(new_study, value):
    table = {"trial": [0, 1], "watch_time": [5, 6], "latency": [90, value]}
    with pytest.raises(TunerError, match="row 2, column 'latency'"):
        tell_table(new_study(guardrails=["latency <= 100"]), table)


def test_a_few_users_who_show_no_spread_at_all(tell):
    with pytest.raises(TunerError, match="So few users"):
        tell("trial,users,mean,sd\n0,2,10,0\n1,2,14,0")


@pytest.mark.parametrize(
    ("label", "share", "named"), [("mon", 0.1, 1), (None, 0.2, 1), (None, 0.25, 0)]
)
def test_a_planned_trial_that_has_no_row(new_study, label, share, named):
    study = new_study(split={"control": share, "bucket": share})
    for trial in study.trials:
        study.abandon(trial.id)
    study.ask(4, label=label)
    table = {"trial": [0, 5, 6, 7], "users": 9000, "mean": [5, 6, 7, 8], "se": 1}
    tell_table(study, table, label="mon")
    assert ["trial 8" in finding.message for finding in findings(study)] == [True] * named
