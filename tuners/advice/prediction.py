"""What the posterior expects of some parameters."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesopt.numerics import numerics
from tuners.advice import wording
from tuners.core.history import History
from tuners.errors import TunerError
from tuners.models.measure import Measure
from tuners.models.posterior import Posterior
from tuners.space import Params


class Interval(NamedTuple):
    """An estimate and its 90% interval.

    Attributes:
        mean: The estimate.
        low: The lower end of its interval.
        high: The upper end.
    """

    mean: float
    low: float
    high: float

    def __repr__(self) -> str:
        return "Interval(mean={:.6g}, low={:.6g}, high={:.6g})".format(*self)


@dataclass(frozen=True)
class Prediction:
    """What the study expects of some parameters.

    Attributes:
        params: The parameters.
        lifts: By metric, in percent over the control.
        estimates: By metric, in its own units.
        chance_better: The chance that the goal beats the control's. It is None without a control,
            and with several goals.
        guardrails: The chance that each holds; None if it has no readings.
    """

    params: Params
    lifts: dict[str, Interval]
    estimates: dict[str, Interval]
    chance_better: float | None
    guardrails: dict[str, float | None]

    def to_json(self) -> dict[str, Any]:
        """The same as plain dicts and lists."""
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
    posterior, point = Posterior.of(history), np.array([history.space.encode(params)])
    Measure.of(history)  # it says so if the goal has no result
    lifts, estimates = _Lifts(), {}
    for metric in dict.fromkeys([*history.goals.metrics, *history.metrics]):
        if response := posterior.response(name := posterior.worst_segment(metric, point)):
            values, measure = response.interval(point)[:, 0], Measure(history, name, response)
            estimates[metric] = Interval(*values.tolist())
            if measure.percent and np.isfinite(lift := measure.shown(values)).all():
                lifts[metric] = Interval(*lift.tolist())
    comparable = history.space.control and not history.goals.separate
    better = float(posterior.chance_better(point)[0]) if comparable else None
    chances = {
        rail: posterior.chance_of_holding(rail, point)[0] for rail in history.goals.guardrails
    }
    guardrails = {str(rail): None if np.isnan(p) else float(p) for rail, p in chances.items()}
    return Prediction(history.space.copy(params), lifts, estimates, better, guardrails)
