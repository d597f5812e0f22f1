"""Readings that claim more certainty than their users can give."""

import math
from collections import defaultdict
from collections.abc import Iterator

from tuners.ab.ledger import Ledger
from tuners.core.history import CONTROL
from tuners.core.periods import Period
from tuners.core.readings import Rate, Reading, summarise

FEW_USERS = 30  # too few to show their own spread, or to stand for everyone
FEW_TRIALS = 5  # of a rate whose users are not counted; its spread follows from its value
DWARFED = 10  # times fewer than in the largest bucket
TOO_TIGHT = 20  # times less spread than in the largest bucket

_TOO_FEW = "So few users say nothing of the weights. Check the assignment."
_NO_SPREAD = "An error of 0, beside others that are not, cannot be true. Give the count of users."
_NO_CONTROL = "The control's reading was left out, so there is nothing to compare with."


def keep_credible(period: Period, ledger: Ledger, *, has_control: bool, widen: bool) -> None:
    """Leave out a handful of users: they return every day, and their luck would add up to a win.

    With `widen`, a bucket that shows too little spread of its own gets the largest bucket's.
    """
    by_metric: dict[str, dict[int, Reading]] = defaultdict(dict)
    for bucket, metric in period.cells():
        by_metric[metric][bucket] = period.readings[bucket][metric]
    for metric, readings in by_metric.items():
        sizes = {b: size for b in readings if (size := _size(period, b, metric)) is not None}
        reasons = dict(_doubts(period, readings, sizes, has_control))
        if CONTROL in reasons:
            reasons = dict.fromkeys(readings, _NO_CONTROL) | reasons
        for bucket, reason in reasons.items():
            ledger.leave_out_reading(period, bucket, metric, reason)
            del period.readings[bucket][metric]
        if widen:
            counted = {b: size for b, size in sizes.items() if size and b not in reasons}
            _lend_spread(period, metric, counted, FEW_USERS if has_control else 2)
    period.readings = {bucket: row for bucket, row in period.readings.items() if row}


def _size(period: Period, bucket: int, metric: str) -> float | None:
    reading = period.readings[bucket][metric]
    return period.sizes.get((bucket, metric), reading.trials if isinstance(reading, Rate) else None)


def _doubts(
    period: Period, readings: dict[int, Reading], sizes: dict[int, float], has_control: bool
) -> Iterator[tuple[int, str]]:
    """The buckets whose readings of one metric cannot be used, and why."""
    dwarfed = max(sizes.values(), default=0) / DWARFED
    has_errors = any(summarise(reading)[1] > 0 for reading in readings.values())
    for bucket, reading in readings.items():
        size, is_certain = sizes.get(bucket), has_control and _is_certain(reading)
        if size is None:
            if is_certain and has_errors and bucket != CONTROL:
                yield bucket, _NO_SPREAD
        elif isinstance(reading, Rate):  # without a control, this is a bandit's cold arm
            few = FEW_TRIALS if size == reading.trials and bucket not in period.users else FEW_USERS
            if has_control and size < min(few, dwarfed):
                yield bucket, _TOO_FEW
        elif 1 <= size < FEW_USERS:  # a count below 1 is a share of the traffic
            shows_no_spread = (has_control and size == 1) or (is_certain and not has_errors)
            if size < dwarfed or shows_no_spread:
                yield bucket, _TOO_FEW


def _is_certain(reading: Reading) -> bool:
    """Whether it claims no error. Only a metric that nobody has any of can truly have none."""
    return isinstance(reading, tuple) and reading[0] != 0 and reading[1] == 0


def _lend_spread(period: Period, metric: str, sizes: dict[int, float], few: int) -> None:
    readings = {b: r for b in sizes if isinstance(r := period.readings[b][metric], tuple)}
    spreads = {b: error * math.sqrt(sizes[b]) for b, (_, error) in readings.items()}
    lender = max((b for b in spreads if spreads[b]), key=sizes.__getitem__, default=None)
    if lender is None:
        return
    for bucket, (mean, error) in readings.items():
        if 1 <= sizes[bucket] < few or spreads[bucket] < spreads[lender] / TOO_TIGHT:
            lent = spreads[lender] / math.sqrt(sizes[bucket])
            period.readings[bucket][metric] = mean, max(error, lent)
