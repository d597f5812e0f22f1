"""Every distinct set of parameters that was tried, and what is known of it."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import numpy as np

from bayesopt.arrays import Array
from bayesopt.numerics import numerics
from tuners.advice.incumbent import SAFE
from tuners.advice.prediction import Interval
from tuners.core.history import History, Table, Trial
from tuners.models.measure import Measure
from tuners.models.surrogate import Surrogate
from tuners.space import Params
from tuners.study import Study

BATCH = 2000  # points predicted at once, to bound the memory
BREAKS = 0.5  # below this safety, a guardrail probably breaks


@dataclass
class Arm:
    params: Params
    trials: list[Trial] = field(default_factory=list)  # none for the control
    readings: int = 0
    measured: float = math.nan  # the mean of the goal's readings
    estimates: dict[str, Interval] = field(default_factory=dict)  # by `Measure.name`
    safety: float = 1.0  # the chance that the likeliest guardrail to break holds


@numerics()
def arms(study: Study) -> list[Arm]:
    """Best first: those likely to hold the guardrails, the others, then those with no result."""
    history = study.history
    space, table = history.space, history.table()
    control = Arm(space.control or {})
    by_key: dict[Hashable, Arm] = {}
    by_trial = [control]
    for trial in history.trials:
        by_trial.append(by_key.setdefault(space.key(trial.params), Arm(trial.params)))
        by_trial[-1].trials.append(trial)
    found = [control] * bool(space.control) + list(by_key.values())
    if Surrogate.of(history).goal is None:
        return found

    goal = Measure.of(history)
    readings, safety = goal.readings(table).means, safety_of(history, table)
    estimates = {each.name: values_of(each, table) for each in Measure.all(history)}
    for row in np.flatnonzero(np.isfinite(readings)).tolist():
        arm = by_trial[table.trials[row]]
        total = arm.measured * arm.readings if arm.readings else 0.0
        arm.readings += 1
        arm.measured = float(total + readings[row]) / arm.readings
        arm.safety = float(safety[row])
        intervals = {name: Interval(*values[:, row].tolist()) for name, values in estimates.items()}
        arm.estimates = {
            name: each for name, each in intervals.items() if not math.isnan(each.mean)
        }

    def rank(arm: Arm) -> tuple[bool, bool, bool, float]:
        worth = goal.sign * arm.estimates[goal.name].mean if arm.readings else 0.0
        return not arm.readings, arm.safety < BREAKS, arm.safety < SAFE, -worth

    return sorted(found, key=rank)


def is_exact(history: History) -> bool:
    """Whether readings are taken at face value, there being no sign of noise."""
    return not (history.noisy or history.space.control)


def values_of(measure: Measure, table: Table) -> Array:
    """Rows mean, low and high for each observation: the model's, or the exact reading itself."""
    if is_exact(measure.history):
        return np.outer([1, np.nan, np.nan], measure.readings(table).means)
    return _in_batches(measure.interval, table.points)


def safety_of(history: History, table: Table) -> Array:
    """`safety_at` each observation; 0 or 1 where the readings are exact."""
    if not is_exact(history):
        return safety_at(history, table.points)
    safety = np.ones(len(table.trials))
    for rail in history.goals.guardrails:
        safety[rail.sign * (table.column(rail.metric).means - rail.bound) < 0] = 0
    return safety


def safety_at(history: History, points: Array) -> Array:
    """The least of the guardrails' chances of holding, at each point."""
    constraints = Surrogate.of(history).guardrails.values()
    chances = [_in_batches(each.chance, points) for each in constraints if each]
    return np.asarray(np.min([np.ones(len(points)), *chances], axis=0))


def _in_batches(predict: Callable[[Array], Array], points: Array) -> Array:
    batches = np.array_split(points, len(points) // BATCH + 1)
    return np.concatenate([predict(batch) for batch in batches], axis=-1)
