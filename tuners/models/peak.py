"""Where in the whole space the posterior is highest, whether or not anything was served there."""

import numpy as np

from bayesopt.arrays import Array
from bayesopt.numerics import numerics
from tuners.core.history import History
from tuners.models.posterior import Posterior
from tuners.models.regions import weights_region, whole_region


@numerics()
def peak(history: History, safety: float) -> Array:
    """The point of the whole space with the highest guarded merit."""
    return history.cached(("peak", safety), lambda: _peak(history, safety))


def _peak(history: History, safety: float) -> Array:
    posterior, rng = Posterior.of(history), np.random.default_rng(history.definition.seed)

    def highest(points: Array) -> Array:
        merit = posterior.guarded_merit(points, safety)
        if posterior.success:
            merit -= 1e3 * np.maximum(0, safety - posterior.success.chance(points))
        return np.asarray(points[merit.argmax()])

    point = highest(whole_region(history).snap(posterior.goal_regression.gp.data.points))
    for scale in (0.08, 0.04, 0.02, 0.01):
        nearby = weights_region(history, point, 0.5).nearby(150, rng, (scale / 2, 2 * scale))
        point = highest(np.vstack([point, nearby]))
    return point
