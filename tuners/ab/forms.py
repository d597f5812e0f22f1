"""The statistics: from the figures that a platform exports to a mean and its standard error."""

import math
from collections.abc import Mapping
from statistics import NormalDist
from typing import NamedTuple

from tuners.ab.names import SPREADS, Names
from tuners.ab.rows import COUNTS, Buckets, Figures
from tuners.core.history import CONTROL, History
from tuners.core.readings import Rate, Reading
from tuners.errors import TunerError

_ROUNDING = 1e-6  # how far below zero, relatively, rounded sums may push a variance


class Estimate(NamedTuple):
    reading: Reading
    size: float | None = None  # how many observations it is the plain mean of, if it is one


def estimates(metric: str, buckets: Buckets, names: Names, history: History) -> dict[int, Estimate]:
    """One metric in one round. A bucket with no users, or only blank cells, is left out."""
    filled = {
        bucket: row
        for bucket, row in buckets.items()
        if row.values.keys() - COUNTS and row.values.get("count", row.values.get("users")) != 0
    }
    rows = filled.values()
    if any(row.values.get("denominator_sum") for row in rows):
        return {bucket: Estimate(_ratio(row)) for bucket, row in filled.items()}
    if any(row.values.get("covariate_sum") for row in rows):
        return _cuped(filled)
    has_lifts = any("lift" in row or "lift_percent" in row for row in rows)
    if has_lifts and not all(map(_stands_alone, rows)):
        return _from_lifts(metric, buckets, names, history)
    return {bucket: _mean(row, names) for bucket, row in filled.items()}


def _stands_alone(row: Figures) -> bool:
    return "successes" in row or _has_spread(row)


def _has_spread(row: Figures) -> bool:
    given = row.values.keys()
    return bool({"mean", "sum"} & given and {*SPREADS, "sum_squares"} & given)


def _mean(row: Figures, names: Names) -> Estimate:
    if "successes" in row and not _has_spread(row):
        return _rate(row)
    known_count = row.values.get("count", row.values.get("users"))
    mean = row["sum"] / _count(row) if "sum" in row and "mean" not in row else row["mean"]
    if "se" in row:
        return Estimate((mean, row["se"]), known_count)
    if "sd" in row or "variance" in row:
        sd = row["sd"] if "sd" in row else math.sqrt(row["variance"])
        return Estimate((mean, sd / math.sqrt(_count(row))), known_count)
    if "sum_squares" in row and _count(row) > 1:
        return Estimate((mean, math.sqrt(_variance(row, "sum") / _count(row))), known_count)
    if "lift_low" in row:  # with no lift beside it, the interval is the mean's
        if not row["lift_low"] <= mean <= row["lift_high"]:
            raise row.error("lift_low", "starts an interval that the mean is not in. Correct it.")
        return Estimate((mean, _error(row["lift_low"], row["lift_high"], names)), known_count)
    return Estimate(mean, known_count)


def _rate(row: Figures) -> Estimate:
    total = next((field for field in ("trials", "count", "users") if field in row), "trials")
    for field in ("successes", total):
        if not row[field].is_integer():
            raise row.error(field, "is not a whole number. For a rate, give mean and se.")
    if row["successes"] > row[total]:
        raise row.error("successes", f"is more than the {row[total]:.0f} trials. Correct it.")
    return Estimate(Rate(int(row["successes"]), int(row[total])), row[total])


def _ratio(row: Figures) -> tuple[float, float]:
    """The delta method for r = sum(y) / sum(d), with users as the independent units.

    var(r) = (var(y) - 2 r cov(y, d) + r^2 var(d)) / (n mean(d)^2)
    """
    if row["denominator_sum"] == 0:
        raise row.error("denominator_sum", "leaves the ratio undefined. Remove the row.")
    ratio = row["sum"] / row["denominator_sum"]
    variance = _residual_variance(row, "denominator", ratio)
    return ratio, math.sqrt(variance * _count(row)) / abs(row["denominator_sum"])


def _cuped(buckets: Buckets) -> dict[int, Estimate]:
    """mean(y) - theta (mean(x) - the round's mean(x)), for a covariate x from before the test.

    theta = cov(y, x) / var(x), pooled within buckets: the slope of an analysis of covariance.
    """
    rows = buckets.values()
    spread = sum((_count(row) - 1) * _variance(row, "covariate_sum") for row in rows)
    shared = sum((_count(row) - 1) * _covariance(row, "covariate") for row in rows)
    theta = shared / spread if spread else 0.0
    centre = sum(row["covariate_sum"] for row in rows) / sum(map(_count, rows))
    adjusted = {}
    for bucket, row in buckets.items():
        n = _count(row)
        mean = row["sum"] / n - theta * (row["covariate_sum"] / n - centre)
        error = math.sqrt(_residual_variance(row, "covariate", theta) / n)
        adjusted[bucket] = Estimate((mean, error))
    return adjusted


def _from_lifts(
    metric: str, buckets: Buckets, names: Names, history: History
) -> dict[int, Estimate]:
    """Readings that have these lifts, with these errors.

    var(lift) = var(arm) + (1 + lift)^2 var(control), on a scale where the control is 1. All the
    lifts share the control's error, so it is taken out of them and given back to the control.
    """
    lifts = {
        bucket: _lift(row, names)
        for bucket, row in buckets.items()
        if bucket != CONTROL and row.values.keys() - COUNTS
    }
    level = buckets[CONTROL].values.get("mean") if CONTROL in buckets else None
    if not level and any(r.metric == metric and not r.relative for r in history.goals.guardrails):
        raise TunerError(
            f"The guardrail on {metric} bounds the metric itself, but the table has only lifts. "
            "Add a row with the control's mean."
        )
    level = level or 1.0
    unit, sign = abs(level), math.copysign(1, level)
    sizes = _sizes(buckets, history.definition.split)
    shared = min(
        (
            error * error / (1 + sizes[CONTROL] / sizes[bucket]) / max(1, (sign + lift) ** 2)
            for bucket, (lift, error) in lifts.items()
            if error is not None
        ),
        default=None,
    )
    found = {CONTROL: Estimate(level if shared is None else (level, unit * math.sqrt(shared)))}
    for bucket, (lift, error) in lifts.items():
        mean = level + unit * lift
        if error is None or shared is None:
            found[bucket] = Estimate(mean)
        else:
            own = max(error * error - (sign + lift) ** 2 * shared, 0)
            found[bucket] = Estimate((mean, unit * math.sqrt(own)))
    return found


def _lift(row: Figures, names: Names) -> tuple[float, float | None]:
    """A lift and its standard error, as fractions."""
    column = "lift_percent" if "lift_percent" in row.titles else "lift"
    unit = "percent" if column == "lift_percent" else names.lift_unit

    def fraction(field: str) -> float:
        if row[field] == 0 or "%" in row.table.text(row.row, row.titles[field]):
            return row[field]
        if unit is None:
            raise row.error(
                field,
                f"could be {row[field]:g}% or {100 * row[field]:g}%. Pass --column "
                "lift_unit=percent or --column lift_unit=fraction (columns=).",
            )
        return row[field] / 100 if unit == "percent" else row[field]

    lift = fraction(column)
    if "lift_low" not in row and "lift_high" not in row:
        return lift, fraction("se") if "se" in row else None
    low, high = fraction("lift_low"), fraction("lift_high")
    if not low <= lift <= high:
        raise row.error(column, "is outside its interval. Give both as lifts, in one unit.")
    return lift, _error(low, high, names)


def _error(low: float, high: float, names: Names) -> float:
    """The standard error behind a normal confidence interval."""
    return (high - low) / (2 * NormalDist().inv_cdf((1 + names.confidence) / 2))


def _sizes(buckets: Buckets, split: Mapping[str, float] | None) -> dict[int, float]:
    """Relative traffic: as counted, or else as planned, or else equal."""
    counts = {b: row.values.get("users", row.values.get("count", 0)) for b, row in buckets.items()}
    if CONTROL in counts and all(counts.values()):
        return counts
    split = split or {"control": 1, "bucket": 1}
    return dict.fromkeys(buckets, split["bucket"]) | {CONTROL: split["control"]}


def _count(row: Figures) -> float:
    field = "users" if "users" in row and "count" not in row else "count"
    if row[field] < 1:
        raise row.error(field, "is not a count of users. Give the number, not a share.")
    return row[field]


def _variance(row: Figures, total: str) -> float:
    """(sum(x^2) - sum(x)^2 / n) / (n - 1)."""
    squares, n = row[f"{total}_squares"], _count(row)
    deviations = squares - row[total] * row[total] / n
    if deviations < -_ROUNDING * squares:
        raise row.error(f"{total}_squares", "is too small for the sum and count beside it.")
    return max(deviations, 0) / max(n - 1, 1)


def _covariance(row: Figures, other: str) -> float:
    """(sum(x y) - sum(x) sum(y) / n) / (n - 1)."""
    n = _count(row)
    return (row[f"main_{other}_sum_product"] - row["sum"] * row[f"{other}_sum"] / n) / max(n - 1, 1)


def _residual_variance(row: Figures, other: str, slope: float) -> float:
    """var(y - slope x)."""
    apart = _variance(row, "sum") + slope * slope * _variance(row, f"{other}_sum")
    variance = apart - 2 * slope * _covariance(row, other)
    if variance < -_ROUNDING * apart:
        raise row.error(f"main_{other}_sum_product", "does not fit the sums of squares beside it.")
    return max(variance, 0)
