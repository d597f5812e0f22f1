"""From a table of lifts over the control to readings that have those lifts."""

import math
from collections.abc import Mapping

from tuners.ab.estimators import interval_error
from tuners.ab.figures import Buckets, Figures
from tuners.ab.names import Names
from tuners.core.goals import Goals
from tuners.core.history import CONTROL
from tuners.core.readings import Reading
from tuners.errors import TunerError


def from_lifts(
    metric: str, buckets: Buckets, sizes: Mapping[int, float], names: Names, goals: Goals
) -> dict[int, Reading]:
    """Readings that have these lifts, with these errors. `sizes` is each bucket's traffic.

    var(lift) = var(arm) + (1 + lift)^2 var(control), on a scale where the control is 1. All the
    lifts share the control's error, so it is taken out of them and given back to the control.
    """
    lifts = {bucket: _lift(row, names) for bucket, row in buckets.items() if bucket != CONTROL}
    level = buckets[CONTROL].values.get("mean") if CONTROL in buckets else None
    bounded = {rail.metric for rail in goals.guardrails if not rail.relative}
    if not level and {metric, metric.partition("[")[0] + "[*]"} & bounded:
        raise TunerError(
            f"The guardrail on {metric} bounds the metric itself, but the table has only lifts. "
            "Add a row with the control's mean."
        )
    level = level or 1.0
    unit, sign = abs(level), math.copysign(1, level)
    shared = min(
        (
            error * error / (1 + sizes[CONTROL] / sizes[bucket]) / max(1, (sign + lift) ** 2)
            for bucket, (lift, error) in lifts.items()
            if error is not None
        ),
        default=None,
    )
    found: dict[int, Reading] = {
        CONTROL: level if shared is None else (level, unit * math.sqrt(shared))
    }
    for bucket, (lift, error) in lifts.items():
        mean = level + unit * lift
        if error is None or shared is None:
            found[bucket] = mean
        else:
            own = max(error * error - (sign + lift) ** 2 * shared, 0)
            found[bucket] = mean, unit * math.sqrt(own)
    return found


def lift_field(row: Figures) -> str:
    """The field that holds a row's lift."""
    return "lift_percent" if "lift_percent" in row.block.columns else "lift"


def _lift(row: Figures, names: Names) -> tuple[float, float | None]:
    """A lift and its standard error, as fractions."""
    column = lift_field(row)
    unit = "percent" if column == "lift_percent" else names.lift_unit

    def fraction(field: str) -> float:
        if row[field] == 0 or field in row.percents:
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
    return lift, interval_error(low, high, names.confidence)
