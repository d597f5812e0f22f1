"""Results in order of merit, which is all that population methods know of them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesopt.arrays import Array
from bayesopt.fronts import standing
from tuners.core.history import History
from tuners.core.readings import summarise
from tuners.models.levels import at_level, lifts
from tuners.models.projection import search_table
from tuners.models.results import each_guardrail

CAUTION = 1.0  # standard errors taken off a goal, so that a vague reading cannot win by luck
LENIENCE = 1.4  # standard errors by which a reading may miss a guardrail: about one of its lift


class Ranking(NamedTuple):
    """Best first. Failures, and rows with no reading of the goal, rank last and are left out."""

    rows: list[int]  # of `history.observations`
    trials: list[int]
    flat: bool  # whether nothing tells them apart


def rank(history: History, rows: Sequence[int]) -> Ranking:
    """By shortfall from the guardrails, then by the goal; among equals, the later row first.

    Several goals rank front by front, and the emptier parts of a front first.
    A trial read in several rounds stands once, by the last of its `rows`.
    """
    observations = history.observations
    latest = {observations[row].trial: row for row in rows}
    rows = [row for i, row in latest.items() if not i or history.trial(i).state != "failed"]
    rows.reverse()
    if history.space.control or history.rounds:
        merits = history.cached("merits", lambda: _merits_by_round(history))[:, rows]
    else:
        merits = _merits(history, rows, by_round=False)
    shortfall, goal = merits[0], merits[1:].sum(axis=0)
    if history.goals.separate:
        for group in (shortfall == 0, shortfall > 0):  # a row in breach pushes none off the front
            read = group & np.isfinite(goal)
            goal[read] = standing(merits[1:, read].T)
    order = np.lexsort((-goal, shortfall))
    order = order[np.isfinite(goal[order])].tolist()
    flat = not order or all(merit[order[0]] == merit[order[-1]] for merit in (goal, shortfall))
    rows = [rows[place] for place in order]
    return Ranking(rows, [observations[row].trial for row in rows], flat)


def _merits_by_round(history: History) -> Array:
    return _merits(history, range(len(history.observations)), by_round=True)


def _merits(history: History, rows: Sequence[int], by_round: bool) -> Array:
    """The summed shortfall from the guardrails, then each metric's part in the goal.

    A missing reading is no pass.
    """
    merits, shortfall = [], np.zeros(len(rows))
    for metric, weight in history.goals.weights.items():
        means, errors = _lifts(history, metric) if by_round else _readings(history, rows, metric)
        merits.append(weight * means - CAUTION * abs(weight) * errors)
    for rail in each_guardrail(history):
        metric = rail.metric
        means, errors = (
            _lifts(history, metric) if rail.relative else _readings(history, rows, metric)
        )
        gaps = np.clip(-rail.slack(means) - LENIENCE * errors, 0, 1e300)
        # In units of the largest gap, since each guardrail has units of its own.
        shortfall += np.nan_to_num(gaps / (np.fmax.reduce(gaps, initial=0) or 1.0), nan=1.0)
    return np.array([shortfall, *merits])


def _readings(history: History, rows: Sequence[int], metric: str) -> tuple[Array, Array | float]:
    """Means, NaN where missing, and standard errors, 0 where unknown."""
    if history.curves:
        means, errors, _ = search_table(history).rows(np.array(rows, dtype=int)).column(metric)
        return means, np.nan_to_num(errors)
    cells = [history.observations[row].readings.get(metric, math.nan) for row in rows]
    if set(map(type, cells)) <= {float}:
        return np.array(cells), 0.0
    means, errors, _ = np.array([summarise(cell) for cell in cells]).T
    return means, np.nan_to_num(errors)


def _lifts(history: History, metric: str) -> tuple[Array, Array]:
    """For every row, the percent lift over its round's control, or else the levelled reading."""
    table = history.table()
    means, errors, _ = lifts(table, metric) if history.space.control else at_level(table, metric)[1]
    return means, np.nan_to_num(errors)
