"""What the models expect of some parameters."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from bayesopt.arrays import Array
from bayesopt.numerics import numerics
from tuners.advice import wording
from tuners.core.goals import Guardrail
from tuners.core.history import History
from tuners.core.readings import summarise
from tuners.errors import TunerError
from tuners.models.model import Model
from tuners.models.surrogate import Surrogate
from tuners.space import Params

NEGLIGIBLE = 1e-3  # noise, as a share of a metric's variance


class Interval(NamedTuple):
    """An estimate and its 90% interval."""

    mean: float
    low: float
    high: float

    def __repr__(self) -> str:
        return "Interval(mean={:.6g}, low={:.6g}, high={:.6g})".format(*self)


@dataclass(frozen=True)
class Prediction:
    params: Params
    lifts: dict[str, Interval]  # by metric, in percent over control
    estimates: dict[str, Interval]  # by metric, in its own units
    chance_better: float | None  # that the goal beats the control's
    guardrails: dict[str, float | None]  # the chance that each holds; None if it has no readings

    def to_json(self) -> dict[str, Any]:
        intervals = {
            part: {metric: interval._asdict() for metric, interval in getattr(self, part).items()}
            for part in ("lifts", "estimates")
        }
        return asdict(self) | intervals

    def __str__(self) -> str:
        return wording.summary(self)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from tuners.advice.notebook import prediction_html

        return prediction_html(self)


class _Lifts(dict[str, Interval]):
    """Says why a lift is missing."""

    def __missing__(self, metric: str) -> Interval:
        raise MissingLift(
            f"There is no lift for {metric!r}: a percentage needs readings of it and a control "
            "whose mean is clearly away from zero. Use .estimates, which are in its own units."
        )


class MissingLift(TunerError, KeyError):
    __str__ = TunerError.__str__


@numerics()
def predict(history: History, params: Params) -> Prediction:
    surrogate, point = Surrogate.of(history), np.array([history.space.encode(params)])
    goal = surrogate.known_goal
    is_control = history.space.is_control(params)
    lifts, estimates = _Lifts(), {}
    for metric in dict.fromkeys([*history.goals.metrics, *history.metrics]):
        if model := surrogate.model(metric):
            values = model.interval(point)[:, 0]
            if model.level and is_control:
                values[:] = model.level.mean
            estimates[metric] = Interval(*values.tolist())
            percent = model.level and model.level.gives_percentages
            if percent and np.isfinite(lift := model.lift(values)).all():
                lifts[metric] = Interval(*lift.tolist())
    better = None
    if history.space.control:
        lost = is_control or surrogate.seen_to_lose(point)[0]
        better = 0.0 if lost else surrogate.chance_of_any_effect * _chance_above(goal, point)
    guardrails = {str(rail): _holds(surrogate, rail, params) for rail in surrogate.guardrails}
    return Prediction(history.space.copy(params), lifts, estimates, better, guardrails)


def _chance_above(goal: Model, point: Array) -> float:
    """No higher than the best served arm's: until one has won, a gain is only extrapolation."""
    mean, deviation = goal.belief(np.vstack([point, goal.gp.data.points]))
    scores = mean / deviation
    return float(ndtr(min(scores[0], scores[1:].max())))


def _holds(surrogate: Surrogate, rail: Guardrail, params: Params) -> float | None:
    history, constraint = surrogate.history, surrogate.guardrails[rail]
    if constraint is None:
        return None
    if rail.relative and history.space.is_control(params):
        return float(rail.allows(0.0))
    chance = float(surrogate.chance_of_holding(rail, np.array([history.space.encode(params)]))[0])
    if rail.relative or history.rounds or not chance:
        return chance
    # An optimum lies on its bound, where the model says 50% but a reading there may be sure.
    for trial in reversed(history.trials):
        if trial.params == params and rail.metric in trial.readings:
            mean, error, _ = summarise(trial.readings[rail.metric])
            if error > 0:
                break
            if constraint.gp.typical_noise < NEGLIGIBLE:
                return float(rail.allows(mean))
            return max(chance, 0.5) if rail.allows(mean) else min(chance, 0.5)
    return chance
