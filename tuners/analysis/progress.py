"""How the goal has moved as the study went on."""

from dataclasses import dataclass

import numpy as np

from bayesopt.arrays import Array, Indices, Mask
from bayesopt.numerics import numerics
from tuners.analysis.arms import BREAKS, merit_of, values_of
from tuners.analysis.trials import present_readings
from tuners.core.flat import round_name
from tuners.core.history import CONTROL
from tuners.models.measure import Measure
from tuners.models.posterior import Posterior
from tuners.study import Study


@dataclass(frozen=True)
class Progress:
    """The readings in order, and the best so far.

    A step is a round, counted from 0. In a study with no rounds it is a trial's id.

    Attributes:
        goal: The metric, and whether it is shown in percent.
        rounds: The name of each step, if they are rounds.
        steps: The step of each reading of a trial, so neither the control's nor the holdback's.
        readings: Those readings.
        holds: Whether each one's guardrails probably hold.
        best_steps: The steps for which `best` has a column.
        best: The mean, low and high of today's estimate for the best arm up to each of those.
        failures: The steps of the failed trials. It is empty with rounds, as a failure belongs to
            none.
        stops: The ids of the trials that were stopped early.
    """

    goal: Measure
    rounds: list[str]
    steps: Indices
    readings: Array
    holds: Mask
    best_steps: Indices
    best: Array
    failures: Indices
    stops: Indices

    def improvements(self) -> list[tuple[int, Array]]:
        """The steps that brought a new best, each with its mean, low and high."""
        new = np.diff(self.best[0], prepend=np.inf) != 0
        return list(zip(self.best_steps[new].tolist(), self.best.T[new], strict=True))


@numerics()
def progress(study: Study, metric: str | None = None) -> Progress:
    """How the search has gone, reading by reading.

    Args:
        study: The study.
        metric: Any metric with readings. By default it is the goal.
    """
    history = study.history
    goal, table = Measure.of(history, metric), history.table()
    readings = present_readings(goal)
    rows = np.flatnonzero(np.isfinite(readings) & (table.trials > CONTROL))
    table, readings = table.rows(rows), readings[rows]
    failures = [trial.id for trial in history.trials if trial.state == "failed"]
    steps, names = table.trials, []
    if (table.rounds >= 0).any():
        rounds, steps = np.unique(table.rounds, return_inverse=True)
        names = [str(round_name(history, index) or "no round") for index in rounds.tolist()]
        failures = []

    safety, values = Posterior.of(history).safety(table.points), values_of(goal, table)
    allowed = [history.space.allows(history.params(i)) for i in table.trials.tolist()]
    eligible, holds = (
        (safety >= history.definition.safety) & np.array(allowed, dtype=bool),
        safety >= BREAKS,
    )
    merit = merit_of(goal, table)
    leaders: dict[int, int] = {}
    leader = None
    for row in np.argsort(steps, kind="stable").tolist():
        if eligible[row] and (leader is None or merit[row] > merit[leader]):
            leader = row
        if leader is not None:
            leaders[int(steps[row])] = leader
    best_steps, best = np.array(list(leaders), dtype=int), values[:, list(leaders.values())]
    stops = [trial.id for trial in history.trials if trial.state == "stopped" and not names]
    ended = np.array(failures, dtype=int), np.array(stops, dtype=int)
    return Progress(goal, names, steps, readings, holds, best_steps, best, *ended)
