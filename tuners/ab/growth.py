"""How buckets grow from round to round, which tells running totals from separate days."""

import math
from collections.abc import Iterable
from itertools import pairwise
from statistics import NormalDist, median

from tuners.advice.scatter import Scatter
from tuners.advice.split import CERTAIN, MATERIAL
from tuners.core.history import CONTROL
from tuners.core.periods import Period
from tuners.core.readings import Rate, Reading, summarise

SUSPECT_GROWTH = 1.5  # in every bucket, with no fall on the way
SUSPECT_PEAK = 2.5  # times the largest other round, where traffic is known to rise and fall
SUSPECT_CHANCE = 1e-3  # of independent rounds agreeing so closely
SPLIT_CHANGE = 1.1  # the factor by which a bucket's share of newcomers may be off its old share
ESTIMATED = 1.5  # how far off a size may be that was worked out from a mean and its error


def by_seat(periods: list[Period]) -> list[Period]:
    """The rounds with one id for each named bucket, which keeps its users whatever it serves."""
    ids: dict[str, int] = {}
    seated = []
    for period in periods:
        first = {trial: ids.setdefault(name, trial) for trial, name in period.buckets.items()}
        seated.append(period.renumbered(first) if first else period)
    return seated


def growing_run(periods: list[Period]) -> list[Period]:
    """The last rounds, back to where some bucket shrank; or only the last, if none of them grew."""
    start, grew = len(periods) - 1, False
    while start > 0 and (factor := _own_growth(periods[start - 1], periods[start])) >= 1:
        start, grew = start - 1, grew or factor > 1  # totals stand still once enrolment ends
    return periods[start:] if grew else periods[-1:]


def suspect_run(periods: list[Period], first_new: int) -> list[Period]:
    """Rounds that look like running totals and reach `first_new`: growing, and fast or too alike.

    Totals never fall but to start again, so where traffic dips, a rise is only the next rise.
    """
    steps = [_own_growth(*pair) for pair in pairwise(periods)]
    starts = [0, *(place for place, step in enumerate(steps, 1) if not step >= 1)]
    runs = [range(*ends) for ends in pairwise([*starts, len(periods)])]
    rises = [math.prod(steps[run.start : run.stop - 1]) for run in runs]
    dips = any(
        _dips(periods[run.stop - 1], periods[run.stop], rise if len(run) > 2 else 1)
        for run, rise in zip(runs[:-1], rises, strict=False)
    )
    for run, rise in zip(runs, rises, strict=True):
        if run.stop <= first_new or rise <= 1:
            continue
        rounds, others = periods[run.start : run.stop], periods[: run.start] + periods[run.stop :]
        if not dips and (rise >= SUSPECT_GROWTH or too_alike(rounds)):
            return rounds
        if rise >= SUSPECT_GROWTH and not any(growth(p, rounds[-1]) < SUSPECT_PEAK for p in others):
            return rounds
    return []


def too_alike(periods: list[Period]) -> bool:
    """Whether the lifts move less from round to round than those of separate users would."""
    lifts = Scatter.within([each.lift(*cell) for each in periods] for cell in periods[-1].cells())
    return lifts.ratio < 1 and lifts.chance < SUSPECT_CHANCE


def growth(earlier: Period, later: Period) -> float:
    """The least that any bucket in both rounds grew by; NaN if there is no telling."""
    return min(_growths(earlier, later).values(), default=math.nan)


def growth_of_newcomers(earlier: Period, later: Period) -> float:
    """How much larger the new trials are than the old: growth that is real traffic. 0 if none."""
    by_users = _has_users(earlier, later)
    old = [_size(earlier, bucket, by_users) for bucket in earlier.readings if bucket != CONTROL]
    new = [_size(later, b, by_users) for b in later.readings.keys() - earlier.readings - {CONTROL}]
    return min(new) / min(old) if old and new else 0.0


def is_counted(*periods: Period) -> bool:
    """Whether the rounds' sizes are counts, and not estimates."""
    rates = (isinstance(p.readings[b][m], Rate) for p in periods for b, m in p.cells())
    return _has_users(*periods) or all(rates)


def reading_size(reading: Reading) -> float:
    """A rate's trials, or else what is proportional to the users: (mean / error) ** 2."""
    mean, error, trials = summarise(reading)
    return trials if trials > 0 or not error > 0 else mean / error * mean / error


def split_changed(earlier: Period, later: Period) -> bool:
    """Whether those who joined between two totals were split unlike those before them."""
    factors = _growths(earlier, later)
    if not is_counted(earlier, later):
        return max(factors.values(), default=1) > ESTIMATED * min(factors.values(), default=1)
    by_users = _has_users(earlier, later)
    if by_users:
        old = {b: count for b, count in earlier.users.items() if b in later.users}
        new = {b: max(later.users[b] - count, 0) for b, count in old.items()}
    else:
        old = {bucket: _size(earlier, bucket, by_users) for bucket in factors}
        new = {bucket: max(factors[bucket] - 1, 0) * size for bucket, size in old.items()}
    before, joined = sum(old.values()), sum(new.values())
    if not (before and joined):
        return False
    allowed = SPLIT_CHANGE if by_users else SPLIT_CHANGE**3  # impressions come in clusters
    for bucket, size in old.items():
        was, now, share = (
            size / before,
            new[bucket] / joined,
            (size + new[bucket]) / (before + joined),
        )
        error = math.sqrt(share * (1 - share) * (1 / before + 1 / joined))
        is_material = max(was, now) > allowed * min(was, now) and abs(share - was) > MATERIAL * was
        if is_material and error and NormalDist().cdf(-abs(now - was) / error) < CERTAIN:
            return True
    return False


def _dips(earlier: Period, later: Period, rise: float) -> bool:
    """Whether the same buckets all shrank, but not as totals do that rose and then start again."""
    factors = _growths(earlier, later).values()
    if not factors or earlier.readings.keys() != later.readings.keys():
        return False
    fell = max(factors) < (0.99 if is_counted(earlier, later) else 1 / SPLIT_CHANGE)
    return fell and not (rise >= SUSPECT_GROWTH and max(factors) < 0.5)


def _growths(earlier: Period, later: Period) -> dict[int, float]:
    by_users = _has_users(earlier, later)
    factors = {}
    for bucket in earlier.readings.keys() & later.readings.keys():
        metrics = earlier.readings[bucket].keys() & later.readings[bucket].keys()
        before, after = (_size(each, bucket, by_users, metrics) for each in (earlier, later))
        factors[bucket] = after / before
    return {bucket: factor for bucket, factor in factors.items() if not math.isnan(factor)}


def _own_growth(earlier: Period, later: Period) -> float:
    return growth(earlier, later) / max(growth_of_newcomers(earlier, later), 1)


def _size(
    period: Period, bucket: int, by_users: bool, metrics: Iterable[str] | None = None
) -> float:
    if by_users:
        return period.users[bucket] or math.nan
    row = period.readings[bucket]
    sizes = [reading_size(row[metric]) for metric in (row if metrics is None else metrics)]
    return median([size for size in sizes if size > 0] or [math.nan])


def _has_users(*periods: Period) -> bool:
    return all(period.readings.keys() <= period.users.keys() for period in periods)
