"""Questions about the raw results, which need no model."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bayesopt.arrays import Indices
from bayesopt.gp.kernels import squared_distances
from tuners.core.history import CONTROL, Column, History, Table
from tuners.core.readings import pooled
from tuners.models.levels import lifts


def goal_column(history: History, table: Table) -> Column:
    """The goal for each row, signed so that more is better. With a control, a sum is of lifts."""
    column = lifts if history.space.control else Table.column
    weights = history.goals.weights
    return _weighted_sum((weights[metric], column(table, metric)) for metric in weights)


def best_row(history: History, *, with_control: bool = True) -> int | None:
    """The observation with the best reading among those that come nearest to every guardrail."""
    return history.cached(("best row", with_control), lambda: _best_row(history, with_control))


@np.errstate(all="ignore")
def _best_row(history: History, with_control: bool) -> int | None:
    table = history.table()
    goal = goal_column(history, table).means
    shortfall = np.zeros(len(goal))
    for rail in history.goals.guardrails:
        means = (lifts(table, rail.metric) if rail.relative else table.column(rail.metric)).means
        if np.isfinite(means).any():
            gaps = np.maximum(0, rail.sign * (rail.bound - means))
            # Any breach is worse than no reading, however small beside the largest.
            shortfall += np.nan_to_num(gaps / (np.nanmax(gaps) or 1.0) + (gaps > 0), nan=0.5)
    for row in np.lexsort((-goal, shortfall)).tolist():
        trial_id = int(table.trials[row])
        eligible = history.space.allows(history.params(trial_id)) if trial_id else with_control
        if eligible and np.isfinite(goal[row]):
            return int(row)
    return None


def modelled_table(history: History, count: int) -> Table:
    """At most about `count` rows, which lose nothing if the results are of a few arms."""
    table = history.table()
    if len(table.trials) <= count:
        return table
    groups: dict[tuple[int, bool, bytes], list[int]] = {}
    for row, (round_index, readings) in enumerate(zip(table.rounds, table.readings, strict=True)):
        key = int(round_index), bool(readings), table.points[row].tobytes()
        groups.setdefault(key, []).append(row)
        if len(groups) > count:
            return table.rows(informative_rows(history, count))
    pools = [pooled([table.readings[row] for row in rows]) for rows in groups.values()]
    return replace(table.rows(np.array([rows[-1] for rows in groups.values()])), readings=pools)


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


def _weighted_sum(terms: Iterable[tuple[float, Column]]) -> Column:
    """The errors add as if independent, since no platform reports their covariance."""
    weights, columns = zip(*terms, strict=True)
    means, errors, _ = np.moveaxis(np.array(columns), 1, 0) * np.array(weights)[:, None]
    return Column(means.sum(axis=0), np.hypot.reduce(errors, initial=0), np.nan * means[0])
