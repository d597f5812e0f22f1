"""Langevin dynamics, preconditioned by the curvature at the mode.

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

STEP_SIZES = (0.8, 0.3, 0.1, 0.03)  # taken in turn, so that some suit the target with no tuning
MINIBATCH = 100
LONG_HISTORY = 100  # readings per dimension, and at least ten minibatches


@numerics()
def langevin(target: Target, count: int, rng: Generator, *, steps: int = 60) -> Array:
    """The ends of `count` chains from the mode."""
    mode = find_mode(target)
    u = np.zeros((count, *mode.point.shape))
    sizes = np.resize(STEP_SIZES, steps)
    enough = max(LONG_HISTORY * u.shape[-1], 10 * MINIBATCH)
    if isinstance(target, Divisible) and target.readings >= enough:
        return mode.unwhiten(_minibatch_chain(target, mode, u, sizes, rng))
    return mode.unwhiten(_adjusted_chain(target, mode, u, sizes, rng))


def _adjusted_chain(target: Target, mode: Mode, u: Array, sizes: Array, rng: Generator) -> Array:
    """Full gradients, and Metropolis's test, which removes the bias of a finite step."""

    def height_and_slope(u: Array) -> tuple[Array, Array]:
        x = mode.unwhiten(u)
        return target.log_density(x), times(mode.root.mT, target.gradient(x))

    height, slope = height_and_slope(u)
    for size in sizes:
        variance = size * (2 - size)
        noise = rng.standard_normal(u.shape)
        moved = u + size * slope + np.sqrt(variance) * noise
        new_height, new_slope = height_and_slope(moved)
        back = u - moved - size * new_slope
        asymmetry = (np.vecdot(noise, noise) - np.vecdot(back, back) / variance) / 2
        accept = new_height - height + asymmetry > -rng.standard_exponential(height.shape)
        height = np.where(accept, new_height, height)
        u = np.where(accept[..., None], moved, u)
        slope = np.where(accept[..., None], new_slope, slope)
    return u


def _minibatch_chain(
    target: Divisible, mode: Mode, u: Array, sizes: Array, rng: Generator
) -> Array:
    """g(u) = -u + root' (g_b(x) - g_b(mode) + H_b (x - mode)), on a minibatch b.

    The minibatch estimates only the departure from a Gaussian, so it adds little noise.
    """
    for size in sizes:
        batch = target.minibatch(MINIBATCH, rng)
        offset = times(mode.root, u)
        linear = batch.gradient(mode.point) - times(batch.curvature(mode.point), offset)
        departure = times(mode.root.mT, batch.gradient(mode.point + offset) - linear)
        # No Metropolis test here, so one heavily weighted reading must not fling the chain away.
        push = np.clip(size * departure, -1, 1)
        u = (1 - size) * u + push + np.sqrt(size * (2 - size)) * rng.standard_normal(u.shape)
    return u
