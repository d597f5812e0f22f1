"""Questions about the raw results, which need no model."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np

from bayesopt.arrays import Indices
from tuners.core.goals import Guardrail, is_wildcard, wildcard
from tuners.core.history import CONTROL, NO_ROUND, Column, History, Table, Trial
from tuners.models.levels import lifts
from tuners.space import Params


def goal_column(history: History, table: Table) -> Column:
    """The goal for each row, signed so that more is better. With a control, a sum is of lifts.

    Of several goals it is the first.
    """
    column = lifts if history.space.control else Table.column
    weights = history.goals.weights
    metrics = [history.goals.leading] if history.goals.leading else weights
    return _weighted_sum((weights[metric], column(table, metric)) for metric in metrics)


def segments_of(history: History, metric: str) -> list[str]:
    """The metrics that one such as "retention[*]" stands for; none for any other."""
    return [name for name in history.metrics if is_wildcard(metric) and wildcard(name) == metric]


def each_guardrail(history: History) -> list[Guardrail]:
    """The guardrails, with one for each segment in place of one for all."""
    return [
        replace(rail, metric=metric)
        for rail in history.goals.guardrails
        for metric in segments_of(history, rail.metric) or [rail.metric]
    ]


def best_row(history: History, *, with_control: bool = True) -> int | None:
    """The observation with the best reading among those that come nearest to every guardrail."""
    return history.cached(("best row", with_control), lambda: _best_row(history, with_control))


@np.errstate(all="ignore")
def _best_row(history: History, with_control: bool) -> int | None:
    table = history.table()
    goal = goal_column(history, table).means
    shortfall = np.zeros(len(goal))
    for rail in each_guardrail(history):
        means = (lifts(table, rail.metric) if rail.relative else table.column(rail.metric)).means
        if not np.isnan(means).all():
            gaps = np.clip(-rail.slack(means), 0, 1e300)
            # Any breach is worse than no reading, however small beside the largest.
            shortfall += np.nan_to_num(gaps / (np.nanmax(gaps) or 1.0) + (gaps > 0), nan=0.5)
    for row in np.lexsort((-goal, shortfall)).tolist():
        trial_id = int(table.trials[row])
        eligible = history.space.allows(history.params(trial_id)) if trial_id else with_control
        if eligible and np.isfinite(goal[row]):
            return int(row)
    return None


def served(history: History) -> list[int]:
    """The arms served: the latest trial of each distinct set of parameters that the space allows,
    other than the control's, unless that trial failed."""
    return history.cached("served", lambda: _served(history))


def has_failed(history: History, params: Params) -> bool:
    """Whether the latest trial of these parameters failed."""
    latest = _latest_trials(history).get(history.space.key(params))
    return bool(latest and latest.state == "failed")


def _served(history: History) -> list[int]:
    space, done = history.space, (t for t in _latest_trials(history).values() if t.state == "done")
    return [t.id for t in done if not space.is_control(t.params) and space.allows(t.params)]


def _latest_trials(history: History) -> dict[Hashable, Trial]:
    """By arm, its latest trial with an outcome. A day without the goal's reading is none."""
    settled = (t for t in history.trials if t.state in ("done", "failed"))
    trials = (trial for trial in settled if trial.id not in history.unread)
    return history.cached("latest", lambda: {history.space.key(t.params): t for t in trials})


def rounds_in_order(history: History) -> list[tuple[int, Indices]]:
    """Each round's index and its rows of the table, from the earliest round to the latest."""
    rounds = history.table().rounds
    rows = np.flatnonzero(rounds != NO_ROUND)
    rows = rows[np.lexsort((rounds[rows], history.timeline().starts[rounds[rows]]))]
    groups = np.split(rows, np.flatnonzero(np.diff(rounds[rows])) + 1)
    return [(int(rounds[group[0]]), group) for group in groups if len(group)]


def eased_bound(table: Table, column: Column, bound: float, sign: int) -> float:
    """Exact readings that sit on the bound hold it, such as no crashes under 'crashes <= 0', but a
    model would give them even odds. So the bound moves half a step of the metric outwards.
    """
    gaps = np.abs(column.means - bound)
    if not ((gaps == 0) & ~(column.errors > 0) & (table.trials != CONTROL)).any():
        return bound
    steps = gaps[np.isfinite(gaps) & (gaps > 0)]
    return bound - sign * float(steps.min() / 2 if len(steps) else abs(bound) or 1.0)


def _weighted_sum(terms: Iterable[tuple[float, Column]]) -> Column:
    """No platform reports how its metrics' errors go together, so they add as if fully."""
    weights, columns = zip(*terms, strict=True)
    means, errors, _ = np.moveaxis(np.array(columns), 1, 0) * np.array(weights)[:, None]
    return Column(means.sum(axis=0), np.abs(errors).sum(axis=0), np.nan * means[0])
