"""What a metric's reading can be: a number, (mean, standard error), or a Rate."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tuners.checking import finite, number, whole
from tuners.errors import TunerError

MOST_COUNTED = 10**18
Z90 = 1.6448536269514722  # standard errors on each side of a 90% interval


@dataclass(frozen=True, slots=True)
class Rate:
    """A count of successes, such as clicks out of impressions.

    Args:
        successes: How many succeeded.
        trials: How many were tried.
    """

    successes: int
    trials: int

    def __post_init__(self) -> None:
        if not (type(self.successes) is type(self.trials) is int and self.successes >= 0):
            successes = int(self.successes) if type(self.successes) is bool else self.successes
            object.__setattr__(self, "successes", whole(successes, "Rate: successes", 0))
            object.__setattr__(self, "trials", whole(self.trials, "Rate: trials", 0))
        if self.trials > MOST_COUNTED:
            raise TunerError(f"Rate: trials must be at most {MOST_COUNTED:.0e}.")
        if self.successes > self.trials:
            raise TunerError(
                f"Rate: {self.successes} successes cannot come from {self.trials} trials. "
                "Write Rate(successes, trials), or give (mean, standard_error)."
            )


Reading: TypeAlias = float | tuple[float, float] | Rate
Readings: TypeAlias = dict[str, Reading]


class Round(NamedTuple):
    """Readings taken over the same period, for `Study.tell_rounds`.

    Attributes:
        readings: By "control", bucket name or trial id, and then by metric.
        label: The round's date, time or name.
        users: The size of each bucket, for the check of the traffic split.
        through: For running totals, the label of their last period, or the number of periods.
    """

    readings: Mapping[Any, Any]
    label: str | None = None
    users: Mapping[Any, float] | None = None
    through: object = None


def check_reading(value: Any, what: str) -> Reading:
    """A user's reading in plain form. Its mean may be NaN or infinite."""
    if type(value) is float or isinstance(value, Rate):
        return value
    if not isinstance(value, tuple | list) and not getattr(value, "ndim", 0):
        return number(value, what)
    if len(value) != 2 or hasattr(value, "keys"):
        raise TunerError(f"{what} must be a number, (mean, standard_error) or a Rate: {value!r}.")
    mean, error = number(value[0], what), value[1]
    if error is None or not math.isfinite(mean) or math.isnan(number(error, f"{what}: the error")):
        return mean
    return mean, finite(error, f"{what}: the standard error", 0)


def is_usable(reading: Reading) -> bool:
    return not isinstance(reading, float) or math.isfinite(reading)


def summarise(reading: Reading) -> tuple[float, float, float]:
    """Mean, standard error and a Rate's number of trials; NaN for what is not known."""
    if isinstance(reading, tuple):
        return reading[0], reading[1], math.nan
    if not isinstance(reading, Rate):
        return reading, math.nan, math.nan
    if not reading.trials:
        return math.nan, math.nan, 0
    smoothed = (reading.successes + 0.5) / (reading.trials + 1)  # 0 of 40 is not known exactly
    error = math.sqrt(smoothed * (1 - smoothed) / reading.trials)
    return reading.successes / reading.trials, error, reading.trials


def pooled(repeats: Sequence[Readings]) -> Readings:
    """One reading per metric that says as much as these repeats of the same arm."""
    metrics = dict.fromkeys(metric for readings in repeats for metric in readings)
    return {m: _pool([readings[m] for readings in repeats if m in readings]) for m in metrics}


def _pool(readings: list[Reading]) -> Reading:
    rates = [reading for reading in readings if isinstance(reading, Rate)]
    if len(rates) == len(readings):
        return Rate(sum(rate.successes for rate in rates), sum(rate.trials for rate in rates))
    means, errors, _ = np.array([summarise(r) for r in readings if r != Rate(0, 0)]).T
    if (errors > 0).all():
        weights = (errors.min() / errors) ** 2
        return float(means @ weights / weights.sum()), float(errors.min() / weights.sum() ** 0.5)
    if len(means) < 5:  # too few for their scatter to stand for the error
        return float(means.mean())
    return float(means.mean()), float(means.std(ddof=1) / len(means) ** 0.5)


def readings_to_stored(readings: Readings) -> dict[str, Any]:
    """As an event holds them: JSON has no infinite number, so one becomes text."""
    if math.inf not in readings.values() and -math.inf not in readings.values():
        return readings
    return {m: str(r) if type(r) is float and math.isinf(r) else r for m, r in readings.items()}


def readings_from_stored(stored: Mapping[str, Any]) -> Readings:
    return {metric: float(r) if type(r) is str else r for metric, r in stored.items()}
