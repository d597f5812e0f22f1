"""Gibbs sampling (Geman and Geman, 1984) along the axes that whiten the target at its mode.

Along the original axes, a correlated posterior would take thousands of sweeps to cross.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import logit

from bayesopt.arrays import Array
from bayesopt.numerics import numerics
from bayesopt.samplers.mode import find_mode
from bayesopt.samplers.target import Target

SCALE = 0.65  # of the logistic guess at a whitened conditional: a unit normal with longer tails
SHRINKS = 50


@numerics()
def gibbs(target: Target, count: int, rng: Generator, *, sweeps: int = 6) -> Array:
    """`count` chains from the mode, each coordinate in turn drawn given all the others."""
    mode = find_mode(target)
    x = np.broadcast_to(mode.point, (count, *mode.point.shape))
    height = target.log_density(x)
    axes = np.ascontiguousarray(np.moveaxis(SCALE * mode.root, -1, 0))
    quantiles = np.full((len(axes), *height.shape), 0.5)
    for _ in range(sweeps):
        for index, axis in enumerate(axes):
            x, height, quantiles[index] = _slice(target, x, height, quantiles[index], axis, rng)
    return x


def _slice(
    target: Target, x: Array, height: Array, quantile: Array, axis: Array, rng: Generator
) -> tuple[Array, Array, Array]:
    """One slice-sampling move along `axis`, with the new log density and quantile.

    The position is logit(q), so q has density p(x) / (q (1 - q)) on (0, 1). That is nearly flat
    and needs no stepping out: draw q from a bracket, and shrink the bracket after each miss.
    """
    level = height - np.log(quantile * (1 - quantile)) - rng.standard_exponential(height.shape)
    position = logit(quantile)
    q = rng.random(height.shape)
    low, high = np.zeros(q.shape), np.ones(q.shape)
    for _ in range(SHRINKS):
        moved = x + (logit(q) - position)[..., None] * axis
        reached = target.log_density(moved)
        inside = reached - np.log(q * (1 - q)) >= level
        if inside.all():
            return moved, reached, q
        low, high = np.where(q < quantile, q, low), np.where(q < quantile, high, q)
        q = np.where(inside, q, low + (high - low) * rng.random(q.shape))
    return x, height, quantile
