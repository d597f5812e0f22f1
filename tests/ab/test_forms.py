"""Each statistical form against statsmodels, on the users' own rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.stats.weightstats import DescrStatsW

from tuners import TunerError
from tuners.ab import tell_table


@pytest.fixture(scope="module")
def users():
    rng = np.random.default_rng(0)
    variation = np.repeat([0, 1, 2], [6000, 2000, 2000])
    before = rng.gamma(2, 10, len(variation))
    sessions = 1 + rng.poisson(before / 5)
    seconds = rng.gamma(3 * sessions, 10 + variation / 5)
    return pd.DataFrame({"variation": variation, "y": seconds, "x": before, "d": sessions})


def warehouse(users, other=None):
    """GrowthBook's columns."""
    sums = {"users": 1, "main_sum": users.y, "main_sum_squares": users.y**2}
    if other:
        z = users.x if other == "covariate" else users.d
        sums |= {f"{other}_sum": z, f"{other}_sum_squares": z**2}
        sums[f"main_{other}_sum_product"] = z * users.y
    return pd.DataFrame(sums).groupby(users.variation).sum()


def told(study, table, **options):
    readings = tell_table(study, table, **options).rounds[0].readings
    return np.array([readings[bucket]["watch_time"] for bucket in sorted(readings)])


@pytest.mark.parametrize("form", ["sem", "std", "var", "sums"])
def test_means(study, users, form):
    by_bucket = users.groupby("variation").y
    table = warehouse(users) if form == "sums" else by_bucket.agg(["mean", form, "count"])
    expected = [(stats.mean, stats.std_mean) for stats in (DescrStatsW(y) for _, y in by_bucket)]
    assert told(study, table) == pytest.approx(np.array(expected))


def test_a_ratio_has_the_error_of_sessions_clustered_by_user(study, users):
    expected = []
    for _, bucket in users.groupby("variation"):
        owners = np.repeat(np.arange(len(bucket)), bucket.d)
        sessions = (bucket.y / bucket.d).to_numpy()[owners]
        model = sm.OLS(sessions, np.ones(len(owners)))
        fit = model.fit(cov_type="cluster", cov_kwds={"groups": owners})
        expected.append((fit.params[0], fit.bse[0]))
    assert told(study, warehouse(users, "denominator")) == pytest.approx(np.array(expected))


def test_cuped_is_an_analysis_of_covariance(study, users):
    design = np.column_stack([np.eye(3)[users.variation], users.x - users.x.mean()])
    fit = sm.OLS(users.y.to_numpy(), design).fit(cov_type="HC1")
    means, errors = told(study, warehouse(users, "covariate")).T
    assert means == pytest.approx(fit.params[:3])
    assert errors == pytest.approx(fit.bse[:3], rel=0.005)


def test_unused_warehouse_columns_may_be_zero(new_study, users):
    padded = warehouse(users).assign(denominator_sum=0, covariate_sum=0)
    assert told(new_study(), padded) == pytest.approx(told(new_study(), warehouse(users)))


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("trial,lift,ci_low,ci_high\n1,2%,0.04%,3.96%", {}),
        ("trial,Lift (%),lower,upper\n1,2,0.04,3.96", {}),
        ("trial,lift,se\n1,0.02,0.01", {"lift_unit": "fraction"}),
        ("trial,lift,low,high\n1,2,0.355,3.645", {"lift_unit": "percent", "confidence": "0.9"}),
        ("trial,watch_time,lift,se\ncontrol,50,,\n1,51,0.02,0.01", {"lift_unit": "fraction"}),
        ("trial,mean,lift,se\ncontrol,-50,,\n1,-49,2%,1%", {}),
    ],
)
def test_a_lift_keeps_its_size_and_error(tell, text, columns):
    readings = tell(text, columns=columns)["results"]
    (control, control_se), (arm, arm_se) = (readings[b]["watch_time"] for b in (0, 1))
    assert (arm - control) / abs(control) == pytest.approx(0.02)
    assert np.hypot(arm_se, arm / control * control_se) / abs(control) == pytest.approx(0.01, 1e-3)


def test_lifts_give_a_larger_control_a_smaller_error(new_study):
    study = new_study(split={"control": 0.4, "bucket": 0.1})
    (_, control), (_, arm) = told(study, {"trial": [1], "lift": ["0%"], "se": ["1%"]})
    assert arm / control == pytest.approx(2)


def test_lifts_cannot_answer_a_bound_on_the_metric_itself(new_study):
    with pytest.raises(TunerError, match="only lifts"):
        tell_table(new_study(guardrails=["watch_time >= 300"]), {"trial": [1], "lift": ["1%"]})


def test_sums_that_cannot_be_are_refused(tell):
    with pytest.raises(TunerError, match="'sum_squares': '5' is too small"):
        tell("trial,users,sum,sum_squares\ncontrol,10,100,5")


def test_a_mean_with_its_confidence_interval(tell):
    text = "trial,mean,ci_low,ci_high\ncontrol,5,4.804,5.196\n1,6,5.608,6.392"
    assert tell(text)["results"][1]["watch_time"] == pytest.approx((6, 0.2), rel=1e-4)
    with pytest.raises(TunerError, match="the mean is not in"):
        tell("trial,mean,ci_low,ci_high\ncontrol,5,-0.1,0.1", "other.csv")
