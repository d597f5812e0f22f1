"""Taking the day out of the readings: every round as if it had run at one level."""

from typing import NamedTuple

import numpy as np

from bayesopt.arrays import Array, Indices, Mask
from tuners.core.goals import Guardrail
from tuners.core.history import CONTROL, Column, Table

BROKEN = 8.0  # a control reading this many usual gaps from the rest is not a day effect
PRECISE = 0.1  # a control reading within this relative error can stand for its round's scale
STEADY = 0.7  # levels whose logarithms vary less than this are taken to multiply, as most do


class Level(NamedTuple):
    """Where a metric lies under the control, over all rounds."""

    mean: float
    gives_percentages: bool = False  # whether it keeps clear of zero
    multiplies: bool = False  # whether a day scales the differences between buckets too
    extremes: tuple[float, ...] = ()  # on the quietest and the busiest day

    def lift(self, values: Array) -> Array:
        """From the metric's own units to percent over the control."""
        return 100 * ((values - self.mean) / (abs(self.mean) or 1.0))

    def moved(self, levels: Array, errors: Array, gains: Array) -> "Level":
        """For a control that would have added `gains`, at the mean level, to these `levels`."""
        levels = levels + gains * (levels / self.mean if self.multiplies else 1)
        mean = float(levels.mean())
        return self._replace(mean=mean, extremes=_extremes(mean, levels, errors))

    def bound(self, rail: Guardrail) -> float:
        """What the metric must reach at the mean level. An absolute bound is tighter there than as
        written, since it must hold on the quietest and the busiest day too."""
        bound, sign = rail.bound, rail.sign
        if rail.relative:
            return self.mean + abs(self.mean) * (bound / 100)
        bounds = [
            bound * (self.mean / level) if self.multiplies else bound - (level - self.mean)
            for level in self.extremes
        ]
        return sign * max(sign * each for each in [bound, *bounds])


def at_level(table: Table, metric: str) -> tuple[Level, Column]:
    """`levelled`, for every row of a table; NaN where a row has no usable reading."""
    column = table.column(metric)
    read = usable_rows(table, column)
    if not len(read):
        return Level(0.0), column.rows(read).placed(read, len(table.trials))
    level, usable = levelled(table.rows(read), column.rows(read))
    return level, usable.placed(read, len(table.trials))


def lifts(table: Table, metric: str) -> Column:
    """In percent over the control of the same round."""
    level, (means, errors, counts) = at_level(table, metric)
    return Column(level.lift(means), 100 * (errors / (abs(level.mean) or 1.0)), counts)


def usable_rows(table: Table, column: Column) -> Indices:
    """The rows with a reading, less any of the control that is far from both its other rounds and
    its own round's arms. That bucket was broken, and would pass for a lift of every arm.
    """
    is_control = table.trials == CONTROL
    read = np.where(is_control, np.isfinite(column.means), ~np.isnan(column.means))
    read &= table.comparable | is_control
    controls, arms = np.flatnonzero(read & is_control), read & ~is_control
    if len(controls) >= 3 and arms.any():
        gaps = np.abs(column.means - np.median(column.means[controls]))
        usual = max(np.median(gaps[controls]), np.median(gaps[arms]))
        for row in controls[gaps[controls] > BROKEN * usual]:
            beside = gaps[arms & (table.rounds == table.rounds[row])]
            read[row] = not usual or not len(beside) or np.median(beside) > gaps[row] / 4
    return np.flatnonzero(read)


def levelled(table: Table, column: Column) -> tuple[Level, Column]:
    """The readings as if every round had run at the control's mean level.

    A round's level is its control's reading, or failing that the mean of its buckets.
    """
    _, index = np.unique(table.rounds, return_inverse=True)
    finite, is_control = np.isfinite(column.means), table.trials == CONTROL
    levels = _means(index, np.where(finite, column.means, 0), finite)
    levels[index[is_control]] = column.means[is_control]
    known = np.unique(index[is_control] if is_control.any() else index)
    errors = np.zeros(len(levels))
    errors[index[is_control]] = np.nan_to_num(column.errors[is_control])

    mean, gaps = float((levels[known] / len(known)).sum()), column.means - levels[index]
    clear = _is_clear_of_zero(mean, levels[known], errors[known], column.means[finite])
    sizes = _means(index, np.abs(gaps) + np.nan_to_num(column.errors), finite)
    multiplies = (
        clear
        and bool((np.sign(mean) * levels * PRECISE > errors).all())
        and _scales_with(sizes, np.abs(levels))
    )
    factors = (mean / levels)[index] if multiplies else 1.0
    level = Level(mean, clear, multiplies, _extremes(mean, levels[known], errors[known]))
    return level, Column(mean + gaps * factors, column.errors * factors, column.counts)


def _means(groups: Indices, values: Array, counted: Mask) -> Array:
    sizes = np.maximum(np.bincount(groups, counted), 1)
    return np.asarray(np.bincount(groups, np.where(counted, values, 0) / sizes[groups]))


def _is_clear_of_zero(mean: float, levels: Array, errors: Array, readings: Array) -> bool:
    error = np.hypot.reduce(errors, initial=0) / len(errors)
    if not error and readings.min(initial=0) < 0 < readings.max(initial=0):
        # A bare number may be zero but for noise.
        error = np.quantile(np.abs(readings - mean)[readings != mean], 0.1, method="lower") / 20
    return bool(abs(mean) > 2 * error and (np.sign(levels) != -np.sign(mean)).all())


def _scales_with(sizes: Array, levels: Array) -> bool:
    """Whether the differences within rounds are more alike once divided by their levels."""
    if np.log(levels).std() < STEADY or (sizes > 0).sum() < 2:
        return True
    sizes, levels = np.log(sizes[sizes > 0]), np.log(levels[sizes > 0])
    return bool((sizes - levels).var() < sizes.var())


def _extremes(mean: float, levels: Array, errors: Array) -> tuple[float, ...]:
    """The lowest and the highest level, each shrunk by the share of their scatter that is noise."""
    scatter = np.hypot.reduce(levels - mean, initial=0)
    real = max(0.0, 1 - (np.hypot.reduce(errors, initial=0) / scatter) ** 2) if scatter else 0.0
    return tuple(float(mean + real * (each - mean)) for each in (levels.min(), levels.max()))
