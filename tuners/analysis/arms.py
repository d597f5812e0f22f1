"""Every distinct set of parameters that was tried, and what is known of it."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import numpy as np

from bayesopt.arrays import Array
from bayesopt.numerics import numerics
from tuners.advice.prediction import Interval
from tuners.analysis.trials import present_readings
from tuners.core.history import CONTROL, Table, Trial
from tuners.models.kind import Kind
from tuners.models.measure import Measure
from tuners.models.posterior import Posterior
from tuners.space import Params
from tuners.study import Study

BREAKS = 0.5  # below this safety, a guardrail probably breaks


@dataclass
class Arm:
    """One distinct set of parameters, and what is known of it.

    Attributes:
        params: The parameters.
        trials: The trials that served them. The control has none.
        readings: How many readings it has.
        measured: The mean of the goal's readings.
        estimates: The model's estimate of each goal and guarded metric, by name.
        safety: The chance that the likeliest guardrail to break holds.
        merit: What arms are ranked by, on a scale of the model's own.
    """

    params: Params
    trials: list[Trial] = field(default_factory=list)
    readings: int = 0
    measured: float = math.nan
    estimates: dict[str, Interval] = field(default_factory=dict)
    safety: float = 1.0
    merit: float = 0.0


@numerics()
def arms(study: Study) -> list[Arm]:
    """Every arm, best first: those likely to hold the guardrails, the others, then the unread.

    Args:
        study: The study.
    """
    history = study.history
    space, table = history.space, history.table()
    control = Arm(space.control or {})
    by_key: dict[Hashable, Arm] = {}
    by_trial = {CONTROL: control}
    for trial in history.trials:
        by_trial[trial.id] = by_key.setdefault(space.key(trial.params), Arm(trial.params))
        by_trial[trial.id].trials.append(trial)
    found = [control] * bool(space.control) + list(by_key.values())
    if not Posterior.of(history).has_goal:
        return found

    goal = Measure.of(history)
    readings, safety = present_readings(goal), Posterior.of(history).safety(table.points)
    merit = merit_of(goal, table)
    estimates = {each.name: values_of(each, table) for each in Measure.all(history)}
    for row in np.flatnonzero(np.isfinite(readings)).tolist():
        arm = by_trial.get(int(table.trials[row]), control)
        if arm is control and history.served(history.observations[row])[0] != space.control:
            continue  # an earlier control's reading, or the holdback's
        total = arm.measured * arm.readings if arm.readings else 0.0
        arm.readings += 1
        arm.measured = float(total + readings[row]) / arm.readings
        arm.safety, arm.merit = float(safety[row]), float(merit[row])
        intervals = {name: Interval(*values[:, row].tolist()) for name, values in estimates.items()}
        arm.estimates = {
            name: each for name, each in intervals.items() if not math.isnan(each.mean)
        }

    def rank(arm: Arm) -> tuple[bool, bool, bool, float]:
        in_doubt = arm.safety < history.definition.safety
        return not arm.readings, arm.safety < BREAKS, in_doubt, -arm.merit

    return sorted(found, key=rank)


def values_of(measure: Measure, table: Table) -> Array:
    """Rows mean, low and high for each observation; without noise, the reading itself."""
    if not measure.history.noisy:
        return np.outer([1, np.nan, np.nan], measure.readings(table).means)
    return _where_known(measure.interval, measure, table, 3)


def merit_of(goal: Measure, table: Table) -> Array:
    if not goal.history.noisy:
        return goal.sign * goal.readings(table).means
    return np.asarray(_where_known(goal.response.merit, goal, table, 1)[0])


def _where_known(ask: Callable[[Array], Array], measure: Measure, table: Table, rows: int) -> Array:
    """NaN for trials outside the space, of which a bandit knows nothing."""
    history, answers = measure.history, np.full((rows, len(table.trials)), np.nan)
    known = np.ones(len(table.trials), dtype=bool)
    if Posterior.of(history).kind is Kind.BANDIT:
        known[:] = [history.space.allows(history.params(i)) for i in table.trials.tolist()]
    answers[:, known] = ask(table.points[known])
    return answers
