"""Whether the model predicts readings that it has not seen."""

from dataclasses import dataclass

import numpy as np

from bayesopt.arrays import Array, Mask
from bayesopt.numerics import numerics
from tuners.core.readings import Z90
from tuners.errors import TunerError
from tuners.models.measure import Measure
from tuners.study import Study

FEWEST = 5


@dataclass(frozen=True)
class LeaveOneOut:
    """Each reading beside its prediction from all the others.

    Attributes:
        measure: The metric, and whether it is shown in percent.
        observed: The readings.
        predicted: The mean, low and high of a 90% interval for each, its noise included.
        inside: Whether each reading lies in its interval.
        explained: The share of the readings' variance, on the model's scale. It may be below 0.
    """

    measure: Measure
    observed: Array
    predicted: Array
    inside: Mask
    explained: float

    @property
    def coverage(self) -> float:
        """About 0.9, if the model is as sure as it should be."""
        return float(self.inside.mean())

    @property
    def overconfident(self) -> bool:
        """Whether the coverage is short by more than 2.5 binomial standard errors."""
        return bool(self.coverage < 0.9 - 2.5 * np.sqrt(0.9 * 0.1 / len(self.inside)))


@numerics()
def leave_one_out(study: Study, metric: str | None = None) -> LeaveOneOut:
    """Each reading predicted from all the others, with the hyperparameters as fitted to all.

    Args:
        study: The study.
        metric: Any metric with readings. By default it is the goal.
    """
    measure = Measure.of(study.history, metric)
    gp, warp = measure.regression.gp, measure.regression.warp
    rows = gp.data.variances > 0  # the control's exact zero is no reading
    if rows.sum() < FEWEST:
        raise TunerError(f"A leave-one-out check needs {FEWEST} readings of {measure.name}.")
    means, deviations = gp.leave_one_out()
    # Knowing a round's level is no skill, so it is taken out of both sides.
    days = gp.data.columns.get("day", np.zeros((len(gp.data), 1)))
    levels = days @ (gp.weights @ days)
    values, means = (gp.data.values - levels)[rows], (means - levels)[rows]

    reach = Z90 * deviations[rows]
    observed, *predicted = measure.shown(
        warp.backward(np.array([values, means, means - reach, means + reach]))
    )
    explained = 1 - np.mean((values - means) ** 2) / values.var() if values.var() else 0.0
    interval = np.vstack([predicted[0], np.sort(predicted[1:], axis=0)])
    return LeaveOneOut(
        measure, observed, interval, np.abs(values - means) <= reach, float(explained)
    )
