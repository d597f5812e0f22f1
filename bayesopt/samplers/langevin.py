"""Langevin dynamics (Roberts and Tweedie, 1996), preconditioned by the curvature at the mode.

In the whitened coordinates u, with g the gradient of the log density there, a step of size e is

    u' = u + e g(u) + sqrt(e (2 - e)) z,    z ~ N(0, I).

The textbook's sqrt(2 e) inflates the variance by 1 / (1 - e / 2). This form leaves N(0, I)
unchanged at any e, so steps can be long.
"""

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array
from bayesopt.numerics import numerics
from bayesopt.samplers.mode import Mode, find_mode, times
from bayesopt.samplers.target import Divisible, Target

FREE_SIZES = (0.4, 0.02)  # the first and the last
TESTED_SIZES = (0.8, 0.3, 0.1, 0.03)  # taken in turn, so that some suit the target with no tuning
MINIBATCH = 100
LONG_HISTORY = 100  # readings per dimension, and at least ten minibatches


@numerics()
def langevin(target: Target, count: int, rng: Generator, *, steps: int = 60) -> Array:
    """The ends of `count` chains from the mode.

    Half the steps are free, and shrink: in many dimensions Metropolis's test would hold a chain
    near the mode. The rest take the test, which removes the bias of a finite step. A long history
    is read in minibatches instead, and then all the steps are free.
    """
    mode = find_mode(target)
    u: Array = np.zeros((count, *mode.point.shape))
    enough = max(LONG_HISTORY * u.shape[-1], 10 * MINIBATCH)
    if isinstance(target, Divisible) and target.readings >= enough:
        for size in np.geomspace(*FREE_SIZES, steps):
            slope = _estimated_slope(target.minibatch(MINIBATCH, rng), mode, u)
            u = _step(u, slope, size, rng.standard_normal(u.shape))
        return mode.unwhiten(u)

    for size in np.geomspace(*FREE_SIZES, steps // 2):
        u = _step(u, _slope(target, mode, mode.unwhiten(u)), size, rng.standard_normal(u.shape))
    return mode.unwhiten(_tested(target, mode, u, np.resize(TESTED_SIZES, steps // 2), rng))


def _step(u: Array, slope: Array, size: float, noise: Array | float) -> Array:
    # Capping the departure from the Gaussian's pull keeps a steep wall from flinging the chain.
    departure = np.minimum(np.maximum(size * (slope + u), -1), 1)
    moved: Array = (1 - size) * u + departure + (size * (2 - size)) ** 0.5 * noise
    return moved


def _slope(target: Target, mode: Mode, x: Array) -> Array:
    return times(mode.root.mT, target.gradient(x))


def _estimated_slope(batch: Target, mode: Mode, u: Array) -> Array:
    """g(u) = -u + root' (g_b(x) - g_b(mode) + H_b (x - mode)), on a minibatch b.

    The minibatch estimates only the departure from a Gaussian, so it adds little noise.
    """
    offset = times(mode.root, u)
    linear = batch.gradient(mode.point) - times(batch.curvature(mode.point), offset)
    return times(mode.root.mT, batch.gradient(mode.point + offset) - linear) - u


def _tested(target: Target, mode: Mode, u: Array, sizes: Array, rng: Generator) -> Array:
    """Steps that are kept with chance p(u') q(u | u') / (p(u) q(u' | u))."""
    x = mode.unwhiten(u)
    height, slope = target.log_density(x), _slope(target, mode, x)
    for size in sizes:
        noise = rng.standard_normal(u.shape)
        moved = _step(u, slope, size, noise)
        x = mode.unwhiten(moved)
        new_height, new_slope = target.log_density(x), _slope(target, mode, x)
        back = u - _step(moved, new_slope, size, 0.0)
        asymmetry = (np.vecdot(noise, noise) - np.vecdot(back, back) / (size * (2 - size))) / 2
        accept = new_height - height + asymmetry > -rng.standard_exponential(height.shape)
        height = np.where(accept, new_height, height)
        u = np.where(accept[..., None], moved, u)
        slope = np.where(accept[..., None], new_slope, slope)
    return u
