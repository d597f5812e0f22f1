"""The trials that no other beats in every goal, going by their readings."""

import numpy as np

from bayesopt.arrays import Array
from bayesopt.fronts import undominated
from tuners.core.history import History
from tuners.models.levels import lifts
from tuners.models.results import goal_column


def pareto_ids(history: History) -> list[int]:
    """The finished trials on the front, among those whose readings hold every guardrail.

    A trial that was read in several rounds stands by its mean, of lifts if there is a control.
    """
    return history.cached("pareto", lambda: _pareto_ids(history))


@np.errstate(all="ignore")
def _pareto_ids(history: History) -> list[int]:
    table, goals, space = history.table(), history.goals, history.space
    ids, groups = np.unique(table.trials, return_inverse=True)

    def by_trial(values: Array) -> Array:
        read = ~np.isnan(values) & table.comparable
        totals = np.bincount(groups[read], values[read], len(ids))
        return np.asarray(totals / np.bincount(groups[read], minlength=len(ids)))

    def means(metric: str, relative: bool) -> Array:
        return by_trial((lifts(table, metric) if relative else table.column(metric)).means)

    columns = [sign * means(m, bool(space.control)) for m, sign in goals.separate.items()]
    values = np.column_stack(columns or [by_trial(goal_column(history, table).means)])
    eligible = np.isfinite(values).all(axis=1) & (ids > 0)
    for rail in goals.guardrails:
        eligible &= rail.sign * (means(rail.metric, rail.relative) - rail.bound) >= 0
    trials = {row: history.trial(int(ids[row])) for row in np.flatnonzero(eligible).tolist()}
    rows = [row for row, t in trials.items() if t.state == "done" and space.allows(t.params)]
    return [trials[rows[place]].id for place in undominated(values[rows])]
