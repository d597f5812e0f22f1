"""Running totals of separate events, from which each round's own part is taken."""

import math
from dataclasses import replace
from typing import NamedTuple

from tuners.ab.names import split_segment
from tuners.core.periods import Period
from tuners.core.readings import Rate, Reading, summarise
from tuners.errors import TunerError

_USE_LATEST = (
    "If users return or convert late, or the count was restarted, retract the rounds that were "
    "subtracted (tuners retract) and use --cumulative latest."
)


class _Sums(NamedTuple):
    n: float
    total: float
    squares: float  # NaN if the error is not known

    def plus(self, other: "_Sums", sign: int = 1) -> "_Sums":
        return _Sums(*(mine + sign * theirs for mine, theirs in zip(self, other, strict=True)))


_NONE = _Sums(0, 0, 0)


def subtract(periods: list[Period], stored: list[Period], *, by_name: bool) -> list[Period]:
    """What each round added to the totals before it, which the study's own rounds add up to.

    With `by_name`, the totals are those of named buckets, and run on when their trials change.
    """

    def owner(period: Period, bucket: int) -> int | str:
        return period.buckets.get(bucket, bucket) if by_name else bucket

    totals: dict[tuple[int | str, str], _Sums] = {}
    users: dict[int | str, float] = {}
    wanted = {(owner(period, b), metric) for period in periods for b, metric in period.cells()}
    for period in stored:
        if period.label == periods[0].label:
            break
        for bucket, metric in period.cells():
            if (cell := (owner(period, bucket), metric)) in wanted:
                count = None if split_segment(metric)[1] else period.users.get(bucket)
                totals[cell] = totals.get(cell, _NONE).plus(_sums(period, bucket, metric, count))
        for bucket, count in period.users.items():
            users[owner(period, bucket)] = users.get(owner(period, bucket), 0) + count

    gains = []
    for period in periods:
        gain = replace(period, readings={}, users={}, sizes={}, counts={})
        for bucket, metric in period.cells():
            cell, like = (owner(period, bucket), metric), period.readings[bucket][metric]
            before = totals.get(cell, _NONE)
            totals[cell] = now = _sums(period, bucket, metric, period.counts.get((bucket, metric)))
            if now.n != before.n or not math.isclose(now.total, before.total):
                where = f"{metric} of {period.name(bucket)} in {period}"
                reading = _reading(now.plus(before, -1), like, where)
                gain.readings.setdefault(bucket, {})[metric] = reading
                gain.sizes[bucket, metric] = now.n - before.n
        for bucket, count in period.users.items():
            joined = count - users.get(owner(period, bucket), 0)
            if not count or (bucket in gain.readings and joined > 0):
                gain.users[bucket] = max(joined, 0)
            users[owner(period, bucket)] = count
        gains.append(gain)
    return gains


def _sums(period: Period, bucket: int, metric: str, n: float | None) -> _Sums:
    reading = period.readings[bucket][metric]
    if isinstance(reading, Rate):
        return _Sums(reading.trials, reading.successes, reading.successes)
    if n is None:
        raise TunerError(
            f"Cannot subtract {metric} in {period}: that needs a plain mean with its count. Put "
            "every day's totals in one table, export each day alone, or use --cumulative latest."
        )
    mean, error, _ = summarise(reading)
    return _Sums(n, n * mean, n * (n - 1) * error * error + n * mean * mean)


def _reading(sums: _Sums, like: Reading, where: str) -> Reading:
    n, total, squares = sums
    deviations = squares - total * total / n if n > 0 else -math.inf
    if n <= 0 or deviations < -1e-6 * squares or (isinstance(like, Rate) and not 0 <= total <= n):
        raise TunerError(f"{where} is not the total before it plus new observations. {_USE_LATEST}")
    if isinstance(like, Rate):
        return Rate(round(total), round(n))
    if n > 1 and deviations > 0:
        return total / n, math.sqrt(deviations / (n * (n - 1)))
    return total / n
