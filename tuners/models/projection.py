"""What stopped trials would have come to. The search reads this; no advice may."""

from dataclasses import replace

import numpy as np

from tuners.core.curves import Curve
from tuners.core.history import History, Table
from tuners.core.readings import Readings

NEIGHBOURS = 3
MOST_FINISHED = 100  # the latest, among which neighbours are sought


def search_table(history: History) -> Table:
    """`history.table()`, with a projected result in the row of each stopped trial.

    This is the one place where the search gets values that compare stopped and finished trials.
    """
    if not history.curves:
        return history.table()
    return history.cached("search table", lambda: _search_table(history))


def _search_table(history: History) -> Table:
    table, metric = history.table(), history.goals.metrics[0]
    sign, results = history.goals.direction(metric), _projected(history)
    readings: list[Readings] = [
        {metric: sign * results[trial]} if trial in results else row
        for trial, row in zip(table.trials.tolist(), table.readings, strict=True)
    ]
    return replace(table, readings=readings)


def _projected(history: History) -> dict[int, float]:
    """Each stopped trial gains what the finished ones most like it gained from the same step."""
    finished: list[Curve] = []
    by_step: dict[int, dict[int, Curve]] = {}
    for trial_id, curve in history.curves.items():
        state = history.trial(trial_id).state
        if curve.steps and state == "done":
            finished.append(curve)
        elif curve.steps and state == "stopped":
            by_step.setdefault(curve.steps[-1], {})[trial_id] = curve
    results: dict[int, float] = {}
    for step, stopped in by_step.items():
        marks = np.array([(c.at(step), c.bests[-1]) for c in finished[-MOST_FINISHED:]])
        then, end = marks[np.isfinite(marks[:, 0])].T if len(marks) else np.empty((2, 0))
        values = np.array([curve.bests[-1] for curve in stopped.values()])
        if len(then):
            nearest = np.argsort(np.abs(values[:, None] - then), axis=1)[:, :NEIGHBOURS]
            gains = np.median((end - then)[nearest], axis=1)
            gains[[curve.diverged for curve in stopped.values()]] = 0
            values = np.minimum(values + gains, end.max())  # a guess must not lead
        results |= dict(zip(stopped, values.tolist(), strict=True))
    return results
