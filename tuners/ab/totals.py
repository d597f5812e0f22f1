"""Running totals, which must never be counted as independent rounds."""

import math
from dataclasses import replace
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from tuners.advice.scatter import Scatter
from tuners.core.history import CONTROL
from tuners.core.periods import Period, bucket_name
from tuners.core.readings import Rate, Reading, summarise
from tuners.errors import TunerError

SUSPECT_GROWTH = 1.5  # in every bucket, with no fall on the way
SUSPECT_CHANCE = 1e-3  # of independent rounds agreeing so closely
RESTART = 0.8  # totals that fall below this share of those before have begun again


def growing_run(periods: list[Period]) -> list[Period]:
    """The last rounds, back to where some bucket shrank; or only the last, if none of them grew."""
    start, grew = len(periods) - 1, False
    while start > 0 and (growth := _own_growth(periods[start - 1], periods[start])) >= 1:
        start, grew = start - 1, grew or growth > 1  # totals stand still once enrolment ends
    return periods[start:] if grew else periods[-1:]


def suspect_run(periods: list[Period]) -> list[Period]:
    """The last rounds, if they look like running totals: growing, and fast or too alike."""
    run = growing_run(periods)
    growth = math.prod(_own_growth(*pair) for pair in pairwise(run))
    return run if growth >= SUSPECT_GROWTH or too_alike(run) else []


def too_alike(periods: list[Period]) -> bool:
    """Whether the lifts move less from round to round than those of separate users would."""
    lifts = Scatter.within([each.lift(*cell) for each in periods] for cell in periods[-1].cells())
    return lifts.ratio < 1 and lifts.chance < SUSPECT_CHANCE


def latest(
    periods: list[Period], stored: list[Period], *, restart: bool, keep_older: bool
) -> list[Period]:
    """One round for each set of buckets: its last totals, under its first label.

    Users come back, so their totals cannot be split into days. Totals smaller than the study's
    are taken for an old file and dropped, unless `restart` says that the count began again.
    """
    runs: list[Period] = []
    for period in periods:
        previous = runs[-1] if runs else _continued(period, stored)
        if previous and previous.readings.keys() != period.readings.keys():
            _require_common_start(previous, period)
        elif previous and not ((runs or restart) and _growth(previous, period) < RESTART):
            through = None if period.label == previous.label else period.label
            period = replace(period, label=previous.label, through=through)
            del runs[-1:]
        runs.append(period)
    known = {} if keep_older else {period.label: period for period in stored}
    return [run for run in runs if not (run.label in known and _growth(known[run.label], run) < 1)]


def supersede(periods: list[Period], stored: list[Period]) -> bool:
    """Whether these are later totals of the study's rounds, and not other figures for the same."""
    known = {period.label: period for period in stored}
    return all(_growth(known[p.label], p) != 1 for p in periods if p.label in known)


def subtract(periods: list[Period], stored: list[Period]) -> list[Period]:
    """What each round added to the totals before it, which the study's own rounds add up to."""
    totals: dict[tuple[int, str], _Sums] = {}
    users: dict[int, float] = {}
    wanted = {cell for period in periods for cell in period.cells()}
    for period in stored:
        if period.label == periods[0].label:
            break
        for cell in wanted.intersection(period.cells()):
            totals[cell] = totals.get(cell, _NONE).plus(_sums(period, *cell, in_study=True))
        users |= {bucket: users.get(bucket, 0) + count for bucket, count in period.users.items()}

    gains = []
    for period in periods:
        gain = Period(period.label)
        for bucket, metric in period.cells():
            before, now = totals.get((bucket, metric), _NONE), _sums(period, bucket, metric)
            totals[bucket, metric] = now
            if now.n != before.n:
                where = f"{metric} of {bucket_name(bucket)} in {period}"
                reading = _reading(now.plus(before, -1), period.readings[bucket][metric], where)
                gain.readings.setdefault(bucket, {})[metric] = reading
        for bucket, count in period.users.items():
            if bucket in gain.readings and count > users.get(bucket, 0):
                gain.users[bucket] = count - users.get(bucket, 0)
            users[bucket] = count
        gains.append(gain)
    return [gain for gain in gains if gain.readings]


class _Sums(NamedTuple):
    n: float
    total: float
    squares: float  # NaN if the error is not known

    def plus(self, other: "_Sums", sign: int = 1) -> "_Sums":
        return _Sums(*(mine + sign * theirs for mine, theirs in zip(self, other, strict=True)))


_NONE = _Sums(0, 0, 0)


def _sums(period: Period, bucket: int, metric: str, in_study: bool = False) -> _Sums:
    reading = period.readings[bucket][metric]
    if isinstance(reading, Rate):
        return _Sums(reading.trials, reading.successes, reading.successes)
    n = period.users.get(bucket) if in_study else period.counts.get((bucket, metric))
    if n is None:
        raise TunerError(
            f"Cannot subtract {metric} in {period}: that needs a plain mean with its count. Put "
            "every day's totals in one table, export each day alone, or use --cumulative latest."
        )
    mean, error, _ = summarise(reading)
    return _Sums(n, n * mean, n * (n - 1) * error * error + n * mean * mean)


def _reading(sums: _Sums, like: Reading, where: str) -> Reading:
    n, total, squares = sums
    deviations = squares - total * total / n
    if n < 0 or deviations < -1e-6 * squares or (isinstance(like, Rate) and not 0 <= total <= n):
        raise TunerError(
            f"{where} is not the total before it plus new observations. If users return, or "
            "the count was restarted, use --cumulative latest."
        )
    if isinstance(like, Rate):
        return Rate(round(total), round(n))
    if n > 1 and deviations > 0:
        return total / n, math.sqrt(deviations / (n * (n - 1)))
    return total / n


def _continued(period: Period, stored: list[Period]) -> Period | None:
    """The study's round that these totals carry on, or else the one before them."""
    same = [each for each in stored if each.readings.keys() == period.readings.keys()]
    named = [each for each in same if each.label == period.label]
    return (named or same or stored)[-1] if stored else None


def _require_common_start(earlier: Period, later: Period) -> None:
    if _growth(earlier, later) > 1.25 * _growth_of_newcomers(earlier, later) > 0:
        raise TunerError(
            f"In {later} the control's totals began before those of the new trials, so they cover "
            "different days. Restart the count when the buckets change, or if the totals are of "
            "separate events, use --cumulative subtract."
        )


def _size(period: Period, bucket: int, by_users: bool) -> float:
    """A bucket's users, or else what is proportional to them: (mean / error) ** 2."""
    if by_users:
        return period.users[bucket] or math.nan
    sizes = []
    for metric, reading in period.readings[bucket].items():
        mean, error, trials = summarise(reading)
        if trials > 0 or period.noisy(bucket, metric):
            sizes.append(trials if trials > 0 else mean / error * mean / error)
    return median(sizes) or math.nan if sizes else math.nan


def _has_users(*periods: Period) -> bool:
    return all(period.readings.keys() <= period.users.keys() for period in periods)


def _growth(earlier: Period, later: Period) -> float:
    """The least that any bucket in both rounds grew by; NaN if there is no telling."""
    by_users = _has_users(earlier, later)
    shared = earlier.readings.keys() & later.readings.keys()
    ratios = (_size(later, b, by_users) / _size(earlier, b, by_users) for b in shared)
    return min((ratio for ratio in ratios if not math.isnan(ratio)), default=math.nan)


def _own_growth(earlier: Period, later: Period) -> float:
    return _growth(earlier, later) / max(_growth_of_newcomers(earlier, later), 1)


def _growth_of_newcomers(earlier: Period, later: Period) -> float:
    """How much larger the new trials are than the old: growth that is real traffic. 0 if none."""
    by_users = _has_users(earlier, later)
    old = [_size(earlier, bucket, by_users) for bucket in earlier.readings if bucket != CONTROL]
    new = [_size(later, b, by_users) for b in later.readings.keys() - earlier.readings - {CONTROL}]
    return min(new) / min(old) if old and new else 0.0
