"""The points that maximise an acquisition."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize

from bayesopt.acquisition import Acquisition, Problem
from bayesopt.arrays import Array
from bayesopt.numerics import numerics
from bayesopt.region import Region, nearest

CANDIDATES = 512
POLISHED = 4
POLISH_STEPS = 12
APART = 0.03  # the least distance between points under way, as a share of the region's diagonal


@numerics()
def maximize_batch(
    acquire: Callable[[Problem], Acquisition],
    problem: Problem,
    region: Region,
    count: int,
    pending: Array,
    rng: Generator,
) -> Array:
    """One point after another, each with the pending and earlier ones believed to be read."""
    taken = pending
    for _ in range(count):
        point = maximize(acquire(problem.believing(taken)), region, taken, rng)
        taken = np.vstack([taken, point])
    return taken[-count:]


@numerics()
def maximize(acquisition: Acquisition, region: Region, avoid: Array, rng: Generator) -> Array:
    """Score many candidates at once, then polish the best few by their gradients."""

    def scores(points: Array) -> Array:
        return acquisition(points) - crowding(points, avoid, region)

    candidates = region.candidates(CANDIDATES, rng)
    best = candidates[np.argsort(-scores(candidates))[:POLISHED]]
    finalists = np.vstack([best, region.snap(polish(acquisition, best, region))])
    return np.asarray(finalists[np.nan_to_num(scores(finalists), nan=-np.inf).argmax()])


def crowding(points: Array, avoid: Array, region: Region) -> Array:
    """A penalty that outweighs any score, on points too close to one that is under way."""
    gap = APART * np.linalg.norm((region.high - region.low)[region.ordered]) + 1e-6
    return np.asarray(1e12 * np.maximum(0, 1 - nearest(points, avoid) / gap))


def polish(acquisition: Acquisition, starts: Array, region: Region) -> Array:
    """L-BFGS-B on the sum over all the starts, so that they share each step's overhead."""
    width = (region.high - region.low) * region.ordered
    safe = np.where(width > 0, width, 1.0)

    def loss(steps: Array) -> tuple[float, Array]:
        values, gradient = acquisition.with_gradient(starts + width * steps.reshape(starts.shape))
        return -values.sum(), -(gradient * width).ravel()

    low, high = (((edge - starts) / safe).ravel() for edge in (region.low, region.high))
    bounds = np.column_stack([np.minimum(low, 0), np.maximum(high, 0)])
    options = {"maxiter": POLISH_STEPS, "maxfun": POLISH_STEPS, "ftol": 1e-4}
    found = minimize(
        loss, np.zeros(starts.size), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    steps = np.nan_to_num(found.x).reshape(starts.shape)
    return np.asarray(np.clip(starts + width * steps, region.low, region.high))
