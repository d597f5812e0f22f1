"""From readings to the data that a GP is fitted to: unit scale, and more is better.

With a control, the GP's function is the difference from control: an exact zero pins it there,
and every round has an offset of its own. Without one, it is the metric itself.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from bayesopt.arrays import Array, Indices, Mask
from bayesopt.gp import Counts, Data
from bayesopt.warping import LogGap, LogOdds, Tamed, Warp
from tuners.core.history import CONTROL, NO_ROUND, Column, Table
from tuners.models.levels import Level, levelled, spread

DIGITS = 7  # data are rounded, so that a change of units or level cannot change a proposal
CLIFF = 8.0  # a loss of more than this many typical differences from control is tamed
WILD = 100.0  # a reading this many times farther out than the others would hide their differences
STRAIGHT = 30.0  # a bend that leaves all but outliers as they are


@dataclass(frozen=True)
class Scaled:
    data: Data
    warp: Warp  # from the metric, at the control's mean level, to the values in `data`
    level: Level | None = None
    counts: Counts | None = None
    log_jacobian: float = 0.0


def absolute(table: Table, column: Column, sign: int, bend: float) -> Scaled:
    rounds = _offset_rounds(table.rounds)
    if (column.counts > 0).all():
        pooled = column.means @ column.counts / column.counts.sum()
        return _rates(table, column, sign, rounds, pooled)
    warp = LogGap.of(column.means, STRAIGHT if rounds.max() >= 0 else bend, sign)
    slope = warp.slope(column.means)
    values, errors = warp.forward(column.means), column.errors * slope
    errors = np.where(_sunk(column, warp) & (errors > 0), np.abs(values) / 3, errors)
    data = _data(table, values, errors, rounds)
    return Scaled(data, warp, log_jacobian=float(np.log(slope * abs(warp.typical_gap)).sum()))


def relative(table: Table, column: Column, sign: int, control: Array, is_goal: bool) -> Scaled:
    rounds = table.rounds - NO_ROUND
    if (column.counts > 0).all():
        scaled = _relative_rates(table, column, sign, rounds)
    else:
        level, column = levelled(table, column)
        warp = _tamed(column, level, sign)
        values, errors = warp.forward(column.means), column.errors * warp.slope(column.means)
        errors = np.where(_sunk(column, warp) & is_goal, np.abs(values) / 3, errors)
        scaled = Scaled(_data(table, values, errors, rounds), warp, level)
    return replace(scaled, data=scaled.data + Data.of(control[None], np.zeros(1), errors=0))


def floor(warp: Warp) -> float:
    """The warped value of everything that is simply very bad, with room for rounding."""
    return float(warp.forward(np.array([-np.inf, np.inf])).min()) + 10.0**-DIGITS


def _sunk(column: Column, warp: Warp) -> Mask:
    """Readings surely on the warp's floor. They get a loose error of their own: with a tight one
    the cliff would be learned as noise everywhere, and with theirs it would not be learned."""
    values = warp.forward(column.means)
    depth = np.abs(column.means - warp.backward(values))
    return np.asarray((values < floor(warp)) & ~(column.errors > depth / 2))


def typical_size(sizes: Array) -> float:
    """The lower quartile of those above 0, which is ordinary even if half are outliers."""
    return float(np.quantile(sizes[sizes > 0], 0.25, method="lower")) if sizes.any() else 1.0


def _tamed(column: Column, level: Level, sign: int) -> Tamed:
    gains = sign * (column.means - level.mean)
    cliff = WILD * max(typical_size(np.abs(gains)), gains.max())
    ordinary = gains >= -cliff  # so that the medians hold even if half fell off it
    sizes, errors = np.abs(gains[ordinary & (gains != 0)]), column.errors[ordinary]
    typical = float(np.median(sizes)) if len(sizes) else abs(level.mean) or 1.0
    noise = float(np.median(np.nan_to_num(errors)))
    edge = CLIFF * max(typical, noise, float(gains.max()) / 2)
    scale = spread(np.maximum(gains, -edge), errors) or typical
    return Tamed(level.mean, sign * scale, edge / scale)


def _relative_rates(table: Table, column: Column, sign: int, rounds: Indices) -> Scaled:
    means, _, trials = column.rows(table.trials == CONTROL)
    pooled = _smoothed(column.means @ column.counts / column.counts.sum(), column.counts.sum())
    # One imagined success at the pooled rate keeps a control with none above zero.
    base = float((means @ trials + 1) / (trials.sum() + 1 / pooled))
    scaled = _rates(table, column, sign, rounds, base)
    assert scaled.counts
    successes, failures = (
        np.append(c, 0) for c in (scaled.counts.successes, scaled.counts.failures)
    )
    counts = replace(scaled.counts, successes=successes, failures=failures)
    level = Level(base, 0.0 if means.any() or not len(means) else base)  # no percentage of nothing
    return replace(scaled, level=level, counts=counts)


def _rates(table: Table, column: Column, sign: int, rounds: Indices, base: float) -> Scaled:
    """Counts as Gaussian log odds, by one Newton step from a rate shrunk towards `base`.

    The plain empirical logit would credit a small bucket with half a success that it never had.
    """
    rates, _, trials = column
    base = _smoothed(base, trials.sum())
    strength = 2 / min(base, 1 - base)
    shrunk = (rates * trials + strength * base) / (trials + strength)
    slope = shrunk * (1 - shrunk)
    odds, errors = logit(shrunk) + (rates - shrunk) / slope - logit(base), (trials * slope) ** -0.5
    warp = LogOdds(float(logit(base)), sign * spread(odds, errors))
    counts = Counts(rates * trials, (1 - rates) * trials, warp.centre, warp.scale)
    return Scaled(_data(table, odds / warp.scale, errors / warp.scale, rounds), warp, None, counts)


def _smoothed(rate: float, trials: float) -> float:
    return float(np.clip(rate, 0.5 / (trials + 1), 1 - 0.5 / (trials + 1)))


def _offset_rounds(rounds: Indices) -> Indices:
    """With no control, the latest round sets the level; a lone reading is taken at face value."""
    if rounds.max() == NO_ROUND:
        return rounds
    _, index, sizes = np.unique(rounds, return_inverse=True, return_counts=True)
    rounds = np.where(sizes[index] > 1, rounds, NO_ROUND)
    return rounds if rounds.min() == NO_ROUND else np.where(rounds < rounds.max(), rounds, NO_ROUND)


def _data(table: Table, values: Array, errors: Array, rounds: Indices) -> Data:
    # An error of zero still leaves room for the extra noise that contradictory readings need.
    errors = np.clip(np.abs(errors).round(DIGITS), 10.0**-DIGITS, 1e6)
    return Data.of(table.points, values.round(DIGITS), errors, rounds)
