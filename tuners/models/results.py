"""Questions about the raw results, which need no model."""

import numpy as np

from bayesopt.arrays import Indices
from bayesopt.kernels import squared_distances
from tuners.history import CONTROL, Column, History, Table
from tuners.models import scaling


def goal_column(history: History, table: Table) -> Column:
    """The goal for each row, signed so that more is better. With a control, a sum is of lifts."""
    terms = []
    for metric, weight in history.goals.weights.items():
        column = table.column(metric)
        read = np.flatnonzero(np.isfinite(column.means))
        if history.space.control and len(read):
            level, levelled = scaling.levelled(table.rows(read), column.rows(read))
            unit = abs(level.mean) / 100 or 1.0
            column.means[read] = (levelled.means - level.mean) / unit
            column.errors[read] = levelled.errors / unit
        terms.append((weight, column))
    return scaling.weighted_sum(terms)


def best_row(history: History, *, with_control: bool = True) -> int | None:
    """The observation with the best reading among those that come nearest to every guardrail."""
    return history.cached(("best row", with_control), lambda: _best_row(history, with_control))


def _best_row(history: History, with_control: bool) -> int | None:
    table = history.table()
    goal = goal_column(history, table).means
    shortfall = np.zeros(len(goal))
    for rail in history.goals.guardrails:
        means = table.column(rail.metric).means
        if not rail.relative and np.isfinite(means).any():
            gaps = np.maximum(0, rail.sign * (rail.bound - means))
            shortfall += np.nan_to_num(gaps / (np.nanmax(gaps) or 1.0), nan=1e-9)
    for row in np.lexsort((-goal, shortfall)).tolist():
        trial_id = int(table.trials[row])
        eligible = history.space.allows(history.params(trial_id)) if trial_id else with_control
        if eligible and np.isfinite(goal[row]):
            return int(row)
    return None


def informative_rows(history: History, count: int) -> Indices:
    """The latest rounds; or else the rows nearest the best, and an even sample of the others."""
    table = history.table()
    size, best = len(table.trials), best_row(history)
    if history.rounds or best is None or size <= count:
        return np.arange(size)[-count:]
    by_distance = np.argsort(squared_distances(table.points, table.points[[best]])[:, 0])
    near, far = by_distance[: count // 2], np.sort(by_distance[count // 2 :])
    sample = far[np.linspace(0, len(far) - 1, count - len(near)).astype(int)]
    return np.union1d(np.concatenate([near, sample]), np.flatnonzero(table.trials == CONTROL))
