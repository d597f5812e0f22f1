"""The points that maximise an acquisition."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesopt.acquisition import Acquisition, Problem
from bayesopt.arrays import Array
from bayesopt.descent import descend
from bayesopt.distances import nearest
from bayesopt.numerics import numerics
from bayesopt.region import Region

BELIEVED = 100  # the latest points under way; n cost n^3, and the others are still kept apart
POLISHED = 4
APART = 0.03  # the least distance between points under way, as a share of the region's diagonal


class _Effort(NamedTuple):
    candidates: int
    steps: int  # of polishing
    unit: float  # of the box; L-BFGS-B's first step is the whole gradient, in these units


def _effort(region: Region) -> _Effort:
    """A roaming search has better candidates, and longer steps, so it needs fewer of both."""
    return _Effort(256, 7, 0.15) if region.roaming else _Effort(384, 10, 0.05)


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
        point = maximize(acquire(problem.with_pending(taken[-BELIEVED:])), region, taken, rng)
        taken = np.vstack([taken, point])
    return taken[-count:]


@numerics()
def maximize(acquisition: Acquisition, region: Region, avoid: Array, rng: Generator) -> Array:
    """Score many candidates at once, then polish the best few by their gradients."""

    def scores(points: Array) -> Array:
        return acquisition(points) - crowding(points, avoid, region)

    candidates = region.candidates(_effort(region).candidates, rng)
    best = candidates[np.argsort(-scores(candidates))[:POLISHED]]
    finalists = np.vstack([best, polish(acquisition, best, region)])
    return np.asarray(finalists[np.nan_to_num(scores(finalists), nan=-np.inf).argmax()])


def crowding(points: Array, avoid: Array, region: Region) -> Array:
    """A penalty that outweighs any score, on points that are spent or too close to `avoid`."""
    gap = APART * np.linalg.norm((region.high - region.low)[region.ordered]) + 1e-6
    closeness = np.maximum(0, 1 - nearest(points, avoid) / gap)
    return np.asarray(1e12 * (closeness + region.is_spent(points)))


def polish(acquisition: Acquisition, starts: Array, region: Region) -> Array:
    """L-BFGS-B on the sum over all the starts, so that they share each step's overhead."""
    unit = _effort(region).unit * (region.high - region.low)
    unit = unit * region.ordered * (region.active(starts) if region.active else 1)
    starts, tilt = region.upright(starts), region.tilt

    def loss(steps: Array) -> tuple[float, Array]:
        points = region.place(starts + unit * steps.reshape(starts.shape))
        values, gradient = acquisition.with_gradient(points)
        return -values.sum(), -(unit * (gradient if tilt is None else gradient @ tilt.T)).ravel()

    low, high = ((edge - starts) / np.where(unit, unit, 1) for edge in (region.low, region.high))
    bounds = np.minimum(low, 0).ravel(), np.maximum(high, 0).ravel()
    steps, _ = descend(loss, np.zeros(starts.size), bounds, _effort(region).steps)
    return region.legal(
        np.clip(starts + unit * steps.reshape(starts.shape), region.low, region.high)
    )
