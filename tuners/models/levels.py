"""Taking the day out of the readings: every round as if it had run at one level."""

from typing import NamedTuple

import numpy as np

from bayesopt.arrays import Array, Indices
from tuners.core.history import CONTROL, Column, Table

BROKEN = 8.0  # a control reading this many usual gaps from the rest is not a day effect
PRECISE = 0.1  # a control reading within this relative error stands for its round's level


class Level(NamedTuple):
    """The control's mean over the rounds, and the standard error of that mean."""

    mean: float
    error: float

    @property
    def gives_percentages(self) -> bool:
        return abs(self.mean) > 2 * self.error

    def lifted(self, percent: float) -> float:
        return self.mean + abs(self.mean) * percent / 100


def usable_rows(table: Table, column: Column) -> Indices:
    """The rows with a reading, less any of the control that is far from both its other rounds and
    its own round's arms. That bucket was broken, and would pass for a lift of every arm.
    """
    read = np.isfinite(column.means)
    controls = np.flatnonzero(read & (table.trials == CONTROL))
    arms = read & (table.trials != CONTROL)
    if len(controls) >= 3 and arms.any():
        gaps = np.abs(column.means - np.median(column.means[controls]))
        usual = max(np.median(gaps[controls]), np.median(gaps[arms]))
        for row in controls[gaps[controls] > BROKEN * usual]:
            beside = gaps[arms & (table.rounds == table.rounds[row])]
            read[row] = not usual or not len(beside) or np.median(beside) > gaps[row] / 4
    return np.flatnonzero(read)


def levelled(table: Table, column: Column) -> tuple[Level, Column]:
    """The readings as if every round had run at the control's mean level.

    Day effects multiply, so each round is rescaled if its level is known well, and else shifted.
    """
    level = _level(table, column)
    _, index = np.unique(table.rounds, return_inverse=True)
    levels = np.bincount(index, column.means) / np.bincount(index)  # for a round with no control
    is_control = table.trials == CONTROL
    levels[index[is_control]] = column.means[is_control]
    noise = np.zeros(len(levels))
    np.maximum.at(noise, index[is_control], np.nan_to_num(column.errors[is_control]))
    steady = level.gives_percentages & (noise <= PRECISE * abs(levels)) & (levels * level.mean > 0)
    factors = np.where(steady, level.mean / np.where(steady, levels, 1), 1)[index]
    means = level.mean + (column.means - levels[index]) * factors
    return level, Column(means, column.errors * factors, column.counts)


def at_level(table: Table, metric: str) -> tuple[Level, Column]:
    """`levelled`, for every row of a table; NaN where a row has no usable reading."""
    column = table.column(metric)
    read = usable_rows(table, column)
    if not len(read):
        return Level(0.0, 0.0), column
    level, usable = levelled(table.rows(read), column.rows(read))
    return level, usable.placed(read, len(table.trials))


def lifts(table: Table, metric: str) -> Column:
    """In percent over the control of the same round."""
    level, (means, errors, counts) = at_level(table, metric)
    unit = abs(level.mean) / 100 or 1.0
    return Column((means - level.mean) / unit, errors / unit, counts)


def _level(table: Table, column: Column) -> Level:
    is_control = table.trials == CONTROL
    means, errors, _ = column.rows(is_control) if is_control.any() else column
    if np.isnan(errors).any():
        errors = np.full(len(means), spread(means, np.zeros(1)))
        if column.means.min() < 0 < column.means.max():  # a lone number may be zero but for noise
            errors = errors.clip(np.median(np.abs(column.means - means.mean())) / 20)
    return Level(float(means.mean()), float(np.hypot.reduce(errors, initial=0) / len(means)))


def spread(values: Array, errors: Array) -> float:
    largest = float(np.abs(values).max()) or 1.0  # squares of the values themselves could overflow
    return max(largest * float((values / largest).std()), float(np.median(np.nan_to_num(errors))))
