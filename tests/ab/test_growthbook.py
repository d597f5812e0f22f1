"""GrowthBook's warehouse queries, rebuilt here from users' own rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from tuners import TunerError
from tuners.ab import tell_table


@pytest.fixture(scope="module")
def users():
    rng = np.random.default_rng(0)
    variation = rng.choice(["0", "1", "__multiple__"], 6000, p=[0.495, 0.495, 0.01])
    country, sessions = rng.choice(["US", "DE", "BR"], 6000), 1 + rng.poisson(2, 6000)
    y = rng.gamma(sessions, 10 + 5 * (country == "US"))
    return pd.DataFrame({"variation": variation, "dim_exp_country": country, "y": y, "d": sessions})


def sums(y, d=None):
    columns = {"main_sum": y, "main_sum_squares": y**2}
    if d is not None:
        columns |= {"denominator_sum": d, "denominator_sum_squares": d**2}
        columns["main_denominator_sum_product"] = y * d
    return pd.DataFrame(columns)


def query(users, columns, by=("variation",)):
    return columns.assign(users=1).groupby([users[each] for each in by]).sum().reset_index()


def readings(study, table, **options):
    return tell_table(study, table, **options).rounds[0].readings


def test_fact_metrics_by_stratum_are_the_whole_buckets(new_study, users):
    both = sums(users.y).add_prefix("m0_").join(sums(users.y, users.d).add_prefix("m1_"))
    table = query(users, both, ["variation", "dim_exp_country"])
    table = table.assign(m0_id="fact__a1", m1_id="fact__b2", m0_main_cap_value=900)
    study = new_study(guardrails=["depth >= -1%"])
    told = tell_table(study, table, columns={"watch_time": "fact__a1", "depth": "fact__b2"})
    arm = users[users.variation == "1"]
    ratio = readings(new_study(), query(users, sums(users.y, users.d)))[1]["watch_time"]
    assert told.rounds[0].readings[1] == {
        "watch_time": pytest.approx((arm.y.mean(), arm.y.sem())),
        "depth": pytest.approx(ratio),
    }
    assert told.rounds[0].users[1] == len(arm)
    assert any("left out __multiple__" in finding.message for finding in told.findings)


def test_a_lone_fact_metric_is_the_lone_goal_unless_that_is_mapped(new_study, users):
    table = query(users, sums(users.y).add_prefix("m0_")).assign(m0_id="fact__a1")
    assert "watch_time" in readings(new_study(), table)[1]
    with pytest.raises(TunerError, match="readings of fact__a1"):
        tell_table(new_study(columns={"watch_time": "fact__zz"}), table)


def test_means_of_strata_cannot_be_added(study):
    table = {"variation": [0, 0, 1, 1], "dim_exp_os": list("abab"), "mean": [1, 2, 3, 4]}
    with pytest.raises(TunerError, match="cannot be added up over dim_exp_os"):
        tell_table(study, table)


@pytest.mark.parametrize(("events", "as_array"), [(1, False), (8, False), (1, True)])
def test_a_quantile_has_the_error_of_its_repeats(new_study, events, as_array):
    rng, level, sizes = np.random.default_rng(0), 0.9, 100 * 2 ** np.arange(20)

    def sample():
        return rng.normal(50, 5, (1500, 1)) + rng.normal(0, 2, (1500, events))

    def row(variation):
        x = sample()
        value = np.quantile(x, level)
        parts = sums(x[:, 0]) if events == 1 else sums((x <= value).sum(1), np.full(len(x), events))
        cells = dict(parts.sum()) | {"id": "watch_time", "quantile": value, "quantile_n": x.size}
        for size in sizes:
            reach = norm.ppf(0.975) * np.sqrt(level * (1 - level) / size)
            cells[f"quantile_lower_{size}"] = np.quantile(x, level - reach)
            cells[f"quantile_upper_{size}"] = np.quantile(x, level + reach)
        if as_array:
            cells["quantile_grid"] = [float(cells.pop(end)) for end in list(cells)[-40:]]
        return {"variation": variation, "users": len(x)} | {f"m0_{k}": v for k, v in cells.items()}

    told = readings(new_study(), pd.DataFrame(map(row, range(5))))
    mean, error = np.mean([each["watch_time"] for each in told.values()], axis=0)
    repeats = [np.quantile(sample(), level) for _ in range(400)]
    assert mean == pytest.approx(np.mean(repeats), rel=0.01)
    assert error == pytest.approx(np.std(repeats), rel=0.2)


@pytest.mark.parametrize("nothing", [0, None])
def test_a_ratio_without_denominators_is_never_a_mean(new_study, users, nothing):
    good = query(users, sums(users.y, users.d)).assign(day=1)
    empty = good.assign(day=2, **dict.fromkeys(good.filter(like="denominator"), nothing))
    study = new_study()
    told = tell_table(study, pd.concat([good, empty]))
    assert [period.label for period in told.rounds] == ["1"]
    assert any("round '2'. The ratio has no denominator" in f.message for f in told.findings)
    with pytest.raises(TunerError, match="no denominator"):
        tell_table(study, empty)
    tell_table(study := new_study(), empty)
    with pytest.raises(TunerError, match="lacked their denominators"):
        tell_table(study, good)


def test_a_blank_stratum_does_not_count_as_zero(study, users):
    table = query(users, sums(users.y), ["variation", "dim_exp_country"])
    table.loc[1, ["main_sum", "main_sum_squares"]] = None
    with pytest.raises(TunerError, match="row 2, column 'main_sum'"):
        tell_table(study, table)
