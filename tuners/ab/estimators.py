"""The statistics: from the figures that a platform exports to a mean and its standard error."""

import math
from statistics import NormalDist

from tuners.ab.figures import Buckets, Figures
from tuners.ab.layout import rivals
from tuners.ab.names import QUANTILE_SIZES
from tuners.core.readings import Rate, Reading

_ROUNDING = 1e-6  # how far below zero, relatively, rounded sums may push a variance


def level(row: Figures) -> float:
    """The plain mean."""
    return row["sum"] / row.count if "sum" in row and "mean" not in row else row["mean"]


def mean(row: Figures, confidence: float) -> Reading:
    """The plain mean, with its error if the row gives any spread."""
    value = level(row)
    if "se" in row:
        return value, row["se"]
    if "sd" in row or "variance" in row:
        sd = row["sd"] if "sd" in row else math.sqrt(row["variance"])
        return value, sd / math.sqrt(row.count)
    if "sum_squares" in row:
        return value, math.sqrt(_variance(row, "sum") / row.count)
    if "lift_low" in row:  # with no lift beside it, the interval is the mean's
        if not row["lift_low"] <= value <= row["lift_high"]:
            raise row.error("lift_low", "starts an interval that the mean is not in. Correct it.")
        return value, interval_error(row["lift_low"], row["lift_high"], confidence)
    return value


def total_field(row: Figures) -> str:
    """The field that a row's successes are out of."""
    return next((field for field in ("trials", "count", "users") if field in row), "trials")


def rate(row: Figures) -> Rate:
    """Successes out of trials, or else out of the users."""
    total = total_field(row)
    for field in ("successes", total):
        if not row[field].is_integer():
            raise row.error(field, "is not a whole number. For a rate, give mean and se.")
        if (column := row.block.columns[field]).rival:
            raise rivals(row.table, row.ours(field), column)
    if row["successes"] > row[total]:
        raise row.error("successes", f"is more than the {row[total]:.0f} trials. Correct it.")
    return Rate(int(row["successes"]), int(row[total]))


def ratio(row: Figures) -> tuple[float, float]:
    """The delta method for r = sum(y) / sum(d), with users as the independent units.

    var(r) = (var(y) - 2 r cov(y, d) + r^2 var(d)) / (n mean(d)^2)
    """
    value = row["sum"] / row["denominator_sum"]
    variance = _residual_variance(row, "denominator", value)
    return value, math.sqrt(variance * row.count) / abs(row["denominator_sum"])


def quantile(row: Figures) -> Reading:
    """A quantile of n values, from its 95% interval at a nearby size m: the error is as 1/sqrt(n).

    For a quantile of events, the sums count each user's events, and those below it. Their ratio's
    error over the binomial one is the price of events that cluster by user.
    """
    value, n = row["quantile"], row["quantile_n"]
    if "quantile_nstar" in row:
        size, suffix = row["quantile_nstar"], ""
    elif sizes := [size for size in QUANTILE_SIZES if f"quantile_lower_{size}" in row]:
        size = max((size for size in sizes if size < n), default=sizes[0])
        suffix = f"_{size}"
    else:
        return value
    low, high = row[f"quantile_lower{suffix}"], row[f"quantile_upper{suffix}"]
    error = interval_error(low, high, 0.95) * math.sqrt(size / n)
    if row.values.get("denominator_sum"):
        share, clustered = ratio(row)
        binomial = math.sqrt(max(share * (1 - share), 0) / n)
        error *= clustered / binomial if binomial else 0
    return (value, error) if error > 0 else value


def cuped(buckets: Buckets) -> dict[int, Reading]:
    """mean(y) - theta (mean(x) - the round's mean(x)), for a covariate x from before the test.

    theta = cov(y, x) / var(x), pooled within buckets: the slope of an analysis of covariance.
    """
    rows = buckets.values()
    spread = sum((row.count - 1) * _variance(row, "covariate_sum") for row in rows)
    shared = sum((row.count - 1) * _covariance(row, "covariate") for row in rows)
    theta = shared / spread if spread else 0.0
    centre = sum(row["covariate_sum"] for row in rows) / sum(row.count for row in rows)
    return {
        bucket: (
            row["sum"] / row.count - theta * (row["covariate_sum"] / row.count - centre),
            math.sqrt(_residual_variance(row, "covariate", theta) / row.count),
        )
        for bucket, row in buckets.items()
    }


def covariate_balance(buckets: Buckets) -> float:
    """The chance that like buckets differ so in their covariate, with Bonferroni's correction."""
    rows = buckets.values()
    total, users = sum(row["covariate_sum"] for row in rows), sum(row.count for row in rows)
    if len(rows) < 2:
        return 1.0
    squares = sum(row["covariate_sum_squares"] for row in rows)
    variance = (squares - total * total / users) / (users - 1)
    if variance <= _ROUNDING * squares / users:
        return 1.0
    sigmas = max(
        abs(row["covariate_sum"] - total * row.count / users)
        / math.sqrt(variance * row.count * (1 - row.count / users) or math.inf)
        for row in rows
    )
    tests = len(rows) if len(rows) > 2 else 1
    return 2 * tests * NormalDist().cdf(-sigmas)


def interval_error(low: float, high: float, confidence: float) -> float:
    """The standard error behind a normal confidence interval."""
    return (high - low) / (2 * NormalDist().inv_cdf((1 + confidence) / 2))


def _variance(row: Figures, total: str) -> float:
    """(sum(x^2) - sum(x)^2 / n) / (n - 1)."""
    squares, n = row[f"{total}_squares"], row.count
    deviations = squares - row[total] * row[total] / n
    if deviations < -_ROUNDING * squares:
        raise row.error(f"{total}_squares", "is too small for the sum and count beside it.")
    return max(deviations, 0) / max(n - 1, 1)


def _covariance(row: Figures, other: str) -> float:
    """(sum(x y) - sum(x) sum(y) / n) / (n - 1)."""
    n = row.count
    return (row[f"main_{other}_sum_product"] - row["sum"] * row[f"{other}_sum"] / n) / max(n - 1, 1)


def _residual_variance(row: Figures, other: str, slope: float) -> float:
    """var(y - slope x)."""
    apart = _variance(row, "sum") + slope * slope * _variance(row, f"{other}_sum")
    variance = apart - 2 * slope * _covariance(row, other)
    if variance < -_ROUNDING * apart:
        raise row.error(f"main_{other}_sum_product", "does not fit the sums of squares beside it.")
    return max(variance, 0)
