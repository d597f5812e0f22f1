"""The cross-entropy method: sample a Gaussian, and fit it again to the best of the sample.

    study = Study(space, minimize="loss", method=CEM(elite=0.25))
    study.optimize(train, n_trials=2000, until_converged=True)

With the elites' steps y_i = x_i - mean, and weights w_i that fall with the log of their rank:

    step       = sum w_i y_i
    path       = (1 - c) path + step
    covariance = (1 - a - b) covariance + a sum w_i y_i y_i' + 2 b path path'
    mean       = mean + step

The textbook fits the elites around their own mean, which shrinks the Gaussian on every slope until
it stalls. Around the old mean, and with the path, it stretches in the direction of travel.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array
from tuners.checking import only_keys
from tuners.core.history import History, Memo
from tuners.methods.population import Population, positions
from tuners.methods.ranking import Ranking
from tuners.models.regions import whole_region

PATH_DECAY = 0.3  # c
MOST_FULL = 50  # coordinates; a larger full covariance costs more to store than it can teach


@dataclass(frozen=True)
class CEM(Population):
    """The cross-entropy method: a Gaussian that is fitted again to the best of each generation.

    Args:
        elite: The share of a generation that the Gaussian is fitted to.
        smoothing: The weight of the new covariance against the old.
        covariance: "full" or "diagonal".
        size: The trials in a generation. By default it grows with the space.
        spread: The first generation's standard deviation, as a share of each range.
        min_spread: No later generation is narrower than this.
        memory: The generations after which a result is forgotten, however good.
    """

    elite: float = 0.4
    smoothing: float | None = None
    covariance: str = "full"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("elite", 0.001, 1)
        self._check("smoothing", 0.001, 1)
        only_keys({str(self.covariance): None}, ("full", "diagonal"), "covariance")

    def learn(self, history: History, ranking: Ranking, told: int, state: Memo) -> Memo:
        dims = history.space.dims
        full = self.covariance == "full" and dims <= MOST_FULL
        state = state or self._first_state(history, full)
        mean, path, covariance = (np.array(state[key]) for key in ("mean", "path", "covariance"))

        steps = positions(history, ranking.trials[: max(1, round(self.elite * told))]) - mean
        weights = np.log((len(steps) + 0.5) / np.arange(1, len(steps) + 1))
        weights /= weights.sum()
        step = weights @ steps
        path = (1 - PATH_DECAY) * path + step

        # The more entries a covariance has, the more results it takes to learn them.
        entries = dims if full else math.sqrt(dims)
        a = self.smoothing or told / (told + 8 * entries)
        b = min(1 / (2 * entries + 4), 1 - a)
        if full:
            fitted = (steps.T * (a * weights)) @ steps + 2 * b * path * path[:, None]
        else:
            fitted = a * weights @ steps**2 + 2 * b * path**2
        covariance = (1 - a - b) * covariance + fitted
        mean += step
        return {"mean": mean.tolist(), "path": path.tolist(), "covariance": covariance.tolist()}

    def breed(self, history: History, count: int, rng: Generator, state: Memo) -> Array:
        mean, covariance = np.array(state["mean"]), np.array(state["covariance"])
        normals = orthogonal_normals(count, len(mean), rng)
        if covariance.ndim == 1:
            return np.asarray(mean + normals * np.sqrt(covariance))
        # Elites on a bound or a simplex span fewer dimensions than there are coordinates.
        covariance.flat[:: len(mean) + 1] += 1e-14 * covariance.trace() + 1e-30
        return np.asarray(mean + normals @ np.linalg.cholesky(covariance).T)

    def _first_state(self, history: History, full: bool) -> Memo:
        variances = np.where(history.space.ordered, self.first_spread(history), 0.5) ** 2
        return {
            "mean": whole_region(history).centre,
            "path": np.zeros(len(variances)),
            "covariance": np.diag(variances) if full else variances,
        }


def orthogonal_normals(count: int, dims: int, rng: Generator) -> Array:
    """Each row is standard normal, and each block of `dims` rows is at right angles.

    No two then spend their evaluations on the same direction.
    """
    width = min(count, dims)
    normals = rng.standard_normal((math.ceil(count / width), dims, width))
    directions, triangles = np.linalg.qr(normals)
    lengths = np.sqrt((normals * normals).sum(axis=1))
    signed = np.copysign(lengths, triangles.diagonal(axis1=1, axis2=2))
    return np.asarray((directions * signed[:, None]).mT.reshape(-1, dims)[:count])
