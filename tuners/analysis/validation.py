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
    measure: Measure
    observed: Array
    predicted: Array  # rows mean, low, high: a 90% interval for the reading, its noise included
    inside: Mask
    explained: float  # the share of the readings' variance, on the model's scale; it may be < 0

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
    """Each reading predicted from all the others, with the hyperparameters as fitted to all."""
    measure = Measure.of(study.history, metric)
    gp, warp = measure.model.gp, measure.model.warp
    data, (means, deviations) = gp.data, gp.leave_one_out()

    # Knowing a round's level is no skill, so it is taken out of both sides.
    _, index, sizes = np.unique(data.rounds, return_inverse=True, return_counts=True)
    levels = (np.bincount(index, data.values - gp.mean(data.points)) / sizes)[index]
    in_round = data.rounds >= 0
    levels = np.where(in_round, levels, 0)
    # An exact value is an assumption, and a round's only reading says nothing but its level.
    rows = (data.variances != 0) & ~(in_round & (sizes[index] == 1))
    if rows.sum() < FEWEST:
        raise TunerError(f"A leave-one-out check needs {FEWEST} readings of {measure.name}.")
    values, means = (data.values - levels)[rows], (means - levels)[rows]

    reach = Z90 * deviations[rows]
    observed, *predicted = measure.shown(
        warp.backward(np.array([values, means, means - reach, means + reach]))
    )
    explained = 1 - np.mean((values - means) ** 2) / values.var() if values.var() else 0.0
    interval = np.vstack([predicted[0], np.sort(predicted[1:], axis=0)])
    return LeaveOneOut(
        measure, observed, interval, np.abs(values - means) <= reach, float(explained)
    )
